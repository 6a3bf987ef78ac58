// Forward kinematics of the bodies alone. mj_kinematics also places every geom,
// which the terms do not need, and would be most of the cost of a drift term.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_BODY_POSES_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_BODY_POSES_H_

#include <mujoco/mujoco.h>

namespace mjgrad {

// Fills xpos, xquat, xmat, xipos, ximat, xanchor and xaxis from qpos and the
// mocap poses, whatever the sleep state.
void FindBodyPoses(const mjModel* m, mjData* d);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_BODY_POSES_H_
