#include "mjgrad/rollout.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

// A hopper that lands on soft ground, and bats a ball that bounces rigidly.
Scene Hopper() {
  Scene scene =
      Scene::FromXml(R"(<mujoco><worldbody><geom type="plane" size="5 5 1"/>
    <body pos="0 0 0.5"><freejoint/><geom type="capsule" size="0.06 0.1"/><site name="imu"/>
      <body pos="0 0 -0.15"><joint name="knee" axis="0 1 0" stiffness="30" damping="1"/>
        <geom type="capsule" size="0.04" fromto="0 0 0 0.05 0.01 -0.25"/></body></body>
    <body pos="0.03 0.01 0.85"><freejoint/><geom name="ball" size="0.08" mass="0.3"/></body></worldbody>
    <actuator><motor name="knee" joint="knee" gear="3"/><general site="imu" gear="1 0 2 0 0 0" dyntype="filter" dynprm="0.05"/></actuator>
    <sensor><velocimeter site="imu"/><actuatorfrc actuator="knee"/></sensor>
    <custom><tuple name="mjgrad.restitution"><element objtype="geom" objname="ball" prm="0.7"/></tuple></custom></mujoco>)");
  scene.d()->qvel[9] = -1.5;
  scene.d()->qvel[3] = 0.4;
  return scene;
}

class RolloutTest : public ::testing::Test {
 protected:
  static constexpr int kSteps = 110;

  RolloutTest() {
    for (std::size_t i = 0; i < controls.size(); ++i)
      controls[i] = std::sin(0.1 * i);
    problem = {.steps = kSteps,
               .controls = controls,
               .uses_sensors = true,
               .options = {.time_of_impact = true}};
    problem.running_loss = [](const RolloutPoint& point,
                              const PointGradient& by) {
      by.sensordata[0] = 0.02 * point.sensordata[0];
      by.ctrl[0] = 0.002 * point.ctrl[0];
      return 0.01 * point.sensordata[0] * point.sensordata[0] +
             0.001 * point.ctrl[0] * point.ctrl[0];
    };
    problem.final_loss = [this](const RolloutPoint& point,
                                const PointGradient& by) {
      std::vector<double> by_qpos(m->nq);
      by_qpos[5] = by_qpos[8] = 1;
      EXPECT_TRUE(AddQposGradient(m, point.qpos, by_qpos, by.state).ok());
      by.sensordata[3] = 1;
      by.ctrl[1] = 1;
      return point.qpos[5] + point.qpos[8] + point.sensordata[3] +
             point.ctrl[1];
    };
  }

  double LossFrom(const mjData* start) {
    RolloutResult result;
    EXPECT_TRUE(Rollout(m, start, problem, result, workspace).ok());
    return result.loss;
  }

  // The gradient by the start, then by the controls.
  std::vector<double> Gradient() {
    std::vector<double> gradient(nx + controls.size());
    RolloutResult result = {.by_start = std::span(gradient).first(nx),
                            .by_controls = std::span(gradient).subspan(nx)};
    const Status status = Rollout(m, scene.d(), problem, result, workspace);
    EXPECT_TRUE(status.ok()) << status.message();
    return gradient;
  }

  void ExpectGradientMatchesDifferences() {
    const std::vector<double> gradient = Gradient();
    const Report report = workspace.report();
    EXPECT_TRUE(report.analytic());
    for (const Event::Kind kind :
         {Event::Kind::kImpact, Event::Kind::kClosing}) {
      EXPECT_EQ(std::ranges::count(report.events(), kind, &Event::kind) > 0,
                problem.options.time_of_impact);
    }
    constexpr double kEps = 1e-7;
    std::vector<double> ours;
    std::vector<double> expected;
    for (std::size_t i = 0; i < gradient.size(); i += i < nx ? 1 : 73) {
      double difference = 0;
      for (const double step : {kEps, -kEps}) {
        const Scene start = scene.Copy();
        std::vector<double> direction(gradient.size());
        direction[i] = step;
        mj_integratePos(m, start.d()->qpos, direction.data(), 1);
        mju_addTo(start.d()->qvel, &direction[m->nv], m->nv);
        start.d()->act[0] += direction[2 * m->nv];
        std::vector<double> nudged = controls;
        mju_addTo(nudged.data(), &direction[nx], nudged.size());
        problem.controls = nudged;
        difference += LossFrom(start.d()) / (2 * step);
      }
      ours.push_back(gradient[i]);
      expected.push_back(difference);
    }
    problem.controls = controls;
    EXPECT_LT(RelativeError(ours, expected), 1e-5);
  }

  Scene scene = Hopper();
  mjModel* m = scene.m();
  std::size_t nx = 2 * m->nv + m->na;
  std::vector<double> controls = std::vector<double>(kSteps * m->nu);
  RolloutProblem problem;
  Workspace workspace;
};

