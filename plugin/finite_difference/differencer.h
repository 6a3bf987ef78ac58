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
#include "plugin/math/replay.h"
#include "plugin/math/var.h"

namespace mjgrad {

struct DifferenceScheme {
  enum class Side { kForward, kCentered };

  double eps = 1e-6;
  Side side = Side::kCentered;

  // Difference forward wherever a column needs most of MuJoCo's pipeline, so as
  // to cost no more than mjd_inverseFD, which has no centred form.
  bool frugal = false;

  // If not empty, the tape will be applied to this tangent of its first inputs
  // and to nothing else.
  std::span<const double> direction;
};

inline DifferenceScheme SchemeOf(const StepOptions& options) {
  using enum DifferenceScheme::Side;
  return {options.eps, options.centered ? kCentered : kForward};
}

absl::Status CheckScheme(const DifferenceScheme& scheme);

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

  // Fills `result` from the work data, however it was nudged. The stages of
  // mj_forward up to `kept` have the same inputs as in the call before.
  using StagedFunction =
      absl::FunctionRef<absl::Status(mjtStage kept, std::span<double> result)>;

  // Like Trace, but along the scheme's direction alone if it has one.
  absl::Status TraceStaged(const mjModel* m, const mjData* nominal,
                           mjData* work, const TracedInputs& inputs,
                           const DifferenceScheme& scheme,
                           StagedFunction function, std::span<Var> outputs);

 private:
  // Evaluates the function `step` away from the nominal point.
  using Line =
      absl::FunctionRef<absl::Status(double step, std::span<double> result)>;

  absl::Status FindSlopes(const DifferenceScheme& scheme, int inward,
                          Line line);
  absl::Status TraceDirection(const mjModel* m, const mjData* nominal,
                              mjData* work, const TracedInputs& inputs,
                              const DifferenceScheme& scheme,
                              StagedFunction function, std::span<Var> outputs);
  void Begin(std::span<const Var> outputs);
  void AddColumn(const Var& input);
  void End(std::span<Var> outputs);

  std::vector<double> nominal_;
  bool has_nominal_ = false;
  std::vector<double> other_;
  std::vector<double> slopes_;
  int num_columns_ = 0;
  std::vector<Sum> recent_;  // By row: the columns not yet in totals_.
  std::vector<Sum> totals_;
  SlotValues tangents_;
};

// The last stage of mj_forward that this input does not reach.
mjtStage StageBefore(const TracedInputs& inputs, int index);

// Puts the state, inputs and qacc of `nominal` back in `work`.
void RestoreInputs(const mjModel* m, const mjData* nominal, mjData* work);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_FINITE_DIFFERENCE_DIFFERENCER_H_
