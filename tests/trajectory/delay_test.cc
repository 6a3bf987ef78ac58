// Delayed actuators and sensors, against stock mj_step and its differences.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr int kDelaySteps = 24;

// The damper's gain enters the implicit integrators with its undelayed control.
Scene LaggingArm(const std::string& integrator, const std::string& interp) {
  Scene scene = Scene::FromXml(absl::StrReplaceAll(
      R"(<mujoco><option integrator="INTEGRATOR"/><worldbody>
    <body><joint name="j" axis="0 1 0" armature=".01"/>
      <geom type="capsule" fromto="0 0 0 0 0 -.3" size=".02"/><site name="imu" pos="0 0 -.25"/></body></worldbody>
    <actuator><position joint="j" kp="3" delay=".0073" nsample="6" interp="INTERP"/>
      <damper joint="j" kv="2" ctrlrange="0 0.9" delay=".004" nsample="3" interp="INTERP"/></actuator>
    <sensor><jointpos joint="j" delay=".0051" nsample="5" interp="INTERP"/>
      <jointvel joint="j" interval=".005" nsample="2" interp="INTERP"/>
      <accelerometer site="imu" delay="LAG" interval=".003 -.001" nsample="4" interp="INTERP"/>
      <gyro site="imu" nsample="2"/></sensor></mujoco>)",
      // Under RK4, mj_step would delay the last stage's acceleration.
      {{"INTEGRATOR", integrator},
       {"INTERP", interp},
       {"LAG", integrator == "RK4" ? "0" : ".0062"}}));
  scene.d()->qvel[0] = 1;
  scene.d()->ctrl[0] = scene.d()->ctrl[1] = 0.3;
  scene.Step(2);
  return scene;
}

// Every reading of stock steps. `inputs` changes the start, and then has the
// controls.
std::vector<double> StockReadings(const Scene& start,
                                  std::span<const double> inputs) {
  const Scene scene = start.Copy();
  mjData* d = scene.d();
  d->qpos[0] += inputs[0];
  d->qvel[0] += inputs[1];
  std::vector<double> readings;
  for (int point = 0; point <= kDelaySteps; ++point) {
    if (point < kDelaySteps) std::copy_n(&inputs[2 + 2 * point], 2, d->ctrl);
    scene.Step();
    readings.insert(readings.end(), d->sensordata, d->sensordata + 8);
  }
  return readings;
}

class DelayTest
    : public ::testing::TestWithParam<std::tuple<const char*, const char*>> {};

TEST_P(DelayTest, TheMotionAndItsDerivativesAreThoseOfStockSteps) {
  const Scene scene = std::apply(LaggingArm, GetParam());
  std::vector<double> inputs(2 + 2 * kDelaySteps);
  for (std::size_t i = 2; i < inputs.size(); ++i)
    inputs[i] = 0.6 + 0.5 * std::sin(1.3 * i);
  const std::vector<double> stock = StockReadings(scene, inputs);
  std::vector<double> gradient(inputs.size());
  std::vector<double> by_start(2 * stock.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    for (const double step : {1e-5, -1e-5}) {
      std::vector<double> nudged = inputs;
      nudged[k] += step;
      const std::vector<double> readings = StockReadings(scene, nudged);
      for (std::size_t i = 0; i < readings.size(); ++i) {
        gradient[k] += std::cos(i) * readings[i] / (2 * step);
        if (k < 2) by_start[2 * i + k] += readings[i] / (2 * step);
      }
    }
  }

  const auto loss = [](const RolloutPoint& point, const PointGradient& by) {
    for (int i = 0; i < 8; ++i) by.sensordata[i] = std::cos(8 * point.step + i);
    return 0.0;
  };
  RolloutProblem problem = {.steps = kDelaySteps,
                            .controls = std::span(inputs).subspan(2),
                            .running_loss = loss,
                            .final_loss = loss,
                            .uses_sensors = true};
  Workspace workspace;
  std::vector<double> sensors(stock.size());
  RolloutResult plain = {.sensors = sensors};
  ASSERT_TRUE(Rollout(scene.m(), scene.d(), problem, plain, workspace).ok());
  EXPECT_LT(RelativeError(sensors, stock), 1e-12);

  // Kept steps, redone steps, and steps whose passive forces are differenced.
  for (const int way : {0, 1, 2}) {
    SCOPED_TRACE(way);
    if (way == 1) problem.memory_budget = 0;
    if (way == 2) mjcb_passive = [](const mjModel*, mjData*) {};
    std::vector<double> found(inputs.size());
    std::vector<double> jacobian(by_start.size());
    RolloutResult result = {.by_start = std::span(found).first(2),
                            .by_controls = std::span(found).subspan(2),
                            .sensors = sensors,
                            .jacobians = {.sensors_by_start = jacobian}};
    EXPECT_EQ(
        Rollout(scene.m(), scene.d(), problem, result, workspace).message(),
        "");
    mjcb_passive = nullptr;
    EXPECT_EQ(workspace.report().analytic(), way < 2);
    EXPECT_LT(RelativeError(sensors, stock), 1e-12);
    EXPECT_LT(RelativeError(found, gradient), 1e-7);
    EXPECT_LT(RelativeError(jacobian, by_start), 1e-7);
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, DelayTest,
    ::testing::Combine(::testing::Values("Euler", "implicitfast", "RK4"),
                       ::testing::Values("zoh", "linear", "cubic")));

TEST(DelayLimitsTest, ASensorsDelayBlocksOnlyItsOwnMatrices) {
  const Scene scene = LaggingArm("Euler", "zoh");
  Jacobians found(scene.m());
  Workspace workspace;
  const auto run = [&](const TransitionJacobians& wanted) {
    return Transition(scene.m(), scene.d(), {}, wanted, workspace).message();
  };
  EXPECT_THAT(run({found.A}), ::testing::HasSubstr("actuator"));
  std::fill_n(scene.m()->actuator_delay, 2, 0);
  EXPECT_THAT(run(found.spans()), ::testing::HasSubstr("sensor"));
  ASSERT_EQ(run({found.A, found.B}), "");
  const Jacobians expected = CentralDifferences(scene);
  EXPECT_LT(RelativeError(found.A, expected.A), 1e-7);
  EXPECT_LT(RelativeError(found.B, expected.B), 1e-7);
}

TEST(DelayLimitsTest, AHistoryFromTheFutureIsNamed) {
  const Scene scene = LaggingArm("Euler", "zoh");
  scene.d()->time = 0;
  Workspace workspace;
  RolloutResult result;
  EXPECT_THAT(
      Rollout(scene.m(), scene.d(), {.steps = 2}, result, workspace).message(),
      ::testing::HasSubstr("is not from before the start"));
}

// A driven ball that bounces in its eighth step.
Scene LaggingBall(const std::string& integrator, const std::string& delay,
                  const std::string& config = "") {
  Scene scene = Scene::FromXml(absl::StrReplaceAll(
      R"(<mujoco><option integrator="INTEGRATOR"/><extension><plugin plugin="mjgrad.impact">
    <instance name="i"><config key="restitution" value="0.8"/>CONFIG</instance></plugin></extension>
    <worldbody><plugin instance="i"/><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.115"><joint name="z" type="slide"/><geom size="0.1" mass="0.1"/></body></worldbody>
    <actuator><motor joint="z" DELAY/></actuator></mujoco>)",
      {{"INTEGRATOR", integrator}, {"DELAY", delay}, {"CONFIG", config}}));
  scene.d()->qvel[0] = -1;
  return scene;
}

