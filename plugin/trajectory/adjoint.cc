#include "plugin/trajectory/adjoint.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/products.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/loss_sum.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {
namespace {

void AddTo(std::span<double> sum, std::span<const double> values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += values[i];
}

}  // namespace

void Adjoint::Reset(const Policy& policy, const TangentMap* tangents,
                    const RolloutResult& result) {
  policy_ = &policy;
  tangents_ = tangents;
  result_ = &result;
  largest_slope_ = 0;
  std::ranges::fill(result.by_qfrc_applied, 0);
  std::ranges::fill(result.by_xfrc_applied, 0);
}

ActiveInputs Adjoint::active_inputs() const {
  const ExternalJacobians& by_step = result_->by_external;
  return {.state = true,
          .ctrl = !result_->by_controls.empty() || policy_->backward,
          .joint_force = !result_->by_qfrc_applied.empty() ||
                         !by_step.qfrc_applied.empty(),
          .body_force = !result_->by_xfrc_applied.empty() ||
                        !by_step.xfrc_applied.empty(),
          .mocap = !by_step.mocap.empty()};
}

bool Adjoint::wanted() const {
  const ActiveInputs active = active_inputs();
  return !result_->by_start.empty() || !result_->by_parameters.empty() ||
         active.ctrl || active.joint_force || active.body_force || active.mocap;
}

std::span<double> Adjoint::By(const LinearizedPoint& step, InputGroup group) {
  return std::span(by_inputs_)
      .subspan(step.inputs.first(group), step.inputs.size(group));
}

absl::Status Adjoint::Replay(const Motion& motion, const LinearizedPoint& step,
                             const PointGradient& loss) {
  slots_.Reset(step.tape);
  // The next state's tangent comes first, then any impulses.
  const std::size_t nx = loss.state.size();
  for (std::size_t i = 0; i < step.outputs.size() && !motion.at_end(); ++i) {
    slots_.AddWeight(
        i < nx ? std::exchange(by_inputs_[i], 0) : loss.impulse[i - nx],
        step.outputs[i]);
  }
  const std::span<double> by_history = By(step, InputGroup::kHistory);
  for (const auto& [entry, value] : step.history)
    slots_.AddWeight(std::exchange(by_history[entry], 0), value);
  for (std::size_t i = 0; i < loss.sensordata.size(); ++i)
    slots_.AddWeight(loss.sensordata[i], step.sensors[i]);
  slots_.Backward(step.tape);
  AddTo(by_inputs_, slots_.inputs(step.tape));
  AddTo(std::span(by_inputs_).first(loss.state.size()), loss.state);
  AddTo(By(step, InputGroup::kCtrl), loss.ctrl);
  AddTo(result_->by_qfrc_applied,
        slots_.inputs(step.tape).subspan(
            step.inputs.first(InputGroup::kJointForce)));
  AddTo(result_->by_xfrc_applied,
        slots_.inputs(step.tape).subspan(
            step.inputs.first(InputGroup::kBodyForce)));
  return ReplayStatus(step);
}

void Adjoint::StoreStep(int point, const LinearizedPoint& step) {
  using enum InputGroup;
  const ExternalJacobians& external = result_->by_external;
  for (const auto& [group, rows] :
       {std::pair(kCtrl, result_->by_controls),
        std::pair(kJointForce, external.qfrc_applied),
        std::pair(kBodyForce, external.xfrc_applied),
        std::pair(kMocap, external.mocap)}) {
    const std::span<double> row = By(step, group);
    if (!rows.empty()) std::ranges::copy(row, &rows[point * row.size()]);
    std::ranges::fill(row, 0);
  }
}

void Adjoint::StoreStart(const LinearizedPoint& step) {
  std::copy_n(by_inputs_.begin(), result_->by_start.size(),
              result_->by_start.begin());
  if (result_->by_parameters.empty()) return;
  std::ranges::fill(result_->by_parameters, 0);
  for (const auto [input, coordinate, slope] : tangents_->slopes) {
    result_->by_parameters[coordinate] +=
        slope * by_inputs_[step.inputs.size() + input];
  }
}

absl::Status Adjoint::Pass(const Motion& motion, const LinearizedPoint& step,
                           const PointGradient& loss) {
  if (motion.at_end()) by_inputs_.assign(step.tape.num_inputs(), 0);
  MJGRAD_RETURN_IF_ERROR(Replay(motion, step, loss));
  const std::span<double> by_state =
      std::span(by_inputs_).first(TangentSize(motion.m()));
  // The last point shares its inputs with the step before, which stores both.
  if (!motion.at_end()) {
    if (policy_->backward) {
      MJGRAD_RETURN_IF_ERROR(CallbackProbe::RunUserCode([&] {
        policy_->backward(motion.View(), By(step, InputGroup::kCtrl), by_state);
      }));
    }
    StoreStep(motion.point(), step);
  }
  if (motion.point() == 0) StoreStart(step);
  largest_slope_ = std::max(largest_slope_, LargestEntry(by_state));
  if (std::isfinite(largest_slope_)) return absl::OkStatus();
  return absl::OutOfRangeError(
      "the gradient overflowed; differentiate a shorter motion");
}

}  // namespace mjgrad
