// Finds the bodies of a small model that may be in contact, in a fraction of
// the time that mj_collision takes to find that the others are not.
//
// Each geom lies within a box along the world's axes, and within a capsule. Two
// geoms are apart if either bound is. Nothing is kept between calls.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_NEAR_BODIES_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_NEAR_BODIES_H_

#include <mujoco/mujoco.h>

#include <bitset>
#include <optional>

namespace mjgrad {

// Every pair of bodies is tested. With more, MuJoCo's sorting is quicker.
inline constexpr int kMaxScreenedBodies = 64;

struct NearBodies {
  std::bitset<kMaxScreenedBodies> bodies;
  bool only_floor = true;  // They are near nothing but the world's planes.
};

// Every body that mj_collision gives a contact at the poses in `d`, explicit
// pairs aside, and perhaps some others. Nothing if the model is large, or has a
// flex, a height field, an SDF or a contact filter.
std::optional<NearBodies> FindNearBodies(const mjModel* m, const mjData* d);

// False if MuJoCo never collides these bodies' geoms, whatever their contype,
// except as explicit pairs.
bool BodiesMayCollide(const mjModel* m, int first, int second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_NEAR_BODIES_H_
