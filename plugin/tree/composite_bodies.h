// The sweep from the leaves to the root: for each axis, sums over the bodies
// that it carries.

#ifndef MJGRAD_PLUGIN_TREE_COMPOSITE_BODIES_H_
#define MJGRAD_PLUGIN_TREE_COMPOSITE_BODIES_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {

class CompositeBodies {
 public:
  struct Composite {
    SpatialInertia inertia;
    CoriolisFactor coriolis;  // B, with B + Bᵀ = 2 İ.
    Spatiald wrench;          // Σ I A + V ×* I V.
  };

  // Counts only the bodies from `first_body` to `end_body` − 1. Needs cinert.
  void Sum(const mjData* d, const AxisTree& tree, const MotionSweep& motions,
           int first_body, int end_body);

  const Composite& operator[](int axis) const { return composites_[axis]; }

 private:
  std::vector<Composite> composites_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_COMPOSITE_BODIES_H_
