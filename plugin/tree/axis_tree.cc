#include "plugin/tree/axis_tree.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/functional/function_ref.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

void AxisTree::AddGroup(int body, int first_dof,
                        std::span<const Spatiald> motions) {
  const int base = body_axis_[body];
  const int tip = size() + static_cast<int>(motions.size()) - 1;
  int dof = first_dof;
  for (const Spatiald& motion : motions) {
    const int parent = body_axis_[body];
    axes_.push_back({parent, base, tip, tip + 1, axes_[parent].depth + 1, body,
                     dof, motion});
    body_axis_[body] = size() - 1;
    dof += first_dof < 0 ? -1 : 1;
  }
}

void AxisTree::AddFrameAxes(const mjModel* m, const mjData* d, int body) {
  // The body's frame before its joints act.
  const int parent = m->body_parentid[body];
  const Mat3 parent_rotation = Mat3::Load(d->xmat + 9 * parent);
  Vec3d position = LoadVec3(d->xpos + 3 * body);
  Mat3 rotation = Mat3::Load(d->xmat + 9 * body);
  if (m->body_jntnum[body] > 0) {
    position = LoadVec3(d->xpos + 3 * parent) +
               parent_rotation * LoadVec3(m->body_pos + 3 * body);
    rotation = parent_rotation * QuaternionToMatrix(m->body_quat + 4 * body);
  }
  std::array<Spatiald, 3> turns;
  for (int k = 0; k < 3; ++k) {
    AddGroup(body, -1 - k, std::array{Spatiald{{}, parent_rotation.Column(k)}});
    turns[k] = {rotation.Column(k),
                Cross(rotation.Column(k), Origin(m, d, body) - position)};
  }
  AddGroup(body, -4, turns);
}

void AxisTree::Build(const mjModel* m, const mjData* d,
                     absl::FunctionRef<bool(int body)> frame_moves) {
  axes_.assign(1, {});
  body_axis_.assign(m->nbody, 0);
  for (int body = 1; body < m->nbody; ++body) {
    body_axis_[body] = body_axis_[m->body_parentid[body]];
    if (frame_moves(body)) AddFrameAxes(m, d, body);
    int dof = m->body_dofadr[body];
    const int end = dof + m->body_dofnum[body];
    while (dof < end) {
      const int joint = m->dof_jntid[dof];
      const bool ball =
          m->jnt_type[joint] == mjJNT_BALL ||
          (m->jnt_type[joint] == mjJNT_FREE && dof == m->jnt_dofadr[joint] + 3);
      const int count = ball ? 3 : 1;
      std::array<Spatiald, 3> motions;
      for (int k = 0; k < count; ++k) {
        motions[k] = LoadSpatial(d->cdof + 6 * (dof + k));
      }
      AddGroup(body, dof, std::span(motions).first(count));
      dof += count;
    }
  }
  // MuJoCo numbers bodies depth first, so each subtree is one run of axes.
  for (int i = size() - 1; i > 0; --i) {
    int& end = axes_[axes_[i].parent].end;
    end = std::max(end, axes_[i].end);
  }
}

int AxisTree::Common(int first_body, int second_body) const {
  int first = OfBody(first_body);
  int second = OfBody(second_body);
  while (first != second) {
    int& later = first > second ? first : second;
    later = axes_[later].parent;
  }
  return first;
}

void MotionSweep::Run(const AxisTree& tree, const double* qvel,
                      const double* qacc, const Vec3d& gravity) {
  velocity.resize(tree.size());
  acceleration.resize(tree.size());
  velocity[0] = {};
  acceleration[0] = {{}, -gravity};
  for (int i = 1; i < tree.size(); ++i) {
    const Axis& axis = tree[i];
    velocity[i] = velocity[axis.parent];
    acceleration[i] = acceleration[axis.parent];
    if (axis.dof < 0) continue;
    if (qacc != nullptr) acceleration[i] += qacc[axis.dof] * axis.motion;
    if (qvel == nullptr) continue;
    const Spatiald relative = qvel[axis.dof] * axis.motion;
    velocity[i] += relative;
    acceleration[i] += CrossMotion(velocity[axis.base], relative);
  }
}

}  // namespace mjgrad
