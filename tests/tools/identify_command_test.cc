// mjgrad identify as its users run it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/identification/synthetic_log.h"
#include "tests/tools/program_fixture.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kRobot[] = R"(<mujoco>
  <compiler meshdir="meshes"/>
  <option timestep="0.002"/>
  <asset><mesh file="wedge.obj"/><model name="tool" file="tool/tool.xml"/></asset>
  <include file="parts/arm.xml"/>
  <actuator><motor name="motor" joint="hinge"/></actuator>
  <sensor>
    <jointpos name="angle&lt;&amp;" joint="hinge"/>
    <framequat name="turn" objtype="xbody" objname="arm"/>
  </sensor>
</mujoco>)";

constexpr char kArm[] = R"(<mujoco><worldbody>
  <body name="arm" pos="0.1 0 1.2345678901234567">
    <joint name="hinge" axis="0 1 0" damping="0.123456789"/>
    <geom type="mesh" mesh="wedge" pos="0.1 0 -0.3" mass="1"/>
    <attach model="tool" body="bit" prefix="tool/"/>
  </body>
</worldbody></mujoco>)";

constexpr char kTool[] = R"(<mujoco>
  <compiler meshdir="shapes"/>
  <asset><mesh name="bit" file="wedge.obj"/></asset>
  <worldbody><body name="bit"><geom type="mesh" mesh="bit"/></body></worldbody>
</mujoco>)";

constexpr char kWedge[] =
    "v 0 0 0\nv 0.1 0 0\nv 0 0.08 0\nv 0 0 0.05\n"
    "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";

constexpr double kDamping = 0.123456789;

class IdentifyTest : public ProgramTest {
 protected:
  void SetUp() override {
    Write("robot.xml", kRobot);
    Write("parts/arm.xml", kArm);
    Write("meshes/wedge.obj", kWedge);
    Write("tool/tool.xml", kTool);
    Write("tool/shapes/wedge.obj",
          absl::StrReplaceAll(kWedge, {{"0.05", "0.07"}}));
    truth_ = LoadModel(folder() / "robot.xml");
    csv_ = Record(truth_.get(), {.stride = 5}).Csv();
    Write("log.csv", csv_);
  }

  Outcome Identify(const std::string& log, const std::string& out,
                   const std::vector<std::string>& more = {}) const {
    std::vector<std::string> arguments = {"identify", "robot.xml", log, "--out",
                                          out};
    arguments.insert(arguments.end(), more.begin(), more.end());
    arguments.insert(arguments.end(), {"--param", "joint/hinge/damping=0.2"});
    return Mjgrad(arguments);
  }

  double FittedDamping(const std::string& csv) const {
    Write("other.csv", csv);
    const Outcome outcome = Identify("other.csv", "other.xml");
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    return LoadModel(folder() / "other.xml")->dof_damping[0];
  }

  std::map<fs::path, std::string> Files() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder())) {
      if (entry.is_regular_file()) files[entry] = ReadFile(entry);
    }
    return files;
  }

  ModelPtr truth_;
  std::string csv_;
};

TEST_F(IdentifyTest, WritesAModelThatLoadsFromAnyFolder) {
  fs::create_directories(folder() / "deep/down");
  fs::create_directory_symlink("deep/down", folder() / "shortcut");
  for (const std::string out : {"fitted", "new/folder/fitted", "shortcut/f"}) {
    const Outcome outcome = Identify("log.csv", out + ".xml");
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("iteration"));
    EXPECT_THAT(outcome.out, HasSubstr("0.123457  +- "));
    EXPECT_THAT(outcome.out, Not(HasSubstr("writer changed")));
    const ModelPtr m(
        mj_loadXML((folder() / (out + ".xml")).c_str(), nullptr, nullptr, 0));
    ASSERT_NE(m, nullptr);
    EXPECT_NEAR(m->dof_damping[0], kDamping, 1e-8);
    EXPECT_EQ(m->body_pos[5], 1.2345678901234567);
    EXPECT_DOUBLE_EQ(m->body_mass[2], truth_->body_mass[2]);
    EXPECT_THAT(ReadFile(folder() / (out + ".svg")),
                HasSubstr(">sensor.angle&#60;&#38;<"));
  }
  const std::string beside = ReadFile(folder() / "fitted.xml");
  EXPECT_THAT(beside, HasSubstr(R"(file="meshes/wedge.obj")"));
  EXPECT_THAT(beside, HasSubstr(R"(pos="0.1 0 1.2345678901234567")"));
}

