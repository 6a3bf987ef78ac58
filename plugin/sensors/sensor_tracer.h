// The derivative of sensordata. A sensor with no analytic form, or whose value
// differs from MuJoCo's, is differenced and reported.

#ifndef MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_
#define MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/var.h"
#include "plugin/sensors/contact_sensors.h"
#include "plugin/sensors/differenced_sensors.h"
#include "plugin/sensors/subtree_sums.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class SensorTracer {
 public:
  // Needs the stage's sensors evaluated and its dynamics traced.
  absl::Status Trace(Stage& stage, Dynamics& dynamics,
                     std::span<Var> sensordata);

 private:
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
  std::vector<int> differenced_ids_;
  DifferencedSensors differenced_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_SENSOR_TRACER_H_
