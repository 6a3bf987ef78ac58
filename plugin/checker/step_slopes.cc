#include "plugin/checker/step_slopes.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "plugin/checker/blocks.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"

namespace mjgrad {
namespace {

// Noise and truncation are sampled, not bounded, so they count this many times.
constexpr double kSampleMargin = 1 / 0.3;

double LargestSize(std::span<const double> values) {
  double largest = 0;
  for (const double x : values) largest = std::max(largest, std::abs(x));
  return largest;
}

// Richardson's extrapolation removes the error in step².
double Extrapolate(double at_step, double at_half) {
  return (4 * at_half - at_step) / 3;
}

}  // namespace

absl::Status StepSlopes::Reset(const mjModel* m, const mjData* d,
                               bool time_of_impact, bool sensors,
                               ReportWriter& reporter) {
  m_ = m;
  d_ = d;
  inputs_.Reset(m, d, {});
  sensors_.resize(sensors ? m->nsensordata : 0);
  MJGRAD_RETURN_IF_ERROR(RefuseDelays(m, sensors));
  MJGRAD_RETURN_IF_ERROR(stepper_.Bind(m, d, time_of_impact, reporter));
  stepper_.simulator().carried().Record();
  MJGRAD_RETURN_IF_ERROR(stepper_.Forward(sensors_));
  // An accelerometer in free fall reads zero, as the difference of two terms
  // of qacc's size.
  sensor_sizes_ = sensors_;
  const double acceleration =
      LargestSize(std::span(stepper_.simulator().d()->qacc, m->nv));
  for (int id = 0; sensors && id < m->nsensor; ++id) {
    if (m->sensor_needstage[id] != mjSTAGE_ACC) continue;
    double& size = sensor_sizes_[m->sensor_adr[id]];
    size = std::max(std::abs(size), acceleration);
  }
  MJGRAD_RETURN_IF_ERROR(stepper_.Advance(end_));
  stepper_.simulator().set_reporter(unread_);
  return absl::OkStatus();
}

std::pair<double, double> StepSlopes::Room(int input) const {
  const int control = input - inputs_.first(InputGroup::kCtrl);
  if (control < 0 || !m_->actuator_ctrllimited[control] ||
      Disabled(m_, mjDSBL_CLAMPCTRL)) {
    return {mjMAXVAL, mjMAXVAL};
  }
  const double* range = m_->actuator_ctrlrange + 2 * control;
  return {d_->ctrl[control] - range[0], range[1] - d_->ctrl[control]};
}

absl::Status StepSlopes::FinishSecant(double step,
                                      std::vector<double>& slopes) {
  slopes.resize(TangentSize(m_) + sensors_.size());
  const std::span<double> sensors = std::span(slopes).last(sensors_.size());
  unread_.Clear();
  stepper_.simulator().carried().Replay();
  MJGRAD_RETURN_IF_ERROR(stepper_.Forward(sensors));
  MJGRAD_RETURN_IF_ERROR(stepper_.Advance(nudged_end_));
  StateDifference(m_, end_, nudged_end_, slopes);
  for (std::size_t i = 0; i < sensors.size(); ++i) sensors[i] -= sensors_[i];
  for (double& slope : slopes) {
    slope /= step;
    if (std::isfinite(slope)) continue;
    return absl::OutOfRangeError(
        "a step's result is not finite; check the model and any callbacks");
  }
  return absl::OkStatus();
}

absl::Status StepSlopes::Secant(int input, double step,
                                std::vector<double>& slopes) {
  Simulator& simulator = stepper_.simulator();
  simulator.Restart(d_);
  inputs_.Nudge(m_, simulator.d(), input, step);
  return FinishSecant(step, slopes);
}

absl::Status StepSlopes::Along(std::span<const double> direction, double step,
                               std::vector<double>& slopes) {
  Simulator& simulator = stepper_.simulator();
  std::vector<double> behind;
  for (const double nudge : {step, -step}) {
    simulator.Restart(d_);
    mj_integratePos(m_, simulator.d()->qpos, direction.data(), nudge);
    MJGRAD_RETURN_IF_ERROR(FinishSecant(nudge, nudge > 0 ? slopes : behind));
  }
  for (std::size_t i = 0; i < slopes.size(); ++i)
    slopes[i] = (slopes[i] + behind[i]) / 2;
  return absl::OkStatus();
}

double StepSlopes::RoundOff(const RowBlock& block, double step) const {
  const std::span<const double> values =
      block.sensor ? std::span(sensor_sizes_)
                         .subspan(block.first - TangentSize(m_), block.size)
      : block.first == 0      ? std::span(end_.qpos)
      : block.first == m_->nv ? std::span(end_.qvel)
                              : std::span(end_.act);
  return 1.5 * std::numeric_limits<double>::epsilon() / std::abs(step) *
         std::max(block.sensor ? 0.0 : 1.0, LargestSize(values));
}

absl::Status StepSlopes::Estimate(int input, double step,
                                  std::span<const RowBlock> blocks,
                                  ColumnEstimate& result) {
  // A control near the end of its range is nudged inward only, and one beyond
  // it outward only.
  const auto [below, above] = Room(input);
  const double room = std::min(below, above);
  const bool one_sided = room < step;
  if (one_sided && (above < below) == (room >= 0)) step = -step;
  // A one-sided formula of the same order then stands in for the central one.
  const double weight = one_sided ? 2 : 0.5;

  std::array<std::vector<double>, 3> forward;  // At halving steps.
  std::array<std::vector<double>, 3> central;
  for (int k = 0; k < 3; ++k) {
    const double nudge = std::ldexp(step, -k);
    MJGRAD_RETURN_IF_ERROR(Secant(input, nudge, forward[k]));
    MJGRAD_RETURN_IF_ERROR(
        Secant(input, one_sided ? 2 * nudge : -nudge, central[k]));
    for (std::size_t i = 0; i < central[k].size(); ++i)
      central[k][i] = weight * forward[k][i] + (1 - weight) * central[k][i];
  }

  result.slopes.assign(central[0].size(), 0);
  result.uncertainty.clear();
  for (const RowBlock& block : blocks) {
    double uncertainty = kSampleMargin * RoundOff(block, step);
    for (int i = block.first; i < block.first + block.size; ++i) {
      result.slopes[i] = Extrapolate(central[0][i], central[1][i]);
      const double second_opinion = Extrapolate(central[1][i], central[2][i]);
      // Forward minus central halves with the step, except at a kink.
      const double kink =
          2 * (forward[1][i] - central[1][i]) - (forward[0][i] - central[0][i]);
      uncertainty = std::max(
          {uncertainty, std::abs(kink),
           kSampleMargin * std::abs(result.slopes[i] - second_opinion)});
    }
    result.uncertainty.push_back(uncertainty);
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
