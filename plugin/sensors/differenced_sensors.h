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
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/sensors/followers.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

// True for a built-in sensor that needs nothing beyond mj_fwdKinematics.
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
  // Copies the sensors' rows, and passes the evaluation's status on.
  absl::Status Read(const absl::Status& evaluation, const mjData* d,
                    std::span<double> results) const;
  absl::Status DifferencePoses(const Stage& stage, LocalDifferences& local);
  absl::Status DifferenceDynamics(const TracedResults& traced,
                                  LocalDifferences& local);

  std::vector<int> rows_;
  std::vector<Var> outputs_;
  TracedInputs inputs_;  // Only those that move poses are active.
  Differencer differencer_;
  Followers solution_;                    // qacc and efc_force.
  std::optional<double*> followed_rows_;  // The efc_force that it moves.
  bool poses_moved_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_
