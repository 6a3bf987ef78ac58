// MuJoCo's <contact> sensors. Which contacts match, and their order, are held
// fixed. Matches mj_computeSensor.

#ifndef MJGRAD_PLUGIN_SENSORS_CONTACT_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_CONTACT_SENSORS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

class ContactSensors {
 public:
  void Trace(Stage& stage, Dynamics& dynamics, int id, std::span<Var> out);

 private:
  struct Match {
    double rank;  // The lowest comes first.
    int contact;
    double sign;  // −1 if the sensor names the contact's sides the other way.
  };

  // By mjtConDataField. Scalars are in the first entry.
  using Slot = std::array<Vec3v, mjNCONDATA>;

  void FindMatches(Stage& stage, int id, int num_slots);
  Slot NetForce(Stage& stage, Dynamics& dynamics, int fields) const;

  std::vector<Match> matches_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_CONTACT_SENSORS_H_