TEST_F(IdentifyTest, SensorsThatAreNotLoggedAreLeftOutOfTheFitButSaved) {
  Write("robot.xml",
        absl::StrReplaceAll(kRobot, {{"<sensor>", R"(<sensor>
    <distance body1="arm" body2="tool/bit" cutoff="1"/>
    <framepos objtype="body" objname="arm"/>)"},
                                     {"</sensor>", "<clock/></sensor>"}}));
  EXPECT_NEAR(FittedDamping(csv_), kDamping, 1e-8);
  EXPECT_EQ(LoadModel(folder() / "other.xml")->nsensor, 5);
}

TEST_F(IdentifyTest, SavesASoftBodyWithItsFittedMaterial) {
  const std::string beam = absl::StrReplaceAll(
      ReadFile(MJGRAD_SOURCE_DIR "/models/soft_cantilever.xml"),
      {{"11 4 4", "3 2 2"},
       {"0 0 0 0 3 3", "0 0 0 0 1 1"},
       {"</mujoco>",
        R"(<sensor><framepos name="tip" objtype="body" objname="beam_11"/></sensor></mujoco>)"}});
  Write("beam.xml", beam);
  Write(
      "beam.csv",
      Record(LoadModel(folder() / "beam.xml").get(), {.duration = 0.2}).Csv());
  const Outcome outcome = Mjgrad({"identify", "beam.xml", "beam.csv", "--param",
                                  "soft/rubber/young=1.5e5", "--out", "f.xml"});
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, Not(HasSubstr("writer changed")));
  const ModelPtr m = LoadModel(folder() / "f.xml");
  EXPECT_NEAR(std::stod(mj_getPluginConfig(m.get(), 0, "young")), 1e5, 1);
}

TEST_F(IdentifyTest, NeverWritesOverAnInput) {
  fs::create_symlink("robot.xml", folder() / "soft.xml");
  fs::create_hard_link(folder() / "parts/arm.xml", folder() / "hard.xml");
  fs::create_symlink("log.csv", folder() / "plotted.svg");
  const auto before = Files();
  for (const char* out :
       {"robot.xml", "absent/../robot.xml", "log.csv", "parts/arm.xml",
        "meshes/wedge.obj", "tool/tool.xml", "tool/shapes/wedge.obj",
        "soft.xml", "hard.xml", "plotted.xml"}) {
    const Outcome outcome = Identify("log.csv", out);
    EXPECT_EQ(outcome.status, 2) << out;
    EXPECT_THAT(outcome.err, HasSubstr("it is the input"));
  }
  EXPECT_EQ(Files(), before);
}

