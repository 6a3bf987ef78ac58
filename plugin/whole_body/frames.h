// Checks and locates the frames that a caller names.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_FRAMES_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_FRAMES_H_

#include <mujoco/mujoco.h>

#include <span>

#include "absl/status/status.h"
#include "mjgrad/whole_body.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// Where a frame is, in the world.
struct Placement {
  int body = 0;  // The body whose turning its axes share.
  Vec3d position;
  Mat3 rotation;
};

// Needs mj_kinematics and mj_comPos.
Placement Locate(const mjModel* m, const mjData* d, const Frame& frame);

// Fails, naming the frame, for an id out of range, a point that is not finite,
// or the centre of mass of a subtree without mass.
absl::Status CheckFrames(const mjModel* m, std::span<const Frame> frames);

// Fails unless `body` is a body whose subtree has a centre of mass.
absl::Status CheckSubtree(const mjModel* m, int body);

// A subtree is the run of bodies from its top to just before this one.
int SubtreeEnd(const mjModel* m, int body);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_FRAMES_H_
