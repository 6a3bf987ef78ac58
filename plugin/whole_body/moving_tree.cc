#include "plugin/whole_body/moving_tree.h"

#include <mujoco/mujoco.h>

#include "plugin/math/spatial.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/frames.h"

namespace mjgrad {

void MovingTree::Update(const mjModel* model, const mjData* data,
                        const double* qacc) {
  m = model;
  d = data;
  tree.Build(m, d, [](int) { return false; });
  drift.Run(tree, d->qvel, nullptr, {});
  if (qacc != nullptr) accelerated.Run(tree, d->qvel, qacc, {});
}

void CompositeBodies::Sum(const MovingTree& moving, int top_body) {
  const AxisTree& tree = moving.tree;
  composites_.assign(tree.size(), {});
  const int end = SubtreeEnd(moving.m, top_body);
  for (int body = top_body; body < end; ++body) {
    const int axis = tree.OfBody(body);
    const auto inertia = SpatialInertia::Load(moving.d->cinert + 10 * body);
    composites_[axis].inertia += inertia;
    composites_[axis].coriolis +=
        CoriolisFactor::Of(inertia, moving.drift.velocity[axis]);
  }
  for (int axis = tree.size() - 1; axis > 0; --axis) {
    Composite& parent = composites_[tree[axis].parent];
    parent.inertia += composites_[axis].inertia;
    parent.coriolis += composites_[axis].coriolis;
  }
}

}  // namespace mjgrad
