#include "plugin/whole_body/body_poses.h"

#include <mujoco/mujoco.h>

#include <cmath>

#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

// A rotation, as a unit quaternion.
struct Turn {
  static Turn Load(const double* from) { return {from[0], LoadVec3(from + 1)}; }

  // Like MuJoCo, this reads a quaternion of zero length as no rotation.
  Turn Normalized() const {
    const double squared = w * w + Dot(v, v);
    if (std::abs(squared - 1) < 1e-14) return *this;
    const double norm = std::sqrt(squared);
    return norm < mjMINVAL ? Turn() : Turn{w / norm, v / norm};
  }

  Turn operator*(const Turn& b) const {
    return {w * b.w - Dot(v, b.v), w * b.v + b.w * v + Cross(v, b.v)};
  }

  Vec3d operator*(const Vec3d& a) const {
    const Vec3d twice = 2 * Cross(v, a);
    return a + w * twice + Cross(v, twice);
  }

  // R = (2 w² − 1) 1 + 2 v vᵀ + 2 w [v]×, row-major.
  void StoreMatrix(double* to) const {
    const Vec3d twice = 2 * v;
    const Vec3d skew = w * twice;
    const double diagonal = 2 * w * w - 1;
    Store(v[0] * twice + Vec3d(diagonal, -skew[2], skew[1]), to);
    Store(v[1] * twice + Vec3d(skew[2], diagonal, -skew[0]), to + 3);
    Store(v[2] * twice + Vec3d(-skew[1], skew[0], diagonal), to + 6);
  }

  double w = 1;
  Vec3d v;
};

struct BodyPose {
  Vec3d position;
  Turn turn;
};

// A body's frame before its joints act.
BodyPose MountedPose(const mjModel* m, const mjData* d, int body) {
  if (body == 0) return {};
  BodyPose local = {LoadVec3(m->body_pos + 3 * body),
                    Turn::Load(m->body_quat + 4 * body)};
  if (const int mocap = m->body_mocapid[body]; mocap >= 0) {
    local = {LoadVec3(d->mocap_pos + 3 * mocap),
             Turn::Load(d->mocap_quat + 4 * mocap).Normalized()};
  }
  const int parent = m->body_parentid[body];
  const Turn parent_turn = Turn::Load(d->xquat + 4 * parent);
  return {LoadVec3(d->xpos + 3 * parent) + parent_turn * local.position,
          parent_turn * local.turn};
}

// Moves `pose` by a joint, and records the joint's anchor and axis.
void ApplyJoint(const mjModel* m, mjData* d, int joint, BodyPose& pose) {
  const double* qpos = d->qpos + m->jnt_qposadr[joint];
  const Vec3d axis = LoadVec3(m->jnt_axis + 3 * joint);
  if (m->jnt_type[joint] == mjJNT_FREE) {
    pose = {LoadVec3(qpos), Turn::Load(qpos + 3).Normalized()};
    Store(pose.position, d->xanchor + 3 * joint);
    Store(axis, d->xaxis + 3 * joint);
    return;
  }
  const Vec3d pivot = LoadVec3(m->jnt_pos + 3 * joint);
  const bool offset = Dot(pivot, pivot) != 0;
  const Vec3d anchor =
      offset ? pose.position + pose.turn * pivot : pose.position;
  const Vec3d world_axis = pose.turn * axis;
  Store(anchor, d->xanchor + 3 * joint);
  Store(world_axis, d->xaxis + 3 * joint);
  const double travel = *qpos - m->qpos0[m->jnt_qposadr[joint]];
  if (m->jnt_type[joint] == mjJNT_SLIDE) {
    pose.position += travel * world_axis;
    return;
  }
  pose.turn = pose.turn *
              (m->jnt_type[joint] == mjJNT_BALL
                   ? Turn::Load(qpos).Normalized()
                   : Turn{std::cos(travel / 2), std::sin(travel / 2) * axis});
  if (offset) pose.position = anchor - pose.turn * pivot;
}

}  // namespace

void FindBodyPoses(const mjModel* m, mjData* d) {
  for (int body = 0; body < m->nbody; ++body) {
    BodyPose pose = MountedPose(m, d, body);
    for (int k = 0; k < m->body_jntnum[body]; ++k) {
      ApplyJoint(m, d, m->body_jntadr[body] + k, pose);
    }
    pose.turn = pose.turn.Normalized();
    Store(pose.position, d->xpos + 3 * body);
    d->xquat[4 * body] = pose.turn.w;
    Store(pose.turn.v, d->xquat + 4 * body + 1);
    pose.turn.StoreMatrix(d->xmat + 9 * body);

    // MuJoCo ignores an inertial offset that its compiler found negligible.
    const int same = m->body_sameframe[body];
    if (same != mjSAMEFRAME_BODY) {
      pose.position += pose.turn * LoadVec3(m->body_ipos + 3 * body);
    }
    if (same == mjSAMEFRAME_NONE) {
      pose.turn = pose.turn * Turn::Load(m->body_iquat + 4 * body);
    }
    Store(pose.position, d->xipos + 3 * body);
    pose.turn.StoreMatrix(d->ximat + 9 * body);
  }
}

}  // namespace mjgrad
