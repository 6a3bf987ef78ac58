#include "mjgrad/check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/tools/program_fixture.h"
#include "tools/cli/check/progress.h"
#include "tools/cli/check/rollout_check.h"
#include "tools/cli/check/summary.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using CheckTest = ProgramTest;

std::string PendulumWith(const std::string& element) {
  return absl::StrReplaceAll(kPendulum, {{"<mujoco>", "<mujoco>" + element}});
}

TEST_F(CheckTest, AWrongEntryInAnyBlockFails) {
  Write("model.xml", kPendulum);
  const ModelPtr model = LoadModel(folder() / "model.xml");
  const CheckOptions options = {.rollout = {.steps = 20}, .states = 2};
  ASSERT_EQ(CheckRollout(model.get(), options).verdict(), Verdict::kPass);

  for (std::size_t block = 0; block < 4; ++block) {
    for (const double fault :
         {1e-4, std::numeric_limits<double>::quiet_NaN()}) {
      const CheckResult result = CheckRollout(
          model.get(), options,
          [&](const mjModel* m, mjData* d, const StepOptions& step,
              const TransitionJacobians& out, Workspace& workspace) {
            const Status status = Transition(m, d, step, out, workspace);
            const std::span<double> blocks[] = {out.A, out.B, out.C, out.D};
            blocks[block].back() += fault;
            return status;
          });
      EXPECT_EQ(result.verdict(), Verdict::kMismatch) << block << " " << fault;
      EXPECT_EQ(result.worst[block].check.row, 1);
      EXPECT_THAT(SummaryText("", model.get(), options, result),
                  HasSubstr("FAIL: 2 of 2"));
    }
  }
}

TEST_F(CheckTest, AMismatchNamesACauseOnlyIfEveryStateReportedIt) {
  Write("model.xml", kPendulum);
  const ModelPtr model = LoadModel(folder() / "model.xml");
  CheckResult result = {.states = {1, 2}, .mismatched = {1, 2}};
  const auto text = [&] { return SummaryText("", model.get(), {}, result); };
  EXPECT_THAT(text(), HasSubstr("Each had a fallback"));
  result.analytic_mismatched = 2;
  result.mismatched_at_kink = 1;
  EXPECT_THAT(text(), Not(HasSubstr("Each")));
  result.mismatched_at_kink = 2;
  EXPECT_THAT(text(), HasSubstr("Each was reported as near a kink"));
  EXPECT_EQ(result.verdict(), Verdict::kMismatch);
}

// The state in the model's keyframe must be judged: the derivative passes, and
// fails once one block is off by three times the tolerance.
void ExpectJudgedSharply(const std::filesystem::path& path) {
  const ModelPtr model = LoadModel(path);
  const mjModel* m = model.get();
  const DataPtr d = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), 0);
  const std::size_t nx = 2 * m->nv;
  std::vector<double> a(nx * nx), b(nx * m->nu), c(m->nsensordata * nx),
      e(m->nsensordata * m->nu);
  Workspace workspace;
  ASSERT_TRUE(Transition(m, d.get(), {}, {a, b, c, e}, workspace).ok());
  for (const double fault : {0.0, 3e-6}) {
    for (std::vector<double>* block : {&a, &b, &c, &e}) {
      double& largest = *std::ranges::max_element(
          *block, {}, [](double x) { return std::abs(x); });
      largest += fault * std::max(0.01, std::abs(largest));
    }
    TransitionCheck check;
    ASSERT_TRUE(
        CheckTransition(m, d.get(), {}, {a, b, c, e}, check, workspace).ok());
    EXPECT_TRUE(check.smooth);
    for (const BlockCheck& block : {check.A, check.B, check.C, check.D}) {
      // On its own scale, a small matrix's fault counts for more.
      EXPECT_GT(block.error, fault - 3e-7);
      EXPECT_TRUE(fault > 0 || block.error < 3e-7) << block.error;
    }
  }
}

// A ball that a motor moves vertically. It meets the floor at -0.5.
std::string Elevator(const std::string& key) {
  return R"(<mujoco><worldbody><geom type="plane" size="1 1 1"/>
    <body pos="0 0 1"><joint name="z" type="slide"/><geom size="0.5"/>
      <site name="s"/></body></worldbody>
    <actuator><motor joint="z" ctrlrange="-1 1"/></actuator>
    <sensor><accelerometer site="s"/><jointvel joint="z"/></sensor>
    <keyframe><key )" +
         key + "/></keyframe></mujoco>";
}