// `inputs` changes the start, and then has the controls.
double FinalHeight(const Scene& start, std::span<const double> inputs,
                   const StepFunction& step = mj_step) {
  const Scene scene = start.Copy();
  scene.d()->qpos[0] += inputs[0];
  scene.d()->qvel[0] += inputs[1];
  for (const double control : inputs.subspan(2)) {
    scene.d()->ctrl[0] = control;
    step(scene.m(), scene.d());
  }
  EXPECT_GT(scene.d()->qvel[0], 0.3);
  return scene.d()->qpos[0];
}

std::vector<double> BallInputs() {
  std::vector<double> inputs(2 + 14);
  for (std::size_t i = 2; i < inputs.size(); ++i) inputs[i] = std::sin(1.3 * i);
  return inputs;
}

// The history is so short that each step pushes out the sample that it read.
TEST(DelayedImpactTest, ADelayOfWholeStepsOnlyShiftsTheControls) {
  const std::vector<double> inputs = BallInputs();
  std::vector<double> shifted = inputs;
  shifted.insert(shifted.begin() + 2, 2, 0);
  shifted.resize(inputs.size());
  for (const char* config : {"", "<config key='substeps' value='3'/>"}) {
    const double expected =
        FinalHeight(LaggingBall("Euler", "", config), shifted);
    const Scene late =
        LaggingBall("Euler", "delay='0.004' nsample='2'", config);
    EXPECT_NEAR(FinalHeight(late, inputs), expected, 1e-14);
    EXPECT_NEAR(FinalHeight(late, inputs, StepToiOrThrow), expected, 1e-14);
  }
}

TEST_P(DelayTest, AGradientThroughAnImpactIsThatOfThePluginsSteps) {
  const auto [integrator, interp] = GetParam();
  const Scene scene = LaggingBall(
      integrator,
      std::string("delay='0.0033' nsample='4' interp='") + interp + "'");
  const std::vector<double> inputs = BallInputs();
  std::vector<double> expected(inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    for (const double sign : {1, -1}) {
      const double step = sign * (k < 2 ? 1e-6 : 1e-3);
      std::vector<double> nudged = inputs;
      nudged[k] += step;
      expected[k] += FinalHeight(scene, nudged) / (2 * step);
    }
  }
  const RolloutProblem problem = {
      .steps = 14,
      .controls = std::span(inputs).subspan(2),
      .final_loss = [](const RolloutPoint& point, const PointGradient& by) {
        by.state[0] = 1;
        return point.qpos[0];
      }};
  // An actuator's callback has the split step differenced.
  for (const bool foreign : {false, true}) {
    if (foreign) scene.m()->actuator_biastype[0] = mjBIAS_USER;
    if (foreign)
      mjcb_act_bias = [](const mjModel*, const mjData*, int) { return 0.0; };
    std::vector<double> found(inputs.size());
    RolloutResult result = {.by_start = std::span(found).first(2),
                            .by_controls = std::span(found).subspan(2)};
    Workspace workspace;
    EXPECT_EQ(
        Rollout(scene.m(), scene.d(), problem, result, workspace).message(),
        "");
    mjcb_act_bias = nullptr;
    EXPECT_EQ(workspace.report().analytic(), !foreign);
    EXPECT_EQ(workspace.report().events().size(), 1);
    EXPECT_NEAR(result.loss, FinalHeight(scene, inputs), 1e-12);
    for (std::size_t k = 0; k < found.size(); ++k)
      EXPECT_NEAR(found[k], expected[k], 1e-5 * std::abs(expected[k]) + 1e-9);
  }
}

}  // namespace
}  // namespace mjgrad::testing
