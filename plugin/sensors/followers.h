// Numbers in a copy of mjData that follow a nudge of one input along their
// analytic tangents, so that MuJoCo need not compute them again.

#ifndef MJGRAD_PLUGIN_SENSORS_FOLLOWERS_H_
#define MJGRAD_PLUGIN_SENSORS_FOLLOWERS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/math/replay.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/sensors/subtree_sums.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

// Where the tangents of mjData's results come from.
struct TracedResults {
  Stage& stage;
  Dynamics& dynamics;  // Traced, unless only kMotionSensors are followed.
  AccelerationField& acceleration;
  SubtreeSums& subtrees;
  std::span<const Var> sensordata;
};

class Followers {
 public:
  // Traces `fields`, other than kKinematics and kOther, and finds their slopes
  // by each input. `copy` has the layout of the stage's data. False if a field
  // has no analytic form here, or a value that is not MuJoCo's.
  [[nodiscard]] bool Trace(const TracedResults& results, Fields::Set fields,
                           mjData* copy);

  bool AnyMovesWith(int input) const { return moves_[input] != 0; }

  // Sets each to its value plus `step` times its slope. Input −1 is no nudge.
  void Move(int input, double step);

 private:
  void Add(const Var& traced, const double* nominal, double* copy);
  void Add(const Spatialv& traced, double* mjData::* array, int body);
  void Add(std::span<const Var> traced, double* mjData::* array);
  void AddSensors(const TracedResults& results, Fields::Set fields);
  void AddActuators(const Actuation& actuation);
  void AddJointForces(const TracedResults& results, Fields::Set field);
  void AddContacts(Stage& stage);
  void AddBodies(const TracedResults& results, Fields::Set fields);
  void FindSlopes(const Stage& stage);

  const mjData* nominal_ = nullptr;
  mjData* copy_ = nullptr;
  double force_scale_ = 0;
  bool exact_ = true;

  std::vector<Var> traced_;
  std::vector<double> values_;  // MuJoCo's.
  std::vector<double*> targets_;
  std::vector<double> slopes_;  // A row for each, and a column for each input.
  std::vector<double> moves_;   // By input, the sum of its column's sizes.
  int columns_ = 0;
  bool moved_ = false;
  std::vector<Var> at_rest_;
  JacobianReplay replay_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_FOLLOWERS_H_