TEST_F(IdentifyTest, BadRequestsFailBeforeFittingAndChangeNothing) {
  Write("old.xml", "an earlier fit");
  Write("unknown.csv", "\ntime,sensor.turn\n0,1\n");
  Write("twice.csv", "time,ctrl.motor,ctrl.motor.0\n0,1,1\n");
  Write("blind.csv", "time,ctrl.motor\n0,1\n");
  Write("short.csv", "time,sensor.turn.0\n0,1\n");
  Write("micro.csv", "time,sensor.turn.0\n0,1\n2000000,1\n");
  const auto before = Files();
  const std::pair<Outcome, const char*> cases[] = {
      {Identify("unknown.csv", "old.xml"),
       "unknown.csv: line 2: the model has no 'sensor.turn'; it has "
       "sensor.angle<&, sensor.turn.0 to .3"},
      {Identify("twice.csv", "old.xml"), "repeats another column"},
      {Identify("blind.csv", "old.xml"), "no sensor.NAME column has a reading"},
      {Identify("short.csv", "old.xml"), "1 readings for 1 unknowns"},
      {Identify("micro.csv", "old.xml"), "line 3: it spans 2e+06 s"},
      {Identify("log.csv", "old.xml", {"--window", "-1"}), "two steps"},
      {Identify("log.csv", "old.xml", {"--iterations", "0"}), "iterations"},
      {Identify("log.csv", "old.xml", {"--param", "body/leg/mass"}), "arm"},
      {Identify("log.csv", "old.svg"), "also the other output"},
      {Identify("log.csv", "a.mjb"), "name it *.xml"},
      {Identify("log.csv", "old.xml", {"--plot", "a.PNG"}), "name it *.svg"},
      {Identify("log.csv", "x.html"), "x.html: its format would be another"},
      {Identify("log.csv", "old.xml", {"--plot", "p.xml"}), "name it *.svg"},
      {Identify("log.csv", "old.xml", {"--report", "r.xml"}), "name it *.html"},
      {Identify("log.csv", "old.xml", {"--start", "first"}), "log or estimate"},
      {Identify("log.csv", "old.xml", {"--start", "log"}),
       "log.csv: line 2: its first row has no qpos.0"},
      {Identify("log.csv", "old.xml", {"--bound", "a=1"}), "NAME=LOW:HIGH"},
      {Identify("log.csv", "old.xml", {"--weight", "2"}), "NAME=WEIGHT"},
      {Identify("log.csv", "blind.csv", {"--holdout", "blind.csv"}),
       "no sensor"},
      {Identify("log.csv", "parts"), "not a regular file"},
      {Identify("log.csv", "log.csv/fitted.xml"), "Not a directory"},
      {Mjgrad({"identify", "robot.xml", "log.csv"}), "--param"}};
  for (const auto& [outcome, message] : cases) {
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_THAT(outcome.err, Not(HasSubstr("misfit")));
  }
  EXPECT_EQ(Files(), before);
}

TEST_F(IdentifyTest, ASpreadsheetsCopyGivesTheSameFit) {
  const std::size_t body = csv_.find('\n');
  const std::string saved = absl::StrCat(
      "\ufeffRun 1;;\r\n\r\n",
      absl::StrReplaceAll(csv_.substr(0, body),
                          {{",", " ; "}, {"ctrl.motor", "CTRL.Motor"}}),
      absl::StrReplaceAll(csv_.substr(body),
                          {{",", ";"}, {".", ","}, {"\n", ";;\r\n"}}));
  EXPECT_EQ(FittedDamping(saved), FittedDamping(csv_));
}

TEST_F(IdentifyTest, SkipsGapsAndTakesQuaternionsOfEitherSign) {
  std::string csv;
  int row = 0;
  for (const auto line : absl::StrSplit(csv_, '\n', absl::SkipEmpty())) {
    std::vector<std::string> cells = absl::StrSplit(line, ',');
    if (row % 3 == 1) cells[2] = "";
    if (row > 30 && row < 60) cells[3] = cells[5] = "NaN";
    for (int i = 3; row > 70 && i < 7; ++i) {
      cells[i] = absl::StrFormat("%.12f", -std::stod(cells[i]));
    }
    absl::StrAppend(&csv, absl::StrJoin(cells, ","), "\n");
    ++row;
  }
  Write("gaps.csv", csv);
  EXPECT_THAT(Identify("gaps.csv", "f.xml").out, Not(HasSubstr("not explain")));
  EXPECT_NEAR(LoadModel(folder() / "f.xml")->dof_damping[0], kDamping, 1e-7);
}

TEST_F(IdentifyTest, FitsALogWhoseTimesAreOffTheGrid) {
  truth_->opt.timestep = 0.0017;
  EXPECT_NEAR(FittedDamping(Record(truth_.get(), {.stride = 3}).Csv()),
              kDamping, 0.01 * kDamping);
}

