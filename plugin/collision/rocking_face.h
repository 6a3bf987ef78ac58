// A face that lies flat on another, but on too few of MuJoCo's points to stand.
//
// On a plane, MuJoCo keeps a mesh's lowest vertex and at most two neighbours.
// Without MultiCCD it keeps one point of a convex pair. The points jump to the
// low side at each change of tilt, and only that switching holds the face flat.

#ifndef MJGRAD_PLUGIN_COLLISION_ROCKING_FACE_H_
#define MJGRAD_PLUGIN_COLLISION_ROCKING_FACE_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "plugin/math/vec3.h"

namespace mjgrad {

struct RockingFace {
  // Each geom's face, in that geom's frame. Both point as the contact's normal.
  std::array<Vec3d, 2> normal;
  // In (kg m²)⁻¹: MuJoCo's estimate of how the two bodies yield to a torque.
  double inverse_weight;
};

// For the first of a pair's contacts, if the pair rocks. `d` must hold its
// constraint forces.
std::optional<RockingFace> FindRockingFace(const mjModel* m, const mjData* d,
                                           int index);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_ROCKING_FACE_H_
