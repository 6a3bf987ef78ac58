#include "mjgrad/rollout.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/math/tape.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/soft/field.h"
#include "plugin/trajectory/forward_sensitivity.h"
#include "tests/soft/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::soft {
namespace {

using ::testing::HasSubstr;
using testing::Scene;

constexpr int kSteps = 8;

Scene Shipped(const std::string& name, int steps) {
  Scene scene =
      Scene::FromFile(testing::SourcePath("models/soft_" + name + ".xml"));
  if (scene.m()->nu > 0) scene.d()->ctrl[0] = 0.4;
  StepConverged(scene, steps);
  return scene;
}

// weights · (qpos, qvel), in a model whose joints are slides and hinges.
Loss Linear(const std::vector<double>& weights) {
  return [weights](const RolloutPoint& point, const PointGradient& gradient) {
    std::ranges::copy(weights, gradient.state.begin());
    return Inner(point.qpos, weights) +
           Inner(point.qvel, std::span(weights).subspan(point.qpos.size()));
  };
}

// Compares the gradient with central differences of the loss, along one random
// direction each of the start, the applied forces and the controls.
void ExpectExactGradients(const Scene& scene, RolloutProblem problem = {}) {
  const mjModel* m = scene.m();
  const int nv = static_cast<int>(m->nv);
  std::vector<double> controls = Noise(kSteps * m->nu, 0.02, 1);
  for (std::size_t i = 0; i < controls.size(); ++i) {
    controls[i] += i % m->nu == 0 ? 0.4 : 0.1;
  }
  problem.steps = kSteps;
  problem.controls = controls;
  problem.running_loss = Linear(Noise(2 * nv, 1, 2));
  problem.final_loss = Linear(Noise(2 * nv, 1, 3));
  std::vector<double> by_start(TangentSize(m));
  std::vector<double> by_controls(controls.size());
  std::vector<double> by_forces(6 * m->nbody);
  RolloutResult result = {.by_start = by_start,
                          .by_controls = by_controls,
                          .by_xfrc_applied = by_forces};
  Workspace workspace;
  const Status status = Rollout(m, scene.d(), problem, result, workspace);
  ASSERT_TRUE(status.ok()) << status.message();
  ASSERT_TRUE(workspace.report().analytic()) << workspace.report().ToString();

  const std::vector<double> shift = Noise(by_start.size(), 1e-7, 4);
  const std::vector<double> change = Noise(controls.size(), 1e-5, 5);
  const std::vector<double> push = Noise(by_forces.size(), 1e-6, 6);
  problem.policy.backward = nullptr;
  const auto loss = [&](double of_shift, double of_change, double of_push = 0) {
    const Scene moved = scene.Copy();
    Accumulate(of_push, push, std::span(moved.d()->xfrc_applied, push.size()));
    mju_addToScl(moved.d()->qpos, shift.data(), of_shift, nv);
    mju_addToScl(moved.d()->qvel, &shift[nv], of_shift, nv);
    Accumulate(of_shift, std::span(shift).subspan(2 * nv),
               std::span(moved.d()->act, m->na));
    std::vector<double> changed = controls;
    Accumulate(of_change, change, changed);
    problem.controls = changed;
    RolloutResult value;
    EXPECT_TRUE(Rollout(m, moved.d(), problem, value, workspace).ok());
    return value.loss;
  };
  EXPECT_NEAR((loss(1, 0) - loss(-1, 0)) / 2 / Inner(by_start, shift), 1, 1e-6);
  EXPECT_NEAR((loss(0, 0, 1) - loss(0, 0, -1)) / 2 / Inner(by_forces, push), 1,
              1e-6);
  if (m->nu == 0) return;
  EXPECT_NEAR((loss(0, 1) - loss(0, -1)) / 2 / Inner(by_controls, change), 1,
              1e-6);
}

TEST(SoftRollout, MatchesDifferencesWithMusclesAndAppliedForces) {
  const Scene scene = Shipped("limb", 3);
  scene.d()->qfrc_applied[0] = 0.3;
  scene.d()->xfrc_applied[6 * scene.m()->dof_bodyid[30] + 1] = -0.2;
  ExpectExactGradients(scene);
}

TEST(SoftRollout, MatchesDifferencesThroughALanding) {
  const Scene scene = Shipped("ball", 53);
  ASSERT_TRUE(BodyOf(scene).solver().touches().empty());
  ExpectExactGradients(scene);
  StepConverged(scene, kSteps);
  EXPECT_FALSE(BodyOf(scene).solver().touches().empty());
}

TEST(SoftRollout, MatchesDifferencesOnAnArmThatPressesATable) {
  const Scene scene = Shipped("finger", 60);
  ASSERT_FALSE(BodyOf(scene).solver().touches().empty());
  ExpectExactGradients(scene);
}

TEST(SoftRollout, MatchesDifferencesThroughAPolicyAndCheckpoints) {
  RolloutProblem problem = {.memory_budget = 0};
  problem.policy = {
      .control = [](const RolloutPoint& point,
                    std::span<double> ctrl) { ctrl[1] += 2 * point.qpos[0]; },
      .backward =
          [](const RolloutPoint&, std::span<const double> by_ctrl,
             std::span<double> by_state) { by_state[0] += 2 * by_ctrl[1]; }};
  ExpectExactGradients(Shipped("limb", 3), problem);
}

// A rollout holds applied forces fixed, so theirs is a derivative of one step.
TEST(SoftRollout, OneStepMatchesDifferencesByAppliedForces) {
  Block block;
  block.inside += kPinnedEnd;
  const Scene scene = block.Load();
  StepConverged(scene, 3);
  const mjModel* m = scene.m();
  const std::vector<double> weights = Noise(2 * m->nv, 1, 1);
  const RolloutProblem problem = {.steps = 1, .final_loss = Linear(weights)};
  std::vector<double> by_qfrc(weights.size() * m->nv);
  std::vector<double> by_xfrc(weights.size() * 6 * m->nbody);
  Workspace workspace;
  ASSERT_TRUE(Transition(m, scene.d(), {},
                         {.next_state_by = {.qfrc_applied = by_qfrc,
                                            .xfrc_applied = by_xfrc}},
                         workspace)
                  .ok());
  ASSERT_TRUE(workspace.report().analytic());
  const auto expect_exact = [&](double* mjData::* forces,
                                const std::vector<double>& jacobian) {
    const std::vector<double> push =
        Noise(jacobian.size() / weights.size(), 1e-3, 2);
    const auto loss = [&](double sign) {
      const Scene pushed = scene.Copy();
      Accumulate(sign, push, std::span(pushed.d()->*forces, push.size()));
      RolloutResult value;
      EXPECT_TRUE(Rollout(m, pushed.d(), problem, value, workspace).ok());
      return value.loss;
    };
    double slope = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      slope += weights[i] * Inner(Row(jacobian, i, push.size()), push);
    }
    EXPECT_NEAR((loss(1) - loss(-1)) / 2 / slope, 1, 1e-6);
  };
  expect_exact(&mjData::qfrc_applied, by_qfrc);
  expect_exact(&mjData::xfrc_applied, by_xfrc);
}

