#include "plugin/sensors/pose_nudge.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {
namespace {

// A small rigid motion: a twist about `origin`, in the world frame.
struct SmallMotion {
  void Shift(double* point) const {
    const Vec3d before = LoadVec3(point);
    Store(before + AddCross(twist.linear, twist.angular, before - origin),
          point);
  }

  void Turn(double* direction) const {
    Store(AddCross(LoadVec3(direction), twist.angular, LoadVec3(direction)),
          direction);
  }

  void Move(double* position, double* matrix) const {
    Shift(position);
    for (int j = 0; j < 3; ++j) {
      const Vec3d change =
          Cross(twist.angular, {matrix[j], matrix[3 + j], matrix[6 + j]});
      for (int i = 0; i < 3; ++i) matrix[3 * i + j] += change[i];
    }
  }

  void TurnQuaternion(double* quaternion) const {
    const Vec3d half = 0.5 * twist.angular;
    const std::array<double, 4> turn = {1, half[0], half[1], half[2]};
    mju_mulQuat(quaternion, turn.data(), quaternion);
  }

  Spatiald twist;
  Vec3d origin;
};

}  // namespace

void CopyPoses(const mjModel* m, const mjData* from, mjData* to) {
  const auto copy = [&](double* mjData::* array, mjtSize size) {
    std::copy_n(from->*array, size, to->*array);
  };
  copy(&mjData::xpos, 3 * m->nbody);
  copy(&mjData::xquat, 4 * m->nbody);
  copy(&mjData::xmat, 9 * m->nbody);
  copy(&mjData::xipos, 3 * m->nbody);
  copy(&mjData::ximat, 9 * m->nbody);
  copy(&mjData::xanchor, 3 * m->njnt);
  copy(&mjData::xaxis, 3 * m->njnt);
  copy(&mjData::geom_xpos, 3 * m->ngeom);
  copy(&mjData::geom_xmat, 9 * m->ngeom);
  copy(&mjData::site_xpos, 3 * m->nsite);
  copy(&mjData::site_xmat, 9 * m->nsite);
}

void NudgePoses(const mjModel* m, const mjData* nominal, int dof, double step,
                mjData* d) {
  const int first = m->dof_bodyid[dof];
  const SmallMotion motion = {step * LoadSpatial(nominal->cdof + 6 * dof),
                              Origin(m, nominal, first)};
  // MuJoCo numbers bodies depth first.
  int end = first + 1;
  while (end < m->nbody && m->body_parentid[end] >= first) ++end;
  const auto is_carried = [&](int body) { return first <= body && body < end; };

  for (int body = first; body < end; ++body) {
    motion.Move(d->xpos + 3 * body, d->xmat + 9 * body);
    motion.Move(d->xipos + 3 * body, d->ximat + 9 * body);
    motion.TurnQuaternion(d->xquat + 4 * body);
  }
  for (int geom = 0; geom < m->ngeom; ++geom) {
    if (is_carried(m->geom_bodyid[geom]))
      motion.Move(d->geom_xpos + 3 * geom, d->geom_xmat + 9 * geom);
  }
  for (int site = 0; site < m->nsite; ++site) {
    if (is_carried(m->site_bodyid[site]))
      motion.Move(d->site_xpos + 3 * site, d->site_xmat + 9 * site);
  }
  // A joint is placed before it acts, but a free joint's anchor is its body.
  int joint = m->dof_jntid[dof];
  if (m->jnt_type[joint] == mjJNT_FREE) motion.Shift(d->xanchor + 3 * joint);
  for (++joint; joint < m->njnt && is_carried(m->jnt_bodyid[joint]); ++joint) {
    motion.Shift(d->xanchor + 3 * joint);
    motion.Turn(d->xaxis + 3 * joint);
  }
}

}  // namespace mjgrad
