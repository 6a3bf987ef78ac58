#include "plugin/tree/axis_tree.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>

#include "absl/functional/function_ref.h"
#include "plugin/math/lanes.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

void AxisTree::AddGroup(int body, int first_dof, int count,
                        const double* motions) {
  const int base = body_axis_[body];
  const int first = size();
  const int tip = first + count - 1;
  const int depth = axes_[base].depth;
  for (int k = 0; k < count; ++k) {
    axes_.push_back({k == 0 ? base : first + k - 1, base, tip, tip + 1,
                     depth + k + 1, body,
                     first_dof < 0 ? first_dof - k : first_dof + k,
                     LoadSpatial(motions + 6 * k)});
  }
  body_axis_[body] = tip;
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
  std::array<double, 18> turns;
  for (int k = 0; k < 3; ++k) {
    std::array<double, 6> shift = {};
    Store(parent_rotation.Column(k), &shift[3]);
    AddGroup(body, -1 - k, 1, shift.data());
    Store(rotation.Column(k), &turns[6 * k]);
    Store(Cross(rotation.Column(k), Origin(m, d, body) - position),
          &turns[6 * k + 3]);
  }
  AddGroup(body, -4, 3, turns.data());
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
      AddGroup(body, dof, count, d->cdof + 6 * dof);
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
  moving_ = qvel != nullptr;
  motions_.resize(tree.size());
  motions_[0] = {{}, {{}, -gravity}};
  RunWide([&] {
    for (int i = 1; i < tree.size(); ++i) {
      const Axis& axis = tree[i];
      FrameMotion motion = motions_[axis.parent];
      if (axis.dof >= 0 && qacc != nullptr)
        motion.acceleration += qacc[axis.dof] * axis.motion;
      if (axis.dof >= 0 && qvel != nullptr) {
        const Spatiald relative = qvel[axis.dof] * axis.motion;
        motion.velocity += relative;
        motion.acceleration +=
            CrossMotion(motions_[axis.base].velocity, relative);
      }
      motions_[i] = motion;
    }
  });
}

}  // namespace mjgrad
