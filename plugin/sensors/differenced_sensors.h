// Differences user sensors, and others with no analytic form, without a
// constraint solve for each column: qacc moves along its analytic tangent.
//
// Most callbacks read little of mjData. So each call first scrambles groups of
// fields and sees whether the results change, and each column then updates only
// the groups that do matter.

#ifndef MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

class DifferencedSensors {
 public:
  // Gives the sensors `ids` their tangents. The others must have theirs.
  absl::Status Trace(Stage& stage, Dynamics& dynamics, std::span<const int> ids,
                     std::span<Var> sensordata);

 private:
  // What the sensors read. Each includes those before it.
  enum class Reads {
    kInputs,      // The state, inputs, qacc, act_dot, actuator forces, sensors.
    kPoses,       // Of bodies, geoms and sites, and centres of mass.
    kVelocities,  // Of bodies.
    kKinematics,  // Cameras, tendon lengths and the velocities of subtrees.
    kAnything,
  };

  static void Update(const mjModel* m, mjData* d, Reads reads, bool poses);
  absl::Status Probe(const Stage& stage, Simulator& copy, Reads& reads);
  void FindTangents(const Stage& stage, const Dynamics& dynamics,
                    std::span<const Var> sensordata);
  absl::Status Evaluate(const Stage& stage, Simulator& copy, Reads reads,
                        int index, double step);
  void CallUser(const mjModel* m, mjData* d) const;
  void Read(const mjModel* m, const mjData* d, std::span<double> results) const;

  std::span<const int> ids_;
  std::vector<Var> followers_;    // qacc, act_dot, actuator forces, sensordata.
  std::vector<double> tangents_;  // Theirs, by each input.
  JacobianReplay replay_;
  std::vector<Var> outputs_;
  std::vector<double> results_;
  std::vector<double> scrambled_results_;
  bool poses_moved_ = false;
  bool velocities_moved_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_DIFFERENCED_SENSORS_H_
