// The caller's choice of sensors to differentiate. `options` may be null.

#ifndef MJGRAD_PLUGIN_SENSORS_WANTED_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_WANTED_SENSORS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/math/var.h"

namespace mjgrad {

// Fails unless each id is a sensor's. The others need this.
absl::Status CheckWantedSensors(const mjModel* m, const SensorOptions* options);

// Gives `wanted` a flag for each sensor.
void MarkWantedSensors(const mjModel* m, const SensorOptions* options,
                       std::vector<char>& wanted);

// Makes the rows of the other sensors constants. `sensordata` may be empty.
void FreezeUnwantedSensors(const mjModel* m, const SensorOptions* options,
                           std::span<Var> sensordata);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_WANTED_SENSORS_H_
