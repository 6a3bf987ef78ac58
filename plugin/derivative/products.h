// Products of a linearised step with vectors.

#ifndef MJGRAD_PLUGIN_DERIVATIVE_PRODUCTS_H_
#define MJGRAD_PLUGIN_DERIVATIVE_PRODUCTS_H_

#include "mjgrad/transition.h"
#include "plugin/derivative/linearizer.h"
#include "plugin/math/replay.h"

namespace mjgrad {

// result = [A B; C D] direction. Empty parts are zero, or not wanted.
void ApplyForward(const Linearization& step,
                  const StepInputs<const double>& direction,
                  const StepOutputs<double>& result, SlotValues& slots);

// result = [A B; C D]ᵀ weights. `slots` is left with the adjoints of all
// inputs.
void ApplyBackward(const Linearization& step,
                   const StepOutputs<const double>& weights,
                   const StepInputs<double>& result, SlotValues& slots);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_DERIVATIVE_PRODUCTS_H_
