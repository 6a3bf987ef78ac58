// mj_kinematics for a nudge of one dof, at a fraction of its cost: the dof's
// subtree moves rigidly, to first order.

#ifndef MJGRAD_PLUGIN_SENSORS_POSE_NUDGE_H_
#define MJGRAD_PLUGIN_SENSORS_POSE_NUDGE_H_

#include <mujoco/mujoco.h>

#include "plugin/converged_step/traced_inputs.h"

namespace mjgrad {

// Whether the input with this index is in a group; false for −1.
inline bool IsInGroup(const TracedInputs& inputs, int input, InputGroup group) {
  return input >= inputs.first(group) &&
         input < inputs.first(group) + inputs.size(group);
}

inline bool MovesPoses(const TracedInputs& inputs, int input) {
  return IsInGroup(inputs, input, InputGroup::kPosition) ||
         IsInGroup(inputs, input, InputGroup::kMocap);
}

// Copies the poses of bodies, joints, geoms and sites.
void CopyPoses(const mjModel* m, const mjData* from, mjData* to);

// Moves them by `step` along `dof`. `nominal` needs mj_comPos.
void NudgePoses(const mjModel* m, const mjData* nominal, int dof, double step,
                mjData* d);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_POSE_NUDGE_H_
