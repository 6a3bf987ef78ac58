// Lets logged (qpos, qvel, act) be fitted as readings. They count as further
// sensors, which follow the model's own in their ids and their addresses.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_STATE_READINGS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_STATE_READINGS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "tools/identification/recording.h"

namespace mjgrad::tools {

// A channel without values for each number of the state. Those of one vector or
// quaternion share a sensor.
std::vector<Channel> StateChannels(const mjModel* m);

// `states` has a row for each step. This puts each after that step's `sensors`.
void AppendStates(const mjModel* m, std::span<const double> states,
                  std::vector<double>& sensors);

// The same for Jacobians. That of the states is in the tangent space.
void AppendStateSlopes(const mjModel* m, std::span<const double> states,
                       std::span<const double> of_states,
                       std::vector<double>& of_sensors);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_STATE_READINGS_H_
