// Linearises mj_inverse onto a tape, or differences it and reports that.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_INVERSE_LINEARIZER_H_
#define MJGRAD_PLUGIN_LINEARIZATION_INVERSE_LINEARIZER_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/linearization/linearization.h"
#include "plugin/math/var.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/sensors/sensor_tracer.h"
#include "plugin/traced_step/discrete_acceleration.h"
#include "plugin/traced_step/inertia_matrix.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {

struct InverseRequest {
  bool by_position = true;  // The tangents that are needed.
  bool by_velocity = true;
  bool by_acceleration = true;
  bool subtract_actuation = false;
  bool inertia = false;
  bool sensors = false;
  double eps = 1e-6;
};

class InverseLinearizer {
 public:
  // The outputs are qfrc_inverse, then M's stored entries if `inertia`.
  absl::Status Linearize(const mjModel* m, const mjData* d,
                         const InverseRequest& request, ReportWriter& reporter,
                         Linearization& result);

 private:
  void Restart(const mjData* d, Linearization& result);
  absl::Status Trace(Linearization& result);
  absl::Status Evaluate(mjtStage kept, std::span<double> values);
  absl::Status Difference(const mjData* d, Linearization& result);

  InverseRequest request_;
  Simulator simulator_;
  StepTracer tracer_;
  DiscreteAcceleration discrete_;
  InertiaMatrix inertia_;
  SensorTracer sensor_tracer_;
  Differencer differencer_;
  std::vector<Var> traced_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_INVERSE_LINEARIZER_H_
