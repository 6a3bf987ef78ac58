// Differences sensors through MuJoCo's own forward pass: those with no analytic
// form, and user sensors that read a field with none.
//
// Only a nudge of a pose needs the collisions and the constraint solve again.
// Under the others the rows stay, and their forces move along their tangents.

#ifndef MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_

#include <mujoco/mujoco.h>

#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/var.h"
#include "plugin/sensors/followers.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

// True for a built-in sensor that depends on nothing but the poses.
bool ReadsOnlyPoses(const mjModel* m, int sensor);

class DifferencedSensors {
 public:
  // Gives the sensors `ids` their tangents. The dynamics must be traced, unless
  // they all read only poses.
  absl::Status Trace(const TracedResults& traced, std::span<const int> ids,
                     std::span<Var> sensordata);

 private:
  absl::Status Evaluate(const TracedResults& results, Simulator& copy,
                        int input, double step);

  std::vector<int> rows_;
  std::vector<Var> outputs_;
  std::vector<double> nominal_;
  Followers solution_;                    // qacc and efc_force.
  std::optional<double*> followed_rows_;  // The efc_force that it moves.
  bool poses_moved_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_
