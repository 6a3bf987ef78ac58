// The commands that run the time-of-impact step.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/tools/program_fixture.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

using ::testing::HasSubstr;
using ImpactCommandTest = ProgramTest;

TEST_F(ImpactCommandTest, BounceMatchesTheClosedFormAtEveryPhase) {
  const Outcome run = Mjgrad({"demo", "bounce", "--out", "new/folder"});
  ASSERT_EQ(run.status, 0) << run.err;
  for (const char* label : {"by starting height", "by vertical velocity"}) {
    EXPECT_EQ(Row(run.out, label).at(2), -1);
    EXPECT_EQ(Row(run.out, label).at(3), 0);
  }
  EXPECT_THAT(ReadFile(folder() / "new/folder/bounce.svg"),
              HasSubstr("<circle"));
}

TEST_F(ImpactCommandTest, ThrowCorrectsTheStockSlope) {
  const Outcome run = Mjgrad({"demo", "throw"});
  ASSERT_EQ(run.status, 0) << run.err;
  const std::vector<double> row = Row(run.out, "along mj_step");
  const double truth = row.at(4);
  EXPECT_NEAR(truth, 0.1253, 0.002);
  EXPECT_GT(row.at(0), 3 * truth);
  EXPECT_NEAR(row.at(2), truth, 0.15 * truth);
  EXPECT_NEAR(Row(run.out, "along mjgrad_stepTOI").at(0), truth, 0.15 * truth);
}

TEST_F(ImpactCommandTest, CheckVisitsTheStepsWithEvents) {
  const std::string path = MJGRAD_SOURCE_DIR "/models/throw.xml";
  const Outcome run = Mjgrad({"check", path, "--keyframe", "start", "--steps",
                              "600", "--states", "3", "--toi", "--json"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto json = nlohmann::json::parse(run.out);
  EXPECT_GE(json["states"]["with_events_judged"].get<int>(), 1);
  EXPECT_EQ(json["events"][0]["kind"], "closing");
}

class ViewTest : public ProgramTest {
 protected:
  // Stands in for the viewer: `script` gets the model as $1.
  Outcome View(const std::string& script, std::vector<std::string> arguments) {
    Write("viewer", "#!/bin/sh\n" + script);
    fs::permissions(folder() / "viewer", fs::perms::owner_all);
    fs::create_directory(folder() / "tmp");
    arguments.insert(arguments.begin(),
                     {"DISPLAY=unused", "TMPDIR=tmp", MJGRAD_PROGRAM, "view",
                      "--simulate", "viewer"});
    const Outcome run = Run(arguments);
    EXPECT_TRUE(fs::is_empty(folder() / "tmp"));
    return run;
  }
};

TEST_F(ViewTest, AttachesThePluginToACopy) {
  Write("a; $b.xml", kPendulum);
  const Outcome run =
      View(R"(grep -q libmjgrad /proc/$$/maps && cp "$1" copy && exit 7)",
           {"a; $b.xml", "--restitution", "0.625"});
  EXPECT_EQ(run.status, 7) << run.err;
  EXPECT_NE(ReadFile(folder() / "copy").find("0.625"), std::string::npos);
  EXPECT_EQ(ReadFile(folder() / "a; $b.xml"), kPendulum);
}

TEST_F(ViewTest, CleansUpWhenTerminated) {
  Write("model.xml", kPendulum);
  EXPECT_EQ(View("kill $PPID; exec sleep 20", {"model.xml"}).status, 128 + 15);
}

TEST_F(ViewTest, LeavesAModelsOwnPluginAlone) {
  const std::string path = MJGRAD_SOURCE_DIR "/models/bounce.xml";
  EXPECT_EQ(View(R"(printf %s "$1")", {path}).out, path);
  const Outcome run = View("", {path, "--restitution", "0.5"});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("its own mjgrad.impact"));
}

}  // namespace
}  // namespace mjgrad::tools
