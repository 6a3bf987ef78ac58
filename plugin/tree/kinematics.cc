#include "plugin/tree/kinematics.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

void Kinematics::Reset(const TracedModel& model, const mjData* d,
                       std::span<const Var> position,
                       std::span<const Var> mocap) {
  model_ = &model;
  d_ = d;
  position_ = position;
  mocap_ = mocap;
  tree_.Build(m(), d, [this](int body) {
    if (m()->body_mocapid[body] < 0 && !model_->has_inputs()) return false;
    for (int k = 0; k < 6; ++k) {
      if (FrameCoordinate(body, k).active()) return true;
    }
    return false;
  });
  coordinates_.resize(tree_.size());
  for (int i = 1; i < tree_.size(); ++i) {
    const Axis& axis = tree_[i];
    coordinates_[i] = axis.dof >= 0 ? position[axis.dof]
                                    : FrameCoordinate(axis.body, -1 - axis.dof);
  }
  // A hinge or a slide moves by qpos − qpos0.
  for (int i = 1; model.has_inputs() && i < tree_.size(); ++i) {
    if (tree_[i].dof < 0) continue;
    const int joint = m()->dof_jntid[tree_[i].dof];
    if (m()->jnt_type[joint] < mjJNT_SLIDE) continue;
    coordinates_[i] -=
        model.Tangent(ModelField::kJointReference, m()->jnt_qposadr[joint]);
  }
  displaced_ = std::ranges::any_of(coordinates_, &Var::active);
  displacements_.Reset(tree_.size());
  geom_poses_.Reset(m()->ngeom);
}

Var Kinematics::FrameCoordinate(int body, int index) const {
  const int mocap = m()->body_mocapid[body];
  if (mocap >= 0) return mocap_[6 * mocap + index];
  // A free joint overrides its body's frame.
  const int joint = m()->body_jntadr[body];
  if (joint >= 0 && m()->jnt_type[joint] == mjJNT_FREE) return 0;
  return model_->Tangent(
      index < 3 ? ModelField::kBodyPos : ModelField::kBodyRotation,
      3 * body + index % 3);
}

Var Kinematics::JointPosition(int joint) const {
  const Var* tangent = &position_[m()->jnt_dofadr[joint]];
  const double* qpos = d_->qpos + m()->jnt_qposadr[joint];
  if (m()->jnt_type[joint] != mjJNT_BALL) return *tangent + *qpos;
  // The w of q ⊗ (1, δ/2).
  return qpos[0] - 0.5 * (qpos[1] * tangent[0] + qpos[2] * tangent[1] +
                          qpos[3] * tangent[2]);
}

Rotation<Var> Kinematics::JointRotation(int joint) const {
  const int skip = m()->jnt_type[joint] == mjJNT_FREE ? 3 : 0;
  const Mat3 matrix =
      QuaternionToMatrix(d_->qpos + m()->jnt_qposadr[joint] + skip);
  const Var* local = &position_[m()->jnt_dofadr[joint] + skip];
  return {matrix, matrix * Vec3v(local[0], local[1], local[2])};
}

const Spatialv& Kinematics::Displacement(int axis) {
  return displacements_.Get(axis, [&](Spatialv& twist) {
    twist = {};
    if (axis == 0 || !displaced_) return;
    std::array<Sum, 6> sums;
    int from = axis;
    for (; from != 0 && !displacements_.Has(from); from = tree_[from].parent) {
      for (int k = 0; k < 6; ++k)
        sums[k].AddTangent(tree_[from].motion[k], coordinates_[from]);
    }
    const Spatialv& known = Displacement(from);
    for (int k = 0; k < 6; ++k) {
      sums[k].Add(known[k]);
      twist[k] = sums[k].Total();
    }
  });
}

Vec3v Kinematics::Point(int body, const Vec3d& point) {
  const int axis = tree_.OfBody(body);
  if (axis == 0) return point;
  const Spatialv& twist = Displacement(axis);
  return AddCross(twist.linear + point, twist.angular,
                  point - Origin(m(), d_, body));
}

