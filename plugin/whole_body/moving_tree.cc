#include "plugin/whole_body/moving_tree.h"

#include <mujoco/mujoco.h>

#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/frames.h"

namespace mjgrad {
namespace {

// Σ S x over `count` dofs.
Spatiald Combine(const mjData* d, const double* x, int first, int count) {
  Spatiald sum = x[first] * LoadSpatial(d->cdof + 6 * first);
  for (int dof = first + 1; dof < first + count; ++dof) {
    sum += x[dof] * LoadSpatial(d->cdof + 6 * dof);
  }
  return sum;
}

// Across each joint, A += S a + V × S v and V += S v. A free joint is a
// translation and then a ball.
void SweepBodies(const mjModel* m, const mjData* d, const double* qacc,
                 std::vector<BodyMotion>& motions) {
  motions.resize(m->nbody);
  motions[0] = {};
  for (int body = 1; body < m->nbody; ++body) {
    BodyMotion motion = motions[m->body_parentid[body]];
    const int end = m->body_dofadr[body] + m->body_dofnum[body];
    for (int dof = m->body_dofadr[body]; dof < end;) {
      const int type = m->jnt_type[m->dof_jntid[dof]];
      const int count = type == mjJNT_FREE || type == mjJNT_BALL ? 3 : 1;
      const Spatiald relative = Combine(d, d->qvel, dof, count);
      if (qacc != nullptr) motion.acceleration += Combine(d, qacc, dof, count);
      motion.acceleration += CrossMotion(motion.velocity, relative);
      motion.velocity += relative;
      dof += count;
    }
    motions[body] = motion;
  }
}

}  // namespace

void MovingTree::Update(const mjModel* model, const mjData* data,
                        const double* qacc) {
  m = model;
  d = data;
  SweepBodies(m, d, nullptr, coasting);
  if (qacc != nullptr) SweepBodies(m, d, qacc, accelerated);
}

void MovingTree::FindAxes() {
  tree.Build(m, d, [](int) { return false; });
  sweep.Run(tree, d->qvel, nullptr, {});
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
        CoriolisFactor::Of(inertia, moving.coasting[body].velocity);
  }
  for (int axis = tree.size() - 1; axis > 0; --axis) {
    Composite& parent = composites_[tree[axis].parent];
    parent.inertia += composites_[axis].inertia;
    parent.coriolis += composites_[axis].coriolis;
  }
}

}  // namespace mjgrad
