// The parts of MuJoCo's position stage that geometry alone needs.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_PLACEMENT_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_PLACEMENT_H_

#include <mujoco/mujoco.h>

#include "absl/status/status.h"

namespace mjgrad {

// Poses and tendon lengths.
absl::Status PlaceBodies(const mjModel* m, mjData* d);

// Then the contacts that mj_collision finds, in its order.
absl::Status CollideGeoms(const mjModel* m, mjData* d);

// The same, for a caller that has a copy of `m` to spare. `view` must collide
// as `m` does, and is left as it was.
absl::Status CollideGeoms(const mjModel* m, mjModel& view, mjData* d);

// Fails if MuJoCo has had no room for a contact or a constraint.
absl::Status CheckArena(const mjData* d);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_PLACEMENT_H_