TEST_F(CheckTest, RoundOffInASmallBlockDoesNotHideAState) {
  Write("model.xml", Elevator(R"(qpos="7" qvel="900" ctrl="0.3")"));
  ExpectJudgedSharply(folder() / "model.xml");
}

TEST_F(CheckTest, ANearbyJumpNeitherHidesAStateNorBluntsTheCheck) {
  Write("model.xml", Elevator(R"(qpos="-0.4999995" qvel="-1")"));
  ExpectJudgedSharply(folder() / "model.xml");
}

TEST_F(CheckTest, JudgesControlsAroundTheEndsOfTheirRange) {
  for (const std::string ctrl :
       {"1", "-1", "0.9999999", "1.0000001", "-1.0000001", "2"}) {
    SCOPED_TRACE(ctrl);
    Write("model.xml", Elevator("ctrl='" + ctrl + "'"));
    ExpectJudgedSharply(folder() / "model.xml");
  }
}

TEST_F(CheckTest, FewJudgedStatesAreNotAPass) {
  Write("model.xml", kPendulum);
  const ModelPtr model = LoadModel(folder() / "model.xml");
  CheckResult result = {
      .states = {0, 1, 2}, .matched = {0}, .non_smooth = {1, 2}};
  EXPECT_EQ(result.verdict(), Verdict::kInconclusive);
  EXPECT_THAT(SummaryText("", model.get(), {}, result),
              HasSubstr("could judge only 1 of 3 states"));
  result.matched.push_back(3);
  EXPECT_EQ(result.verdict(), Verdict::kPass);
}

TEST_F(CheckTest, ProgressNamesTheCurrentState) {
  Write("model.xml", kPendulum);
  const std::filesystem::path log = folder() / "progress.txt";
  std::FILE* stream = std::fopen(log.c_str(), "w");
  ASSERT_NE(stream, nullptr);
  {
    Progress progress(stream, std::chrono::milliseconds(1));
    CheckOptions options = {.rollout = {.steps = 4}, .states = 2};
    options.on_task = [&](const std::string& task) {
      progress.Set(task);
      while (ReadFile(log).find(task) == std::string::npos)
        std::this_thread::yield();
    };
    CheckRollout(LoadModel(folder() / "model.xml").get(), options);
  }
  std::fclose(stream);
  EXPECT_THAT(ReadFile(log), HasSubstr(" s)\nChecking state 2 of 2 ("));
}

