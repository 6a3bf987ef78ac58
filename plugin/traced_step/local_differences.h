// Differences one part of a stage, such as a callback's result, on a second
// copy of the data. The rest of the step stays analytic.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

class LocalDifferences {
 public:
  void set_scheme(const DifferenceScheme& scheme) { scheme_ = scheme; }
  const DifferenceScheme& scheme() const { return scheme_; }

  // Like Differencer::Function, on the copy.
  using Function = absl::FunctionRef<absl::Status(
      Simulator& copy, int index, double step, std::span<double> result)>;

  // Gives `outputs` their tangents; their values stay. Unimplemented if the
  // model has inputs, which this cannot move.
  absl::Status Trace(const Stage& stage, Function function,
                     std::span<Var> outputs);

  // A copy of the stage's inputs, for the caller's own experiments. It fails as
  // Trace does.
  absl::Status BindCopy(const Stage& stage);
  Simulator& copy() { return copy_; }

 private:
  DifferenceScheme scheme_;
  Simulator copy_;
  Differencer differencer_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_