TEST_F(RolloutTest, TheGradientMatchesDifferencesThroughContactsAndImpacts) {
  ExpectGradientMatchesDifferences();
  problem.options.time_of_impact = false;
  ExpectGradientMatchesDifferences();
}

TEST_F(RolloutTest, TheGradientByAppliedForcesMatchesDifferences) {
  scene.d()->xfrc_applied[6 * 3] = 0.2;
  std::vector<double> by_joints(m->nv);
  std::vector<double> by_bodies(6 * m->nbody);
  RolloutResult result = {.by_qfrc_applied = by_joints,
                          .by_xfrc_applied = by_bodies};
  ASSERT_TRUE(Rollout(m, scene.d(), problem, result, workspace).ok());
  EXPECT_TRUE(workspace.report().analytic());
  EXPECT_FALSE(workspace.report().events().empty());
  for (const auto& [forces, gradient] :
       {std::pair(scene.d()->qfrc_applied, by_joints),
        std::pair(scene.d()->xfrc_applied, by_bodies)}) {
    std::vector<double> expected;
    for (double& force : std::span(forces, gradient.size())) {
      constexpr double kEps = 1e-7;
      const double nominal = std::exchange(force, force + kEps);
      const double above = LossFrom(scene.d());
      force = nominal - kEps;
      expected.push_back((above - LossFrom(scene.d())) / (2 * kEps));
      force = nominal;
    }
    EXPECT_GT(std::ranges::max(expected), 0.01);
    EXPECT_LT(RelativeError(gradient, expected), 1e-5);
  }
}

TEST_F(RolloutTest, ALossOnTheLastImpactSensorIsRefused) {
  const Scene sensed = Scene::FromXml(R"(<mujoco>
    <extension><plugin plugin="mjgrad.impact"><instance name="impacts"/></plugin></extension>
    <worldbody><plugin instance="impacts"/><body><joint name="hinge"/><geom size="1"/></body></worldbody>
    <sensor><jointpos joint="hinge"/><plugin name="hit" instance="impacts"/></sensor></mujoco>)");
  std::array<double, 2> by_start;
  RolloutResult result = {.by_start = by_start};
  int entry = 0;
  problem = {.steps = 2,
             .final_loss =
                 [&](const RolloutPoint& point, const PointGradient& by) {
                   by.sensordata[entry] = 1;
                   return point.sensordata[entry];
                 },
             .uses_sensors = true};
  ASSERT_TRUE(Rollout(sensed.m(), sensed.d(), problem, result, workspace).ok());
  EXPECT_THAT(workspace.report().ToString(),
              HasSubstr("shows no impact in a rollout"));
  entry = 1;
  EXPECT_THAT(
      Rollout(sensed.m(), sensed.d(), problem, result, workspace).message(),
      HasSubstr("'hit' gives the last impact, which has no gradient"));
}

TEST_F(RolloutTest, TheGradientGoesThroughAPolicy) {
  problem.policy.control = [](const RolloutPoint& point,
                              std::span<double> ctrl) {
    ctrl[0] -= std::tanh(point.qvel[6]);
  };
  std::vector<double> by_start(nx);
  RolloutResult result = {.by_start = by_start};
  EXPECT_THAT(Rollout(m, scene.d(), problem, result, workspace).message(),
              HasSubstr("policy.backward"));
  problem.policy.backward = [this](const RolloutPoint& point,
                                   std::span<const double> by_ctrl,
                                   std::span<double> by_state) {
    by_state[m->nv + 6] -= by_ctrl[0] / std::pow(std::cosh(point.qvel[6]), 2);
  };
  ExpectGradientMatchesDifferences();
}

TEST_F(RolloutTest, TheMotionIsThatOfStepping) {
  const mjtSize width = m->nq + m->nv + m->na;
  std::vector<double> states((kSteps + 1) * width);
  std::vector<double> sensors((kSteps + 1) * m->nsensordata);
  RolloutResult result = {.states = states, .sensors = sensors};
  ASSERT_TRUE(Rollout(m, scene.d(), problem, result, workspace).ok());
  EXPECT_EQ(scene.d()->time, 0);
  Converge(m);
  for (int step = 0; step < kSteps; ++step) {
    std::copy_n(&controls[step * m->nu], m->nu, scene.d()->ctrl);
    StepToiOrThrow(m, scene.d());
  }
  mj_forward(m, scene.d());
  EXPECT_LT(RelativeError(std::span(states).last(width).first(m->nq),
                          std::span(scene.d()->qpos, m->nq)),
            1e-10);
  EXPECT_LT(RelativeError(std::span(sensors).last(4),
                          std::span(scene.d()->sensordata, 4)),
            1e-10);
}

