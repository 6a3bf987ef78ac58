// What a caller can tell mjgrad about its sensors, to get C and D sooner or
// exactly. Pass it as StepOptions::sensors. All of it is optional.

#ifndef MJGRAD_SENSORS_H_
#define MJGRAD_SENSORS_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <optional>
#include <span>

#include "mjgrad/transition.h"

namespace mjgrad {

// The results of mj_forward that mjcb_sensor reads, itself or through MuJoCo's
// functions. It may always read the state and the inputs.
struct SensorReads {
  bool sensors = false;  // Other sensors' sensordata.
  // xpos, xquat, xmat, xipos, ximat, xanchor, xaxis, those of geoms and sites,
  // subtree_com, cdof and cinert. This is enough for mj_jac.
  bool poses = false;
  // cvel, cdof_dot, subtree_linvel and subtree_angmom. It implies `poses`.
  bool velocities = false;
  bool tendons = false;  // ten_length and ten_velocity.
  // actuator_length, actuator_velocity, actuator_force, qfrc_actuator, act_dot.
  bool actuators = false;
  bool qacc = false;
  bool joint_forces = false;  // qfrc_bias, qfrc_passive and qfrc_constraint.
  // efc_force, and each contact's dist, pos and frame. This is enough for
  // mj_contactForce.
  bool contacts = false;
  bool body_forces = false;  // cacc, cfrc_int and cfrc_ext.
  bool anything = false;     // This costs about as much as mjd_transitionFD.
};

// The partial derivatives of one user sensor, with a row for each of its `dim`
// values. They start at zero, and mjgrad applies the chain rule and the cutoff.
struct SensorPartials {
  std::span<double> by_state;    // dim × nx
  std::span<double> by_ctrl;     // dim × nu
  std::span<double> by_sensors;  // dim × nsensordata; not by user sensors.
  ExternalJacobians by;          // Each is empty unless the call needs it.
};

struct SensorOptions {
  // The ids of the sensors to differentiate; empty means all. The others keep
  // their rows, which are zero, so leave this empty for CheckTransition.
  std::span<const int> wanted;

  // Without this, each call finds out by disturbing fields of a private mjData
  // and calling mjcb_sensor. With it, a field that is left out counts as
  // constant: test the claim with CheckTransition.
  std::optional<SensorReads> reads;

  // Called for each wanted user sensor, with `d` as after mj_forward. It fills
  // in the partials and returns true, or returns false to have that sensor
  // differenced. Differences of whole steps do not call it, so CheckTransition
  // tests it too.
  std::function<bool(const mjModel* m, const mjData* d, int sensor,
                     const SensorPartials& partials)>
      user_jacobian;
};

}  // namespace mjgrad

#endif  // MJGRAD_SENSORS_H_
