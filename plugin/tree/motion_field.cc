#include "plugin/tree/motion_field.h"

#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {
namespace {

// base + S rate, for an axis S that is carried along by the displacement Θ:
// δS = Θ × S.
Spatialv AddAxis(const Spatialv& base, const Spatiald& axis, const Var& rate,
                 const Spatialv& twist) {
  const Vec3d turn = rate.value * axis.angular;
  const Vec3d shift = rate.value * axis.linear;
  Spatialv sum;
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3;
    const int k = (i + 2) % 3;
    sum.angular[i] = Linearized(
        base.angular[i].value + turn[i], Partial(1, base.angular[i]),
        Partial(axis.angular[i], rate), Partial(turn[k], twist.angular[j]),
        Partial(-turn[j], twist.angular[k]));
    sum.linear[i] = Linearized(
        base.linear[i].value + shift[i], Partial(1, base.linear[i]),
        Partial(axis.linear[i], rate), Partial(shift[k], twist.angular[j]),
        Partial(-shift[j], twist.angular[k]), Partial(turn[k], twist.linear[j]),
        Partial(-turn[j], twist.linear[k]));
  }
  return sum;
}

}  // namespace

void MotionField::Reset(Kinematics& kinematics, std::span<const Var> rates) {
  kinematics_ = &kinematics;
  rates_ = rates;
  twists_.Reset(kinematics.tree().size());
}

const Spatialv& MotionField::OfAxis(int axis) {
  return twists_.Get(axis, [&](Spatialv& twist) {
    const Axis& joint = kinematics_->tree()[axis];
    if (axis == 0) {
      twist = {};
    } else if (joint.dof < 0) {
      twist = OfAxis(joint.parent);
    } else {
      twist = AddAxis(OfAxis(joint.parent), joint.motion, rates_[joint.dof],
                      kinematics_->Displacement(joint.tip));
    }
  });
}

Vec3v MotionField::AtPoint(int body, const Vec3v& point) {
  if (kinematics_->tree().OfBody(body) == 0) return {};
  const Spatialv& twist = OfBody(body);
  return AddCross(twist.linear, twist.angular, kinematics_->Arm(body, point));
}

void AccelerationField::Reset(MotionField& velocity, std::span<const Var> qacc,
                              const Vec3v& gravity) {
  velocity_ = &velocity;
  qacc_ = qacc;
  gravity_ = gravity;
  engine_drift_ = false;
  accelerations_.Reset(velocity.kinematics().tree().size());
}

void AccelerationField::ResetToEngineDrift(MotionField& velocity) {
  Reset(velocity, {}, {});
  engine_drift_ = true;
}

const Spatialv& AccelerationField::OfAxis(int axis) {
  return accelerations_.Get(axis, [&](Spatialv& acceleration) {
    Kinematics& kinematics = velocity_->kinematics();
    const Axis& joint = kinematics.tree()[axis];
    acceleration = axis == 0 ? Spatialv{{}, -gravity_} : OfAxis(joint.parent);
    if (joint.dof < 0) return;
    if (!qacc_.empty()) {
      acceleration = AddAxis(acceleration, joint.motion, qacc_[joint.dof],
                             kinematics.Displacement(joint.tip));
    }
    if (axis != joint.tip) return;
    // Σ Ṡ v over the group: V_carrier × (V_tip − V_base).
    const Spatialv& base = velocity_->OfAxis(joint.base);
    const Spatialv& tip = velocity_->OfAxis(joint.tip);
    const bool ball = joint.parent != joint.base;
    acceleration += engine_drift_ && ball
                        ? CrossMotion(velocity_->OfBody(joint.body), tip - base)
                        : CrossMotion(base, tip);
  });
}

Vec3v AccelerationField::AtPoint(int body, const Vec3v& point) {
  const Spatialv& spatial = OfBody(body);
  const Vec3v arm = velocity_->kinematics().Arm(body, point);
  return AddCross(AddCross(spatial.linear, spatial.angular, arm),
                  velocity_->OfBody(body).angular,
                  velocity_->AtPoint(body, point));
}

}  // namespace mjgrad
