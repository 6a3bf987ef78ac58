// Tracing a split step must not change it, even in rounding: a later jump would
// amplify that, and a gradient would belong to another motion.

#include <mujoco/mujoco.h>

#include <array>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/impact/scenes.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Two solids, one above the other. Those that are level land on tied corners.
Scene RandomDrop(int seed) {
  constexpr std::array kShapes = {"box", "capsule", "box", "cylinder"};
  constexpr std::array kIntegrators = {"Euler", "implicitfast", "RK4"};
  std::mt19937 random(seed);
  const auto uniform = [&] { return static_cast<double>(random()) / 0x1p32; };
  std::string bodies = kFloor;
  for (const double height : {0.15, 0.42}) {
    const double tilt = uniform() < 0.5 ? 0 : 90 * uniform();
    const double offset = 0.05 * uniform();
    absl::StrAppendFormat(&bodies,
                          R"(<body pos="%g 0 %g" euler="%g %g 0"><freejoint/>
           <geom type="%s" size=".05 .07 .06"/></body>)",
                          offset, height, tilt, tilt / 3,
                          kShapes[random() % kShapes.size()]);
  }
  Scene scene = MakeScene(
      bodies, {seed % 2 == 0 ? "0.6" : "",
               absl::StrFormat(R"(timestep=".005" integrator="%s" cone="%s")",
                               kIntegrators[seed % 3],
                               seed % 4 < 2 ? "pyramidal" : "elliptic")});
  scene.d()->qvel[2] = scene.d()->qvel[8] = -2;
  return scene;
}

TEST(Replay, TracingChangesNoBitOfAMotion) {
  constexpr int kSteps = 50;
  int with_ties = 0;
  for (int seed = 0; seed < 36; ++seed) {
    const Scene scene = RandomDrop(seed);
    RolloutProblem problem = {
        .steps = kSteps,
        .final_loss =
            [](const RolloutPoint& point, const PointGradient& by) {
              by.state[2] = 1;
              return point.qpos[2];
            },
        .options = {.time_of_impact = true, .smooth = seed % 5 == 0}};
    Workspace workspace;
    const auto run = [&](std::vector<double>& slope) {
      std::vector<double> states((kSteps + 1) *
                                 (scene.m()->nq + scene.m()->nv));
      RolloutResult result = {.by_start = slope, .states = states};
      EXPECT_TRUE(
          Rollout(scene.m(), scene.d(), problem, result, workspace).ok());
      return states;
    };
    std::vector<double> none;
    std::vector<double> slope(2 * scene.m()->nv);
    std::vector<double> recomputed = slope;
    const std::vector<double> plain = run(none);
    EXPECT_TRUE(run(slope) == plain) << seed;
    EXPECT_FALSE(workspace.report().events().empty()) << seed;
    with_ties += workspace.report().ToString().find("events coincide") !=
                         std::string::npos
                     ? 1
                     : 0;
    problem.memory_budget = 1;
    EXPECT_TRUE(run(recomputed) == plain) << seed;
    EXPECT_EQ(recomputed, slope) << seed;
  }
  EXPECT_GT(with_ties, 0);
}

}  // namespace
}  // namespace mjgrad::testing