TEST_F(RolloutTest, CheckpointsChangeNothingAndLossesAreCalledOnce) {
  const std::vector<double> expected = Gradient();
  int calls = 0;
  problem.running_loss = [&calls, loss = problem.running_loss](
                             const RolloutPoint& point,
                             const PointGradient& by) {
    ++calls;
    return loss(point, by);
  };
  for (const std::size_t budget : {0, 30'000, 1'000'000}) {
    problem.memory_budget = budget;
    calls = 0;
    EXPECT_LT(RelativeError(Gradient(), expected), 1e-10) << budget;
    EXPECT_EQ(calls, kSteps);
  }
}

TEST_F(RolloutTest, ADivergedStepIsAnErrorThatNamesIt) {
  controls[40 * m->nu] = 9e9;
  std::vector<double> by_start(nx);
  RolloutResult result = {.by_start = by_start};
  EXPECT_THAT(Rollout(m, scene.d(), problem, result, workspace).message(),
              HasSubstr("at step 40: the simulation diverged"));
  EXPECT_TRUE(std::isnan(result.loss));
  EXPECT_THAT(by_start, ::testing::Each(::testing::IsNan()));
}

TEST_F(RolloutTest, GrowthIsReportedAndOverflowIsAnError) {
  // A pendulum balanced upright stays there, while its gradient explodes.
  const Scene upright = Scene::FromXml(
      R"(<mujoco><option timestep="0.05"/><worldbody><body><joint axis="0 1 0"/>
                                          <geom size="0.01" pos="0 0 0.1"/></body></worldbody></mujoco>)");
  std::array<double, 2> by_start;
  RolloutResult result = {.by_start = by_start};
  problem = {
      .steps = 50,
      .final_loss = [](const RolloutPoint& point, const PointGradient& by) {
        by.state[0] = 1;
        return point.qpos[0];
      }};
  ASSERT_TRUE(
      Rollout(upright.m(), upright.d(), problem, result, workspace).ok());
  EXPECT_EQ(result.growth, by_start[0]);
  EXPECT_GT(result.growth, 1e8);
  EXPECT_THAT(workspace.report().ToString(), HasSubstr("grew by"));
  problem.steps = 2000;
  EXPECT_THAT(
      Rollout(upright.m(), upright.d(), problem, result, workspace).message(),
      HasSubstr("overflowed"));
}

TEST_F(RolloutTest, BatchesAreIdenticalAtAnyThreadCount) {
  constexpr int kCount = 5;
  std::vector<Scene> scenes;
  std::vector<const mjData*> starts;
  for (int i = 0; i < kCount; ++i) {
    starts.push_back(scenes.emplace_back(scene.Copy()).d());
    scenes.back().d()->qvel[0] = 0.1 * i;
  }
  const std::vector<RolloutProblem> problems(kCount, problem);
  const std::size_t width = (kSteps + 1) * (m->nq + m->nv + m->na);
  const auto run = [&](int threads) {
    std::vector<Workspace> workspaces(threads);
    std::vector<double> gradients(kCount * nx);
    std::vector<double> states(width);
    std::vector<RolloutResult> results(kCount);
    for (int i = 0; i < kCount; ++i)
      results[i].by_start = std::span(gradients).subspan(i * nx, nx);
    results[0].states = states;
    EXPECT_TRUE(RolloutBatch(m, starts, problems, results, workspaces).ok());
    std::vector<double> a(kSteps * nx * nx);
    EXPECT_TRUE(
        TransitionBatch(m, scene.d(),
                        std::span(states).first(width / (kSteps + 1) * kSteps),
                        controls, {true}, {.A = a}, workspaces)
            .ok());
    return std::pair(gradients, a);
  };
  const auto [gradients, a] = run(1);
  EXPECT_EQ(run(2), std::pair(gradients, a));
  EXPECT_EQ(run(7), std::pair(gradients, a));
  // The same request: one with more inputs records, and so rounds, differently.
  std::vector<double> alone(nx);
  RolloutResult single = {.by_start = alone};
  EXPECT_TRUE(Rollout(m, scene.d(), problem, single, workspace).ok());
  EXPECT_TRUE(std::equal(alone.begin(), alone.end(), gradients.begin()));
  EXPECT_LT(RelativeError(alone, std::span<const double>(Gradient()).first(nx)),
            1e-12);
  std::copy_n(controls.begin(), m->nu, scene.d()->ctrl);
  std::vector<double> first(nx * nx);
  EXPECT_TRUE(Transition(m, scene.d(), {true}, {.A = first}, workspace).ok());
  EXPECT_TRUE(std::equal(first.begin(), first.end(), a.begin()));

  scenes[3].d()->qpos[0] = scenes[4].d()->qpos[0] = std::nan("");
  std::vector<RolloutResult> results(kCount);
  std::vector<Workspace> workspaces(2);
  EXPECT_THAT(RolloutBatch(m, starts, problems, results, workspaces).message(),
              ::testing::StartsWith("rollout 3: qpos[0]"));
  EXPECT_TRUE(std::isfinite(results[2].loss));
}

}  // namespace
}  // namespace mjgrad::testing
