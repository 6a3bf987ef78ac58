// Differences of whole steps: the reference derivative, and the last fallback.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_STEP_DIFFERENCES_H_
#define MJGRAD_PLUGIN_LINEARIZATION_STEP_DIFFERENCES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/linearization/linearization.h"
#include "plugin/linearization/nearby_solver.h"
#include "plugin/linearization/stepper.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class StepDifferences {
 public:
  // Fills `result`, whose inputs and sizes are set, with the values and their
  // tangents by the data's inputs. `stepper` must be bound to `d`.
  absl::Status TraceInputs(Stepper& stepper, const mjData* d,
                           const LinearizationRequest& request,
                           Linearization& result);

  // Adds the tangents by the model's parameters to a result that has none.
  // Unless `all`, only those that are always differenced.
  absl::Status AddParameters(const mjModel* m, const mjData* d,
                             const LinearizationRequest& request, bool all,
                             Linearization& result);

 private:
  void Begin(const LinearizationRequest& request, const Linearization& result);
  bool advances() const;

  // Each fills `values` with the result's outputs, then its sensors.
  absl::Status Evaluate(Stepper& stepper, State& end, std::span<double> values);
  absl::Status EvaluateNearby(Simulator& simulator, mjtStage kept,
                              std::span<double> values);
  absl::Status EvaluateModel(const mjModel* m, const mjData* d,
                             std::vector<double>& values);

  void ReadRates(const Simulator& simulator, std::span<double> values) const;

  const LinearizationRequest* request_ = nullptr;
  const Linearization* result_ = nullptr;
  Differencer differencer_;
  NearbySolver nearby_;
  Stepper nudged_model_stepper_;
  ReportWriter unread_;  // Only the nominal step's report is the caller's.
  State nudged_end_;
  std::vector<double> warm_start_;
  std::vector<double> values_;
  std::vector<double> other_values_;
  std::vector<Var> traced_;
  std::vector<Sum> sums_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_STEP_DIFFERENCES_H_