TEST_F(IdentifyTest, ReadsEachLogsStartAndScoresThoseHeldOut) {
  for (const auto& [name, angle] : {std::pair("a.csv", 1.0), {"b.csv", -2.0}}) {
    Write(name,
          Record(truth_.get(), {.before_row =
                                    [angle](mjData* d) {
                                      if (d->time == 0) d->qpos[0] = angle;
                                    },
                                .fields = {Field::kControl, Field::kSensor,
                                           Field::kPosition, Field::kVelocity}})
              .Csv());
  }
  const Outcome wrong = Identify("a.csv", "f.xml");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("a.csv: its first row has sensor."));

  Write("moving.csv", absl::StrReplaceAll(csv_, {{"time,", "qvel.0,time,"},
                                                 {"\n0", "\n1,0"},
                                                 {"\n1", "\n1,1"}}));
  EXPECT_THAT(Identify("moving.csv", "f.xml").out,
              HasSubstr("its first row has qvel.0 = 1,"));

  const Outcome right = Identify(
      "a.csv", "f.xml",
      {"--start", "log", "--holdout", "b.csv", "--robust", "--guesses", "2",
       "--weight", "sensor.turn=0.5", "--bound", "joint/*/damping=:0.3"});
  EXPECT_EQ(right.status, 0) << right.out << right.err;
  EXPECT_THAT(right.out, HasSubstr("held-out channel"));
  EXPECT_NEAR(LoadModel(folder() / "f.xml")->dof_damping[0], kDamping, 1e-7);
}

TEST_F(IdentifyTest, FitsTwoModelsAndGivesJsonAndAReport) {
  Write("moon.xml", absl::StrReplaceAll(
                        kRobot, {{"<option", R"(<option gravity="0 0 -2")"}}));
  Write("<moon>.csv", Record(LoadModel(folder() / "moon.xml").get(), {}).Csv());
  const Outcome outcome = Mjgrad(
      {"identify", "robot.xml", "log.csv", "<moon>.csv", "--model-for",
       "*moon*=moon.xml", "--out", "f.xml", "--report", "f.html", "--json",
       "--param", "joint/hinge/damping=0.2", "geom/#0/friction"});
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  const auto json = nlohmann::json::parse(outcome.out);
  EXPECT_NEAR(json["values"]["joint/hinge/damping"], kDamping, 1e-8);
  EXPECT_TRUE(json["covariance"][1][1].is_null());
  EXPECT_LT(json["fitted"]["logs"][1]["after"], 1e-6);
  const ModelPtr moon = LoadModel(folder() / "f-moon.xml");
  EXPECT_EQ(moon->opt.gravity[2], -2);
  EXPECT_NEAR(moon->dof_damping[0], kDamping, 1e-8);
  const std::string report = ReadFile(folder() / "f.html");
  EXPECT_THAT(report, HasSubstr("&#60;moon&#62;.csv"));
  EXPECT_THAT(report, Not(HasSubstr("<moon>")));
}

TEST_F(IdentifyTest, AnInterruptedFitIsStillWritten) {
  // The signal goes out once the fit shows progress.
  const Outcome outcome =
      Run({"/bin/sh", "-c",
           R"("$0" identify robot.xml log.csv --out f.xml --guesses 10000 \
                --param joint/hinge/damping=0.2 2>progress &
              until grep -qs 'guess 2' progress || ! kill -0 $!; do sleep 0.05; done
              kill $!; wait $!)",
           MJGRAD_PROGRAM});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("interrupted"));
  EXPECT_NEAR(LoadModel(folder() / "f.xml")->dof_damping[0], kDamping, 1e-7);
}

TEST_F(IdentifyTest, OutputToAFullDiskIsAnError) {
  const Outcome outcome = Run(
      {"/bin/sh", "-c", R"("$0" check robot.xml --json --states 1 >/dev/full)",
       MJGRAD_PROGRAM});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output"));
}

TEST_F(IdentifyTest, SaysWhatIsUndeterminedUnexplainedOrUnfinished) {
  EXPECT_THAT(Identify("log.csv", "f.xml", {"--param", "geom/#0/friction"}).out,
              HasSubstr("friction: the readings do not depend on it"));

  const Outcome cut =
      Identify("log.csv", "f.xml",
               {"--iterations", "1", "--param", "body/arm/mass=3", "--quiet"});
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.out, HasSubstr("did not converge"));

  truth_->opt.gravity[2] *= -1;
  Write("upside down.csv", Record(truth_.get(), {}).Csv());
  EXPECT_THAT(Identify("upside down.csv", "f.xml").out,
              HasSubstr("does not explain sensor.angle"));
}

}  // namespace
}  // namespace mjgrad::tools
