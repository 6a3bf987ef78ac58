#include "plugin/linearization/products.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/replay.h"

namespace mjgrad {

absl::Status ReplayStatus(const Linearization& step) {
  const std::string_view failure = step.tape.failure();
  return failure.empty() ? absl::OkStatus()
                         : absl::FailedPreconditionError(failure);
}

absl::Status ApplyForward(const Linearization& step,
                          const StepInputs<const double>& direction,
                          const StepOutputs<double>& result,
                          SlotValues& slots) {
  slots.Reset(step.tape);
  const std::span<double> inputs = slots.inputs(step.tape);
  std::ranges::copy(direction.state, inputs.begin());
  std::ranges::copy(direction.ctrl,
                    inputs.begin() + step.inputs.first(InputGroup::kCtrl));
  slots.Forward(step.tape, step.tape.num_inputs());
  for (std::size_t i = 0; i < result.next_state.size(); ++i)
    result.next_state[i] = slots.Tangent(step.outputs[i]);
  for (std::size_t i = 0; i < result.sensors.size(); ++i)
    result.sensors[i] = slots.Tangent(step.sensors[i]);
  return ReplayStatus(step);
}

absl::Status ApplyBackward(const Linearization& step,
                           const StepOutputs<const double>& weights,
                           const StepInputs<double>& result,
                           SlotValues& slots) {
  slots.Reset(step.tape);
  for (std::size_t i = 0; i < weights.next_state.size(); ++i)
    slots.AddWeight(weights.next_state[i], step.outputs[i]);
  for (std::size_t i = 0; i < weights.sensors.size(); ++i)
    slots.AddWeight(weights.sensors[i], step.sensors[i]);
  slots.Backward(step.tape);
  const std::span<const double> inputs = slots.inputs(step.tape);
  std::copy_n(inputs.begin(), result.state.size(), result.state.begin());
  std::copy_n(inputs.begin() + step.inputs.first(InputGroup::kCtrl),
              result.ctrl.size(), result.ctrl.begin());
  return ReplayStatus(step);
}

}  // namespace mjgrad
