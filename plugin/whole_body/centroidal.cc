#include "plugin/whole_body/centroidal.h"

#include <mujoco/mujoco.h>

#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {
namespace {

// From the reference point of a body to the centre of mass of a subtree.
Vec3d ArmToCom(const MovingTree& moving, int body, int top_body) {
  return LoadVec3(moving.d->subtree_com + 3 * top_body) -
         Origin(moving.m, moving.d, body);
}

}  // namespace

AxisMomentum AxisMomentum::Of(const MovingTree& moving,
                              const CompositeBodies& composites, int axis) {
  const auto& [inertia, coriolis, wrench] = composites[axis];
  const Spatiald& motion = moving.tree[axis].motion;
  const Spatiald transposed = {coriolis.TransposeTimes(motion), {}};
  return {inertia * motion, inertia * moving.AxisRate(axis) +
                                0.5 * (coriolis * motion + transposed)};
}

void WriteCentroidalMatrices(const MovingTree& moving, int top_body,
                             CompositeBodies& composites,
                             std::span<double> matrix, std::span<double> rate) {
  moving.SumSubtree(top_body, composites);
  const Vec3d com_velocity = composites[0].coriolis.linear_momentum /
                             moving.m->body_subtreemass[top_body];
  for (int i = 1; i < moving.tree.size(); ++i) {
    const Axis& axis = moving.tree[i];
    const Vec3d arm = ArmToCom(moving, axis.body, top_body);
    const AxisMomentum unit = AxisMomentum::Of(moving, composites, i);
    Spatiald column_rate = ShiftForce(unit.rate, arm);
    column_rate.angular += Cross(unit.momentum.linear, com_velocity);
    StoreColumn(ShiftForce(unit.momentum, arm), axis.dof, moving.nv(), matrix);
    StoreColumn(column_rate, axis.dof, moving.nv(), rate);
  }
}

// The sum of the bodies' Newton-Euler wrenches at zero qacc. The moving centre
// adds nothing, as its velocity is parallel to the linear momentum.
Spatiald CentroidalDrift(const MovingTree& moving, int top_body) {
  Spatiald drift;
  const int end = SubtreeEnd(moving.m, top_body);
  for (int body = top_body; body < end; ++body) {
    const auto inertia = SpatialInertia::Load(moving.d->cinert + 10 * body);
    const auto& [velocity, acceleration] =
        moving.coasting[moving.tree.OfBody(body)];
    drift += ShiftForce(
        inertia * acceleration + CrossForce(velocity, inertia * velocity),
        ArmToCom(moving, body, top_body));
  }
  return drift;
}

}  // namespace mjgrad
