#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <sstream>
#include <string>
#include <vector>

#include "tests/tools/program_fixture.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class OptimalControlTest : public ProgramTest {
 protected:
  std::string Demo(const std::string& name) {
    const Outcome run = Mjgrad({"demo", name, "--out", "out"});
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(ReadFile(folder() / "out" / (name + ".svg")),
                HasSubstr("lowest loss so far"));
    return run.out;
  }

  static double RigidLoss(const std::string& output, const std::string& label) {
    return Row(output.substr(output.find("own loss")), label).at(1);
  }

  static ModelPtr Model(const std::string& name) {
    return LoadModel(MJGRAD_SOURCE_DIR "/models/" + name + ".xml");
  }

  // Replays controls.csv with plain mj_step, as a user would.
  void ExpectOptimal(const std::string& name, double effort, double optimum) {
    const std::string output = Demo(name);
    const ModelPtr m = Model(name);
    const DataPtr d = MakeData(m.get());
    std::istringstream lines(ReadFile(folder() / "out/controls.csv"));
    std::string line;
    std::getline(lines, line);
    EXPECT_EQ(line, "time,u_x,u_y");
    double loss = 0;
    int steps = 0;
    for (; std::getline(lines, line); ++steps) {
      double time = 0;
      char comma = 0;
      ASSERT_TRUE(std::istringstream(line) >> time >> comma >> d->ctrl[0] >>
                  comma >> d->ctrl[1]);
      EXPECT_NEAR(time, steps / 480.0, 1e-12);
      loss += effort * mju_dot(d->ctrl, d->ctrl, 2) / 480;
      mj_step(m.get(), d.get());
    }
    loss += mju_dot(d->qpos + 2, d->qpos + 2, 2);
    EXPECT_EQ(steps, 480);
    EXPECT_NEAR(loss, optimum, 0.01 * optimum);
    EXPECT_NEAR(RigidLoss(output, "mjgrad"), loss, 1e-6);
    EXPECT_GT(RigidLoss(output, "stock"), loss);
  }

  // Replays the printed shot, and expects the last ball to end at (x, y).
  static void ExpectHit(const std::string& name, const std::string& output,
                        int steps, double x, double y) {
    const ModelPtr m = Model(name);
    const DataPtr d = MakeData(m.get());
    std::istringstream shot(
        output.substr(output.find('(', output.find("starts at"))));
    char mark = 0;
    ASSERT_TRUE(shot >> mark >> d->qvel[0] >> mark >> d->qvel[1]);
    for (int k = 0; k < steps; ++k) mj_step(m.get(), d.get());
    EXPECT_NEAR(d->qpos[m->nq - 2], x, 1e-4);
    EXPECT_NEAR(d->qpos[m->nq - 1], y, 1e-4);
    EXPECT_LT(RigidLoss(output, "mjgrad"), 1e-12);
  }
};

TEST_F(OptimalControlTest, HeadOnReachesTheOptimum) {
  ExpectOptimal("head_on", 0.1, 1.396542);
}

TEST_F(OptimalControlTest, SingleCollisionReachesTheOptimum) {
  ExpectOptimal("single_collision", 0.01, 0.311417);
}

TEST_F(OptimalControlTest, MultipleCollisionsReachesTheOptimum) {
  ExpectOptimal("multiple_collisions", 0.01, 0.373636);
}

TEST_F(OptimalControlTest, GroundWallHitsItsTarget) {
  ExpectHit("ground_wall", Demo("ground_wall"), 288, -2, 1.5);
}

TEST_F(OptimalControlTest, BilliardsGoesThroughThreeCollisions) {
  const std::string output = Demo("billiards");
  ExpectHit("billiards", output, 720, 1.2, 0.565);
  EXPECT_THAT(output, ContainsRegex("'south' and geom 'cue'\n.*"
                                    "'cue' and geom 'yellow'\n.*"
                                    "'yellow' and geom 'red'\n"));
}

TEST_F(OptimalControlTest, TheOptimumNeedsBothCorrections) {
  constexpr double kOptimum = 0.311417;
  const std::string output = Demo("ablation");
  EXPECT_GT(RigidLoss(output, "no TOI"), 1.05 * kOptimum);
  EXPECT_GT(RigidLoss(output, "TOI-position alone"), 1.05 * kOptimum);
  EXPECT_NEAR(RigidLoss(output, "both corrections"), kOptimum, 0.01 * kOptimum);
}

TEST_F(OptimalControlTest, AnUnusableFolderIsAnError) {
  Write("taken", "mine");
  const Outcome run = Mjgrad({"demo", "ground_wall", "--out", "taken"});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("taken"));
  EXPECT_EQ(ReadFile(folder() / "taken"), "mine");
}

}  // namespace
}  // namespace mjgrad::tools
