// mj_step itself, and its differences: the last resort on a MuJoCo whose step
// is not the one that Simulator takes.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_STOCK_STEP_H_
#define MJGRAD_PLUGIN_LINEARIZATION_STOCK_STEP_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/linearization/linearization.h"
#include "plugin/linearization/stepper.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

// A view of `m` under which mj_step converges, and neither sleeps nor resets.
mjModel ConvergingView(const mjModel* m);

// Each method works on the data of `stepper`, which must be bound, and reports
// `reason`. It fails with that reason if the step would be a time-of-impact
// one.
class StockStep {
 public:
  // Only evaluates the dynamics if `end` is null. `sensordata` may be empty.
  absl::Status Take(const absl::Status& reason, const mjModel* m,
                    Stepper& stepper, State* end, std::span<double> sensordata);

  // As StepDifferences::TraceInputs.
  absl::Status Trace(const absl::Status& reason, const mjModel* m,
                     const mjData* d, Stepper& stepper,
                     const LinearizationRequest& request,
                     Linearization& result);

 private:
  absl::Status Begin(const absl::Status& reason, const mjModel* m,
                     Stepper& stepper, bool sensors);
  absl::Status Run(State* end, std::span<double> sensordata);

  mjModel view_{};
  const mjModel* m_ = nullptr;
  mjData* work_ = nullptr;
  Differencer differencer_;
  State nudged_end_;
  std::vector<double> values_;
  std::vector<Var> traced_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_STOCK_STEP_H_