Pose<Var> Kinematics::AttachedPose(int body, const double* position,
                                   const double* matrix) {
  return {Point(body, LoadVec3(position)),
          {Mat3::Load(matrix), Displacement(tree_.OfBody(body)).angular}};
}

// Adds the tangents of a frame's own position and rotation within its body.
void Kinematics::AddOffset(int body, const Vec3v& shift, const Vec3v& turn,
                           Pose<Var>& pose) const {
  pose.position += Mat3::Load(d_->xmat + 9 * body) * shift;
  pose.rotation.spin += pose.rotation.matrix * turn;
}

Pose<Var> Kinematics::BodyPose(int body) {
  return AttachedPose(body, d_->xpos + 3 * body, d_->xmat + 9 * body);
}

Pose<Var> Kinematics::InertialPose(int body) {
  Pose<Var> pose =
      AttachedPose(body, d_->xipos + 3 * body, d_->ximat + 9 * body);
  if (model_->has_inputs()) {
    AddOffset(body, model_->Tangent3(ModelField::kBodyCom, 3 * body),
              model_->Tangent3(ModelField::kBodyInertiaRotation, 3 * body),
              pose);
  }
  return pose;
}

Pose<Var> Kinematics::SitePose(int site) {
  const int body = m()->site_bodyid[site];
  Pose<Var> pose =
      AttachedPose(body, d_->site_xpos + 3 * site, d_->site_xmat + 9 * site);
  if (model_->has_inputs()) {
    AddOffset(body, model_->Tangent3(ModelField::kSitePos, 3 * site),
              model_->Tangent3(ModelField::kSiteRotation, 3 * site), pose);
  }
  return pose;
}

const Pose<Var>& Kinematics::GeomPose(int geom) {
  return geom_poses_.Get(geom, [&](Pose<Var>& pose) {
    const int body = m()->geom_bodyid[geom];
    pose =
        AttachedPose(body, d_->geom_xpos + 3 * geom, d_->geom_xmat + 9 * geom);
    if (model_->has_inputs()) {
      AddOffset(body, model_->Tangent3(ModelField::kGeomPos, 3 * geom),
                model_->Tangent3(ModelField::kGeomRotation, 3 * geom), pose);
    }
  });
}

void Kinematics::AddPower(int axis, const Spatialv& wrench, Sum& sum) {
  const Spatiald& motion = tree_[axis].motion;
  for (int k = 0; k < 3; ++k) {
    sum.AddScaled(motion.angular[k], wrench.angular[k]);
    sum.AddScaled(motion.linear[k], wrench.linear[k]);
  }
  if (!displaced_) return;
  // δS = Θ × S, and (Θ × S) · W = Θ · (S ×* W), with Θ = Σ Sⱼ δqⱼ.
  const Spatiald by_twist = CrossForce(motion, Value(wrench));
  const int tip = tree_[axis].tip;
  Tape& tape = Tape::Current();
  Term* const first = tape.Open(tree_[tip].depth);
  Term* out = first;
  for (int j = tip; j != 0; j = tree_[j].parent)
    out = Append(out, Partial(Dot(tree_[j].motion, by_twist), coordinates_[j]));
  if (out != first) sum.AddTangent(1, {0, {1, tape.Close(out)}});
}

void Kinematics::AddToRow(int body, const Vec3v& point, const Vec3v& force,
                          const Vec3v& torque, int stop, SparseRow& row) {
  if (tree_.OfBody(body) == stop) return;
  const Spatialv wrench = {AddCross(torque, Arm(body, point), force), force};
  for (int axis = tree_.OfBody(body); axis != stop; axis = tree_[axis].parent) {
    if (tree_[axis].dof < 0) continue;
    Sum power;
    AddPower(axis, wrench, power);
    row.Add(tree_[axis].dof, power.Total());
  }
}

void Kinematics::AddRelativeToRow(int first_body, const Vec3v& first_point,
                                  int second_body, const Vec3v& second_point,
                                  const Vec3v& force, const Vec3v& torque,
                                  SparseRow& row) {
  const int common = tree_.Common(first_body, second_body);
  AddToRow(first_body, first_point, -force, -torque, common, row);
  AddToRow(second_body, second_point, force, torque, common, row);
}

}  // namespace mjgrad
