// SensorOptions and eps reach every step of rollouts and batches.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/linearized_batch.h"
#include "mjgrad/rollout.h"
#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/sensors/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr int kSteps = 4;

// The gyro then has rows 1 to 3.
constexpr char kSwayResidual[] = R"(<user dim="1" needstage="acc"/>)";

double Sway(const mjData* d) {
  return 3 + std::sin(d->qvel[6]) * d->ctrl[1] + d->ctrl[0] * d->sensordata[2];
}

bool SwayPartials(const mjModel* m, const mjData* d, int,
                  const SensorPartials& partials) {
  partials.by_state[m->nv + 6] = std::cos(d->qvel[6]) * d->ctrl[1];
  partials.by_ctrl[0] = d->sensordata[2];
  partials.by_ctrl[1] = std::sin(d->qvel[6]);
  partials.by_sensors[2] = d->ctrl[0];
  return true;
}

enum class Told { kNothing, kReads, kJacobian, kFloat32 };

// The loss is the sum of the residual over the steps. Only that row is wanted.
class SensorOptionsInMotions : public ::testing::TestWithParam<Told> {
 protected:
  SensorOptionsInMotions() {
    d_->qvel[6] = 2;
    d_->ctrl[0] = 0.5;
    d_->ctrl[1] = -0.7;
    for (int step = 0; step < kSteps; ++step)
      controls_.insert(controls_.end(), d_->ctrl, d_->ctrl + m_->nu);
    for (double& control : controls_) {
      constexpr double kStep = 1e-5;
      const double nominal = control;
      control = nominal + kStep;
      const double above = StockLoss();
      control = nominal - kStep;
      by_controls_.push_back((above - StockLoss()) / (2 * kStep));
      control = nominal;
    }
    if (GetParam() == Told::kReads) sensors_.reads = {.sensors = true};
    if (GetParam() == Told::kJacobian) sensors_.user_jacobian = SwayPartials;
    if (GetParam() == Told::kFloat32) options_.eps = 1e-2;
  }

  double StockLoss() const {
    const Scene copy = scene_.Copy();
    double loss = 0;
    for (int step = 0; step < kSteps; ++step) {
      std::copy_n(&controls_[step * m_->nu], m_->nu, copy.d()->ctrl);
      copy.Step();
      loss += copy.d()->sensordata[0];
    }
    return loss;
  }

  // After the oracle has been taken.
  void Begin() { rounds_ = GetParam() == Told::kFloat32; }

  void ExpectRight(std::span<const double> ours,
                   std::span<const double> oracle) const {
    EXPECT_GT(std::abs(oracle[1]), 0.01);
    EXPECT_LT(RelativeError(ours, oracle), rounds_ ? 1e-3 : 1e-6);
    EXPECT_EQ(workspaces_[0].report().analytic(),
              GetParam() == Told::kJacobian);
    // Only the probe for what the callback reads disturbs the masses.
    EXPECT_EQ(probed_,
              GetParam() == Told::kNothing || GetParam() == Told::kFloat32);
  }

  std::vector<double> Start() const {
    std::vector<double> state(m_->nq + m_->nv + m_->na);
    mj_getState(m_, d_, state.data(),
                mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    return state;
  }

  const Scene scene_ = SensorRig(kSwayResidual);
  mjModel* const m_ = scene_.m();
  mjData* const d_ = scene_.d();
  bool rounds_ = false;
  bool probed_ = false;
  ScopedSensorCallback callback_{[this](const mjModel* m, mjData* d, int) {
    d->sensordata[0] = rounds_ ? static_cast<float>(Sway(d)) : Sway(d);
    probed_ |= d->cinert[19] != m->body_mass[1];
  }};
  const std::array<int, 1> wanted_ = {0};
  SensorOptions sensors_ = {.wanted = wanted_};
  StepOptions options_ = {.sensors = &sensors_};
  std::vector<double> controls_;
  std::vector<double> by_controls_;
  std::array<Workspace, 1> workspaces_;
};

TEST_P(SensorOptionsInMotions, ServeARolloutKeptOrRedone) {
  Begin();
  for (const std::size_t budget : {std::size_t{1} << 27, std::size_t{0}}) {
    std::vector<double> ours(controls_.size());
    const RolloutProblem problem = {
        .steps = kSteps,
        .controls = controls_,
        .running_loss =
            [](const RolloutPoint& point, const PointGradient& by) {
              std::ranges::fill(by.sensordata,
                                1);  // Unwanted rows add nothing.
              return point.sensordata[0];
            },
        .uses_sensors = true,
        .options = options_,
        .memory_budget = budget};
    RolloutResult result = {.by_controls = ours};
    const std::array<const mjData*, 1> starts = {d_};
    ASSERT_TRUE(
        RolloutBatch(m_, starts, {&problem, 1}, {&result, 1}, workspaces_)
            .ok());
    ExpectRight(ours, by_controls_);
  }
}

TEST_P(SensorOptionsInMotions, ServeATransitionBatch) {
  const Jacobians oracle = CentralDifferences(scene_);
  Begin();
  Jacobians ours(m_);
  ASSERT_TRUE(TransitionBatch(m_, d_, Start(),
                              std::span(controls_).first(m_->nu), options_,
                              ours.spans(), workspaces_)
                  .ok());
  std::vector<double> expected(ours.D.size());
  std::copy_n(oracle.D.begin(), m_->nu, expected.begin());
  ExpectRight(ours.D, expected);
  EXPECT_LT(RowError(ours, oracle, 0, 1), rounds_ ? 1e-3 : 1e-6);
  EXPECT_TRUE(mju_isZero(&ours.C[ours.nx], ours.C.size() - ours.nx));
}

TEST_P(SensorOptionsInMotions, ServeALinearizedBatchKeptOrRedone) {
  Begin();
  for (const std::size_t budget : {std::size_t{1} << 27, std::size_t{0}}) {
    const BatchProblem problem = {
        .environments = 1,
        .actions = kSteps,
        .sensors = BatchProblem::Sensors::kBeforeAction,
        .options = options_,
        .memory_budget = budget};
    std::vector<double> inputs = Start();
    inputs.insert(inputs.end(), controls_.begin(), controls_.end());
    std::vector<double> outputs(LinearizedBatch::OutputSize(m_, problem));
    LinearizedBatch batch;
    ASSERT_TRUE(batch.Run(m_, d_, problem, inputs, outputs, workspaces_).ok());
    std::vector<double> weights(outputs.size());
    std::ranges::fill(std::span(weights).last(kSteps * m_->nsensordata), 1);
    ASSERT_TRUE(batch.Vjp(weights, inputs, workspaces_).ok());
    ExpectRight(std::span(inputs).last(controls_.size()), by_controls_);
  }
}

INSTANTIATE_TEST_SUITE_P(, SensorOptionsInMotions,
                         ::testing::Values(Told::kNothing, Told::kReads,
                                           Told::kJacobian, Told::kFloat32));

}  // namespace
}  // namespace mjgrad::testing
