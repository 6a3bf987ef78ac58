// Puts the finite-difference derivative of any function of mjData on the tape.
// The reference derivative and every fallback go through here.

#ifndef MJGRAD_PLUGIN_FINITE_DIFFERENCE_DIFFERENCER_H_
#define MJGRAD_PLUGIN_FINITE_DIFFERENCE_DIFFERENCER_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"

namespace mjgrad {

struct DifferenceScheme {
  enum class Side { kForward, kCentered };

  double eps = 1e-6;
  Side side = Side::kCentered;
};

inline DifferenceScheme SchemeOf(const StepOptions& options) {
  using enum DifferenceScheme::Side;
  return {options.eps, options.centered ? kCentered : kForward};
}

class Differencer {
 public:
  // Fills `result` from the work data, whose input `index` has been moved by
  // `step`. The first call has index −1 and no nudge.
  using Function = absl::FunctionRef<absl::Status(int index, double step,
                                                  std::span<double> result)>;

  // Gives `outputs` their tangents by every active variable of `inputs`, which
  // describe `nominal`; their values stay. At the end of its range, a control
  // is nudged inward only.
  absl::Status Trace(const mjModel* m, const mjData* nominal, mjData* work,
                     const TracedInputs& inputs, const DifferenceScheme& scheme,
                     Function function, std::span<Var> outputs);

 private:
  std::vector<double> nominal_;
  std::vector<double> result_;
  std::vector<double> slopes_;
  std::vector<Sum> tangents_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_FINITE_DIFFERENCE_DIFFERENCER_H_
