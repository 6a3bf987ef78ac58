// Linearises one step, or the dynamics alone, onto a tape: analytically where
// it can, and by differences, with a report, where it cannot.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_
#define MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/linearization/linearization.h"  // IWYU pragma: export
#include "plugin/linearization/step_differences.h"
#include "plugin/linearization/stepper.h"
#include "plugin/linearization/stock_step.h"
#include "plugin/linearization/version_audit.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/sensors/sensor_tracer.h"
#include "plugin/smoothing/smoother.h"
#include "plugin/traced_step/step_tracer.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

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

  // Says that the caller advances mjData::history between steps, so that delays
  // need not be refused.
  void CarryHistory() { carries_history_ = true; }

  // Makes this the subject of a VersionAudit: it audits nothing itself, and
  // takes MuJoCo's own step even in a model with the impact plugin.
  void ServeAudit() { under_audit_ = carries_history_ = true; }

  // Of the last Step: the net impulse on each body, in 3 nbody entries.
  void SumImpulses(std::span<double> by_body) const {
    stepper_.SumImpulses(by_body);
  }

  // For the step after the last one taken or linearised.
  std::span<const double> warm_start() const {
    const Simulator& simulator = stepper_.simulator();
    return std::span(simulator.d()->qacc_warmstart, simulator.m()->nv);
  }

 private:
  absl::Status Distrust(const mjModel* m, const mjData* d,
                        ReportWriter& reporter);
  absl::Status CheckDelays(const mjModel* m, bool sensors) const;
  absl::Status ChooseSmoothing(const mjModel* m);
  void ResetResult(const mjData* d, Linearization& result) const;

  // Unimplemented, with the reason, if there is no analytic form. The model is
  // constant unless `model_inputs` is given.
  absl::Status Trace(const mjData* d, const ModelInputs* model_inputs,
                     Linearization& result);
  absl::Status TraceStep(const mjData* d, const ModelInputs* model_inputs,
                         Linearization& result);

  LinearizationRequest request_;
  bool carries_history_ = false;
  bool under_audit_ = false;
  VersionAudit audit_;
  StockStep stock_;
  Stepper stepper_;
  StepTracer tracer_;
  Smoother smoother_;
  SensorTracer sensor_tracer_;
  StepDifferences differences_;
  std::vector<double> first_warm_start_;
  State other_end_;
  std::vector<Var> other_outputs_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_LINEARIZER_H_
