// The impulse in a rollout's loss, and the sensors that cannot feel it.

#include <mujoco/mujoco.h>

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

Scene SensedBalls(const std::string& restitution) {
  return MakeScene(absl::StrCat(kFloor, R"(
      <body pos="0 0 .4"><freejoint/><geom size=".05" mass="2" friction=".1"/>
        <site name="skin" size=".06"/></body>
      <body pos="1 0 9"><freejoint/><geom size=".05"/><site name="far"/></body>)"),
                   {.restitution = restitution, .extra = R"(<sensor>
      <touch name="touch" site="skin"/><accelerometer name="imu" site="skin"/>
      <gyro name="gyro" site="skin"/><accelerometer name="far" site="far"/></sensor>)"});
}

// The first ball's impulse along `axis` over 200 steps.
double TotalImpulse(const Scene& scene, int axis, std::span<double> by_start,
                    std::size_t memory_budget = 1 << 26) {
  const RolloutProblem problem = {
      .steps = 200,
      .running_loss =
          [axis](const RolloutPoint& point, const PointGradient& by) {
            EXPECT_EQ(point.impulse[axis], -point.impulse[3 + axis]);
            by.impulse[3 + axis] = 1;
            return point.impulse[3 + axis];
          },
      .memory_budget = memory_budget};
  Workspace workspace;
  RolloutResult result = {.by_start = by_start};
  EXPECT_TRUE(Rollout(scene.m(), scene.d(), problem, result, workspace).ok());
  EXPECT_TRUE(workspace.report().analytic());
  return result.loss;
}

TEST(Impulse, ALossOnItHasTheClosedFormAndTheRightGradient) {
  const Scene scene = SensedBalls("0.7");
  SetVelocity(scene, {1, 0, 0, 0, -3, 0});
  const double speed = std::sqrt(2 * 9.81 * 0.35);
  std::vector<double> gradient(24);
  EXPECT_NEAR(TotalImpulse(scene, 2, gradient), 2 * 1.7 * speed, 0.05);
  EXPECT_NEAR(gradient[2], 2 * 1.7 * 9.81 / speed, 0.2);

  // With little memory, steps are simulated again from checkpoints.
  for (const std::size_t budget : {1 << 26, 1 << 14}) {
    for (const int axis : {0, 2}) {
      TotalImpulse(scene, axis, gradient, budget);
      for (const int entry : {2, 12, 14, 16}) {
        constexpr double kEps = 1e-6;
        double& x =
            entry < 12 ? scene.d()->qpos[entry] : scene.d()->qvel[entry - 12];
        const double nominal = x;
        x = nominal + kEps;
        const double above = TotalImpulse(scene, axis, {});
        x = nominal - kEps;
        const double below = TotalImpulse(scene, axis, {});
        x = nominal;
        EXPECT_NEAR(gradient[entry], (above - below) / (2 * kEps), 1e-6);
      }
    }
  }
  EXPECT_EQ(TotalImpulse(SensedBalls(""), 2, gradient), 0);
}

TEST(Impulse, TheSensorsThatMissItAreNamedWhenTheyAreAskedFor) {
  using ::testing::AllOf;
  using ::testing::HasSubstr;
  using ::testing::Not;
  const auto names_them = AllOf(
      HasSubstr("sensor 'touch' does not feel"), HasSubstr("sensor 'imu'"),
      Not(HasSubstr("sensor 'gyro'")), Not(HasSubstr("sensor 'far'")));
  const auto is_silent = Not(HasSubstr("does not feel"));
  const Scene scene = SensedBalls("0.7");
  Workspace workspace;
  for (const bool uses_sensors : {false, true}) {
    RolloutResult result;
    ASSERT_TRUE(Rollout(scene.m(), scene.d(),
                        {.steps = 200, .uses_sensors = uses_sensors}, result,
                        workspace)
                    .ok());
    EXPECT_EQ(::testing::Value(workspace.report().ToString(), names_them),
              uses_sensors);
  }
  EXPECT_THAT(Differentiate(scene, true).report.ToString(), is_silent);
  ASSERT_FALSE(StopBeforeEvents(scene).empty());
  Jacobians slopes = Differentiate(scene, true);
  EXPECT_THAT(slopes.report.ToString(), names_them);
  ASSERT_TRUE(
      Transition(scene.m(), scene.d(), {}, {.A = slopes.A}, workspace).ok());
  EXPECT_THAT(workspace.report().ToString(), is_silent);
  ASSERT_TRUE(StepToi(scene.m(), scene.d(), workspace).ok());
  EXPECT_THAT(workspace.report().ToString(), names_them);
}

}  // namespace
}  // namespace mjgrad::testing
