// Products of a linearised step with vectors.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_PRODUCTS_H_
#define MJGRAD_PLUGIN_LINEARIZATION_PRODUCTS_H_

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/replay.h"

namespace mjgrad {

// A soft body's part of a replay is an iterative solve, which can fail. Check
// this after any replay of the step's tape other than the two below.
absl::Status ReplayStatus(const Linearization& step);

// result = [A B; C D] direction. Empty parts are zero, or not wanted.
absl::Status ApplyForward(const Linearization& step,
                          const StepInputs<const double>& direction,
                          const StepOutputs<double>& result, SlotValues& slots);

// result = [A B; C D]ᵀ weights. `slots` is left with the adjoints of all
// inputs.
absl::Status ApplyBackward(const Linearization& step,
                           const StepOutputs<const double>& weights,
                           const StepInputs<double>& result, SlotValues& slots);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_PRODUCTS_H_
