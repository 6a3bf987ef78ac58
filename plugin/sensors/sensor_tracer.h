// The derivative of sensordata. A sensor with no analytic form, or whose value
// differs from MuJoCo's, is differenced and reported.

#ifndef MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_
#define MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/sensors/contact_sensors.h"
#include "plugin/sensors/differenced_sensors.h"
#include "plugin/sensors/subtree_sums.h"
#include "plugin/sensors/supplied_sensors.h"
#include "plugin/sensors/user_sensors.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class SensorTracer {
 public:
  // Needs the stage begun and its sensors evaluated. `trace_dynamics` traces
  // `dynamics` unless that is done, and is called only if a sensor needs them.
  // The rows of a sensor that is neither wanted nor read stay constants.
  absl::Status Trace(
      Stage& stage, Dynamics& dynamics, std::span<Var> sensordata,
      const SensorOptions* options = nullptr,
      absl::FunctionRef<absl::Status()> trace_dynamics = absl::OkStatus);

 private:
  absl::Status PlanUserSensors(const Stage& stage, const SensorOptions* options,
                               const DifferenceScheme& scheme);
  bool NeedsDynamics(const mjModel* m) const;

  // Each fills `out` and returns true, or returns false if it cannot.
  bool TraceSensor(Stage& stage, Dynamics& dynamics, int id,
                   std::span<Var> out);
  bool TraceActuatorSensor(const Stage& stage, const Actuation& actuation,
                           int id, std::span<Var> out);
  bool TraceLimitSensor(Stage& stage, Dynamics& dynamics, int id,
                        std::span<Var> out);

  AccelerationField acceleration_;
  SubtreeSums subtrees_;
  ContactSensors contacts_;
  SparseRow row_;
  std::vector<char> needed_;  // By sensor: wanted, or read by a user sensor.
  std::vector<int> differenced_ids_;
  DifferencedSensors differenced_;
  std::vector<int> user_ids_;  // Those that are differenced.
  UserSensors user_;
  SuppliedSensors supplied_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_