Status Gradient(const Scene& scene, double scale, std::vector<double>& result) {
  const std::vector<double> weights = Noise(2 * scene.m()->nv, 1, 1);
  const Loss loss = [&](const RolloutPoint&, const PointGradient& gradient) {
    Accumulate(scale, weights, gradient.state);
    return 0.0;
  };
  result.resize(weights.size());
  RolloutResult gradients = {.by_start = result};
  Workspace workspace;
  return Rollout(scene.m(), scene.d(), {.steps = 2, .final_loss = loss},
                 gradients, workspace);
}

TEST(SoftRollout, GradientsScaleEvenWhereTheirSquaresDoNotFit) {
  const Scene scene = Block().Load();
  std::vector<double> plain;
  ASSERT_TRUE(Gradient(scene, 1, plain).ok());
  for (const double scale : {1e-200, 1e200}) {
    std::vector<double> scaled;
    ASSERT_TRUE(Gradient(scene, scale, scaled).ok());
    for (double& entry : scaled) entry /= scale;
    Accumulate(-1, plain, scaled);
    EXPECT_LT(Length(scaled), 1e-9 * Length(plain)) << scale;
  }
}

TEST(SoftRollout, ReportsABackwardSolveThatFails) {
  std::vector<double> gradient;
  EXPECT_THAT(Gradient(Block().Load(), 1e308, gradient).message(),
              HasSubstr("at step 1: the derivative's solve failed"));
}

TEST(SoftRollout, ReportsAStepThatDoesNotConverge) {
  Block block;
  block.inside += kPinnedEnd;
  block.config["iterations"] = "1";
  std::vector<double> gradient;
  EXPECT_THAT(Gradient(block.Load(), 1, gradient).message(),
              ::testing::ContainsRegex("at step 0: .*raise iterations"));
}

class FailingBlock : public LinearBlock {
 public:
  void Apply(std::span<const double> /*inputs*/,
             std::span<double> outputs) override {
    std::ranges::fill(outputs, NAN);
  }
  void ApplyTranspose(std::span<const double> /*outputs*/,
                      std::span<double> inputs) override {
    std::ranges::fill(inputs, NAN);
  }
  std::string_view failure() const override { return "no solution"; }
};

TEST(SoftRollout, EveryReplayReportsABlockThatFails) {
  const Scene scene = Scene::FromXml(
      "<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody>"
      "</mujoco>");
  LinearizedPoint step;
  step.tape.Reset(2);
  step.tape.NextBlock<FailingBlock>();
  const int slot = step.tape.PushBlock(std::array{Term{1, 1}}, 2);
  step.outputs = {{0, {1, slot}}, {0, {1, slot + 1}}};
  SlotValues slots;
  EXPECT_EQ(ApplyForward(step, {}, {}, slots).message(), "no solution");
  EXPECT_EQ(ApplyBackward(step, {}, {}, slots).message(), "no solution");
  std::array<double, 8> by_start{};
  ForwardSensitivity sensitivity;
  sensitivity.Reset(scene.m(), nullptr, {.states_by_start = by_start});
  EXPECT_EQ(sensitivity.Pass(0, step).message(), "no solution");
}

}  // namespace
}  // namespace mjgrad::soft
