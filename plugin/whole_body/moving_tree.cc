#include "plugin/whole_body/moving_tree.h"

#include <mujoco/mujoco.h>

#include "plugin/tree/composite_bodies.h"
#include "plugin/whole_body/frames.h"

namespace mjgrad {

void MovingTree::Update(const mjModel* model, const mjData* data,
                        const double* qacc) {
  m = model;
  d = data;
  tree.Build(m, d, [](int) { return false; });
  coasting.Run(tree, d->qvel, nullptr, {});
  if (qacc != nullptr) accelerated.Run(tree, d->qvel, qacc, {});
}

void MovingTree::SumSubtree(int top_body, CompositeBodies& composites) const {
  composites.Sum(d, tree, coasting, top_body, SubtreeEnd(m, top_body));
}

}  // namespace mjgrad