TEST_F(CheckTest, HumanoidPassesOnTheAnalyticPath) {
  const std::string path = MJGRAD_SAMPLE_MODELS "/humanoid/humanoid.xml";
  const Outcome run = Mjgrad({"check", path, "--json", "--states", "4"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto json = nlohmann::json::parse(run.out);
  EXPECT_EQ(json["verdict"], "pass");
  EXPECT_EQ(json["states"]["analytic"], 4);
  EXPECT_LT(json["blocks"]["A"]["error"].get<double>(), 1e-6);
  EXPECT_EQ(json["speed"]["peer"], "mjd_transitionFD");
}

TEST_F(CheckTest, AMismatchExitsWithOne) {
  Write("model.xml", kPendulum);
  const Outcome run = Mjgrad({"check", "model.xml", "--tolerance", "1e-30"});
  EXPECT_EQ(run.status, 1) << run.err;
  EXPECT_THAT(run.out, HasSubstr("MISMATCH"));
}

TEST_F(CheckTest, NoJudgedStateIsNotAPass) {
  // The ball floats at exactly zero distance from the floor.
  Write("model.xml", R"(<mujoco><option gravity="0 0 0"/><worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.5"><freejoint/><geom size="0.5"/></body>
    </worldbody></mujoco>)");
  const Outcome run = Mjgrad({"check", "model.xml", "--steps", "3"});
  EXPECT_EQ(run.status, 3) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("INCONCLUSIVE"));
  EXPECT_THAT(run.out, Not(HasSubstr("PASS")));
}

TEST_F(CheckTest, RunsWhereStockDifferencesDoNot) {
  for (const char* option : {R"(<option integrator="RK4"/>)",
                             R"(<option><flag sleep="enable"/></option>)"}) {
    Write("model.xml", PendulumWith(option));
    const Outcome run = Mjgrad({"check", "model.xml", "--states", "2"});
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    EXPECT_THAT(run.out, HasSubstr("forward TransitionByDifferences"));
  }
}

TEST_F(CheckTest, SurvivesAFatalErrorInStockDifferences) {
  // mjd_transitionFD keeps its 60 × 60 output in the arena, which is too small.
  Write("model.xml", R"(<mujoco><size memory="24K"/><worldbody>
    <replicate count="5" offset="1 0 0">
      <body><freejoint/><geom size="0.1"/></body>
    </replicate></worldbody></mujoco>)");
  const Outcome run = Mjgrad({"check", "model.xml", "--states", "2"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("forward TransitionByDifferences"));
  EXPECT_THAT(run.out, HasSubstr("mjd_transitionFD failed: "));
}

TEST_F(CheckTest, SaysWhichStatesWereJudgedOnTheTrueGeometry) {
  Write("model.xml", R"(<mujoco><worldbody>
    <geom type="ellipsoid" size="1 0.8 0.5"/>
    <body pos="0.05 0.02 0.59" euler="10 20 30">
      <freejoint/><geom type="ellipsoid" size="0.2 0.15 0.1"/>
    </body></worldbody></mujoco>)");
  const Outcome run =
      Mjgrad({"check", "model.xml", "--steps", "20", "--states", "2"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("Judged against the true geometry"));
  EXPECT_THAT(run.out, HasSubstr("steps 9, 19."));
}

TEST_F(CheckTest, ANonSmoothStateIsNeverAMismatch) {
  // The control rests on the edge of the force range, where no slope is right.
  Write("model.xml",
        absl::StrReplaceAll(kPendulum, {{"ctrlrange=\"-1", "forcerange=\"0"}}));
  const ModelPtr model = LoadModel(folder() / "model.xml");
  const CheckResult result = CheckRollout(
      model.get(), {.rollout = {.steps = 4, .amplitude = 0}, .states = 2});
  EXPECT_EQ(result.non_smooth.size(), 2);
  EXPECT_EQ(result.verdict(), Verdict::kInconclusive);
}

TEST_F(CheckTest, ReadsOrdinaryFilesAlike) {
  Write("clean.xml", kPendulum);
  Write("windows \xe9.XML",
        "\xef\xbb\xbf" + absl::StrReplaceAll(kPendulum, {{"\n", "\r\n"}}));
  mj_saveModel(LoadModel(folder() / "clean.xml").get(),
               (folder() / "binary.mjb").c_str(), nullptr, 0);
  const auto blocks = [&](const char* name) {
    const Outcome run = Mjgrad({"check", name, "--json", "--states", "2"});
    EXPECT_EQ(run.status, 0) << run.err;
    return nlohmann::json::parse(run.out).at("blocks");
  };
  EXPECT_EQ(blocks("windows \xe9.XML"), blocks("clean.xml"));
  EXPECT_EQ(blocks("binary.mjb"), blocks("clean.xml"));
}

TEST_F(CheckTest, BadInputNamesItsCause) {
  Write("good.xml", kPendulum);
  Write("empty.xml", "");
  Write("cut.xml", "<mujoco><worldbody>");
  Write("cut.mjb", "not a model");
  Write("wide.xml", std::string("\xff\xfe<\0m\0", 6));
  Write("still.xml", "<mujoco/>");
  Write("wild.xml", PendulumWith(R"(<option gravity="0 0 -1e20"/>)"));
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"check"}, "MODEL is required"},
      {{"check", "missing.xml"}, "missing.xml: No such file"},
      {{"check", "."}, "it is a folder"},
      {{"check", "empty.xml"}, "is empty"},
      {{"check", "cut.xml"}, "XML parse error"},
      {{"check", "cut.mjb"}, "not a whole .mjb"},
      {{"check", "wide.xml"}, "UTF-16"},
      {{"check", "still.xml"}, "no joints"},
      {{"check", "wild.xml"}, "diverged at step 0"},
      {{"check", "good.xml", "--steps", "0"}, "--steps"},
      {{"check", "good.xml", "--states", "-1"}, "--states"},
      {{"check", "good.xml", "--tolerance", "nan"}, "--tolerance"},
      {{"check", "good.xml", "--keyframe", "home"}, "no keyframe 'home'"},
      {{"demo", "nothing"}, "bounce"},
  };
  for (const auto& [arguments, cause] : cases) ExpectRefusal(arguments, cause);
}

}  // namespace
}  // namespace mjgrad::tools
