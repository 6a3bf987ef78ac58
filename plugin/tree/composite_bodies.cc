#include "plugin/tree/composite_bodies.h"

#include <mujoco/mujoco.h>

#include "plugin/math/lanes.h"
#include "plugin/math/spatial.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {

void CompositeBodies::Sum(const mjData* d, const AxisTree& tree,
                          const MotionSweep& motions, int first_body,
                          int end_body) {
  composites_.assign(tree.size(), {});
  RunWide([&] {
    // Bodies that are welded together move as one.
    for (int body = first_body; body < end_body; ++body) {
      composites_[tree.OfBody(body)].inertia +=
          SpatialInertia::Load(d->cinert + 10 * body);
    }
    for (int i = 1; i < tree.size(); ++i) {
      if (tree.OfBody(tree[i].body) != i) continue;  // No mass of its own.
      Composite& own = composites_[i];
      const auto& [velocity, acceleration] = motions[i];
      own.wrench = own.inertia * acceleration;
      if (!motions.moving()) continue;
      own.wrench += CrossForce(velocity, own.inertia * velocity);
      own.coriolis = CoriolisFactor::Of(own.inertia, velocity);
    }
    for (int i = tree.size() - 1; i > 0; --i) {
      Composite& parent = composites_[tree[i].parent];
      parent.inertia += composites_[i].inertia;
      parent.wrench += composites_[i].wrench;
      if (motions.moving()) parent.coriolis += composites_[i].coriolis;
    }
  });
}

}  // namespace mjgrad
