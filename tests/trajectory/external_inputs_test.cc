#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// A hand that is welded to a moving target, and pushed as it follows.
class ExternalInputsTest : public ::testing::Test {
 protected:
  static constexpr int kSteps = 20;
  static constexpr int kStateSize = 13;

  ExternalInputsTest() {
    for (std::vector<double>* rows : {&joints, &bodies, &positions, &turns}) {
      for (std::size_t i = 0; i < rows->size(); ++i)
        (*rows)[i] = 0.05 * std::sin(0.7 * i);
    }
    for (int step = 0; step < kSteps; ++step) turns[4 * step] = 1;
    problem.running_loss = problem.final_loss = [](const RolloutPoint& point,
                                                   const PointGradient& by) {
      double loss = 0;
      for (std::size_t i = 0; i < point.sensordata.size(); ++i) {
        by.sensordata[i] = std::cos(point.step + 2.0 * i);
        loss += by.sensordata[i] * point.sensordata[i];
      }
      return loss;
    };
  }

  void SetRow(int step, mjData* d) const {
    std::copy_n(&joints[6 * step], 6, d->qfrc_applied);
    std::copy_n(&bodies[18 * step], 18, d->xfrc_applied);
    std::copy_n(&positions[3 * step], 3, d->mocap_pos);
    std::copy_n(&turns[4 * step], 4, d->mocap_quat);
  }

  // The central difference of the loss, as `move` changes an input.
  template <typename Move>
  double Slope(const Move& move) {
    constexpr double kEps = 1e-6;
    RolloutResult above;
    RolloutResult below;
    move(kEps);
    EXPECT_TRUE(Rollout(m, scene.d(), problem, above, workspace).ok());
    move(-2 * kEps);
    EXPECT_TRUE(Rollout(m, scene.d(), problem, below, workspace).ok());
    move(kEps);
    return (above.loss - below.loss) / (2 * kEps);
  }

  Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <body name="target" mocap="true"/>
    <body name="hand"><freejoint/><geom type="box" size=".03 .05 .08"/><site name="imu" pos=".02 0 0"/></body></worldbody>
    <equality><weld body1="target" body2="hand"/></equality>
    <sensor><framepos objtype="site" objname="imu" reftype="xbody" refname="target"/>
      <gyro site="imu"/><accelerometer site="imu"/></sensor></mujoco>)");
  mjModel* m = scene.m();
  std::vector<double> joints = std::vector<double>(kSteps * 6);
  std::vector<double> bodies = std::vector<double>(kSteps * 18);
  std::vector<double> positions = std::vector<double>(kSteps * 3);
  std::vector<double> turns = std::vector<double>(kSteps * 4);
  RolloutProblem problem = {.steps = kSteps,
                            .uses_sensors = true,
                            .external = {joints, bodies, positions, turns}};
  Workspace workspace;
};

TEST_F(ExternalInputsTest, RolloutsAndBatchesFollowTheRows) {
  std::vector<double> states((kSteps + 1) * kStateSize);
  RolloutResult result = {.states = states};
  ASSERT_TRUE(Rollout(m, scene.d(), problem, result, workspace).ok());
  std::vector<double> a(kSteps * 144);
  ASSERT_TRUE(TransitionBatchWithInputs(
                  m, scene.d(), std::span(states).first(kSteps * kStateSize),
                  {}, {}, {.A = a}, {&workspace, 1}, problem.external)
                  .ok());
  Converge(m);
  for (int step = 0; step < kSteps; ++step) {
    SetRow(step, scene.d());
    if (step % 9 == 0) {
      EXPECT_LT(RelativeError(std::span(a).subspan(144 * step, 144),
                              CentralDifferences(scene).A),
                1e-6);
    }
    scene.Step();
  }
  EXPECT_LT(
      RelativeError(std::span(states).last(6), std::span(scene.d()->qvel, 6)),
      1e-10);
}

TEST_F(ExternalInputsTest, EachStepsGradientMatchesDifferences) {
  for (const std::size_t budget : {1 << 30, 0}) {
    problem.memory_budget = budget;
    std::vector<double> by_joints(joints.size());
    std::vector<double> by_bodies(bodies.size());
    std::vector<double> by_poses(kSteps * 6);
    RolloutResult result = {.by_external = {by_joints, by_bodies, by_poses}};
    ASSERT_TRUE(Rollout(m, scene.d(), problem, result, workspace).ok());
    EXPECT_TRUE(workspace.report().analytic());
    for (const int step : {0, 7, kSteps - 1}) {
      std::array<std::array<double, 6>, 3> expected;
      for (int k = 0; k < 6; ++k) {
        expected[0][k] = Slope([&](double by) { joints[6 * step + k] += by; });
        expected[1][k] =
            Slope([&](double by) { bodies[18 * step + 12 + k] += by; });
        expected[2][k] = Slope([&](double by) {
          std::array<double, 3> axis{};
          axis[k % 3] = 1;
          if (k < 3) {
            positions[3 * step + k] += by;
          } else {
            mju_quatIntegrate(&turns[4 * step], axis.data(), by);
          }
        });
      }
      EXPECT_LT(RelativeError({&by_joints[6 * step], 6}, expected[0]), 1e-5);
      EXPECT_LT(RelativeError({&by_bodies[18 * step + 12], 6}, expected[1]),
                1e-5);
      EXPECT_LT(RelativeError({&by_poses[6 * step], 6}, expected[2]), 1e-5);
    }
  }
}

TEST_F(ExternalInputsTest, BadRowsAreNamed) {
  RolloutResult result;
  positions[3 * 5] = std::nan("");
  EXPECT_THAT(Rollout(m, scene.d(), problem, result, workspace).message(),
              ::testing::HasSubstr("at step 5: mocap_pos[0] of body 'target'"));
  problem.external.mocap_quat = positions;
  EXPECT_THAT(Rollout(m, scene.d(), problem, result, workspace).message(),
              ::testing::HasSubstr("mocap_quat has 60 entries"));
}

}  // namespace
}  // namespace mjgrad::testing
