// Linearises one step, or the dynamics alone, onto a tape: analytically where
// it can, and by differences, with a report, where it cannot.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_
#define MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/split_step.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/sensors/sensor_tracer.h"
#include "plugin/traced_step/step_tracer.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

struct LinearizationRequest {
  enum class Function {
    kStep,     // Outputs: the next state's tangent.
    kForward,  // qacc, then act_dot.
    kInverse,  // qfrc_inverse, then M's stored entries if `inertia`.
  };

  Function function = Function::kStep;
  bool time_of_impact = false;
  bool smooth = false;
  double reach = 0;  // m
  bool subtract_actuation = false;
  bool inertia = false;

  ActiveInputs active;
  const ModelInputs* model_inputs = nullptr;  // They follow the data's inputs.
  bool outputs = true;                        // If false, they may be left out.
  bool sensors = false;

  bool by_differences = false;
  DifferenceScheme scheme;
};

// A request for the step that `options` describe, with no input active yet.
inline LinearizationRequest RequestFor(const StepOptions& options) {
  return {.time_of_impact = options.time_of_impact,
          .smooth = options.smooth,
          .reach = options.reach,
          .outputs = false,
          .scheme = SchemeOf(options)};
}

struct Linearization {
  Tape tape;
  TracedInputs inputs;
  std::vector<Var> outputs;
  std::vector<Var> sensors;  // Empty unless requested.
  State end;                 // Of a step.
};

class Linearizer {
 public:
  // The state and inputs are those in `d`; mjcb_control is not called.
  absl::Status Linearize(const mjModel* m, const mjData* d,
                         const LinearizationRequest& request,
                         ReportWriter& reporter, Linearization& result);

  // The step that Linearize differentiates, without its derivative.
  // `sensordata` may be empty.
  absl::Status Step(const mjModel* m, const mjData* d, bool time_of_impact,
                    ReportWriter& reporter, State& end,
                    std::span<double> sensordata);

  // The sensors alone.
  absl::Status Sense(const mjModel* m, const mjData* d, ReportWriter& reporter,
                     std::span<double> sensordata);

  // For the step after the last one taken or linearised.
  std::span<const double> warm_start() const {
    return std::span(simulator_.d()->qacc_warmstart, simulator_.m()->nv);
  }

 private:
  absl::Status Begin(const mjModel* m, const mjData* d,
                     const LinearizationRequest& request,
                     ReportWriter& reporter);
  void ResetResult(const mjModel* m, const mjData* d,
                   Linearization& result) const;

  absl::Status Trace(const mjData* d, Linearization& result);
  absl::Status TraceStep(const mjData* d, Linearization& result);
  absl::Status TraceInverse(Linearization& result);

  absl::Status Difference(const mjData* d, Linearization& result);
  absl::Status EvaluateStep(State& end, std::span<double> sensordata);
  absl::Status EvaluateInverse(std::span<double> outputs);

  LinearizationRequest request_;
  ImpactSettings settings_;
  Simulator simulator_;
  StepTracer tracer_;
  SensorTracer sensor_tracer_;
  SplitStep split_;
  Differencer differencer_;
  ReportWriter nudged_reporter_;
  State nudged_end_;
  std::vector<Var> scratch_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_
