#include "plugin/tree/motion_field.h"

#include <array>
#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {

void MotionField::Reset(Kinematics& kinematics, std::span<const Var> rates) {
  kinematics_ = &kinematics;
  rates_ = rates;
  twists_.Reset(kinematics.tree().size());
}

// A nudge δq of axis j turns the axes from its group on, so with X_from known
//   δX = δX_from + Θ_from × (X − X_from) + Σ Sⱼ δwⱼ + Σ Sⱼ × (X − X_base) δqⱼ.
void MotionField::Trace(int last, Spatialv& twist) {
  const AxisTree& tree = kinematics_->tree();
  int from = tree[last].base;
  while (from != 0 && !twists_.Has(from)) from = tree[from].base;

  std::array<Sum, 6> sums;
  Spatiald carried;  // X − X_base.
  for (int j = last; j != from; j = tree[j].parent) {
    const Axis& axis = tree[j];
    if (axis.dof >= 0) {
      for (int i = j; j == axis.tip && i != axis.base; i = tree[i].parent)
        carried += rates_[tree[i].dof].value * tree[i].motion;
      for (int k = 0; k < 6; ++k)
        sums[k].AddTangent(axis.motion[k], rates_[axis.dof]);
    }
    const Spatiald by_position = CrossMotion(axis.motion, carried);
    for (int k = 0; k < 6; ++k)
      sums[k].AddTangent(by_position[k], kinematics_->Coordinate(j));
  }
  if (from != 0) {
    const Spatialv& known = OfAxis(from);
    const auto& [turn, shift] = kinematics_->Displacement(from);
    const auto add_cross = [](const Vec3v& a, const Vec3d& b, Sum* sum) {
      for (int i = 0; i < 3; ++i) {
        sum[i].AddTangent(b[(i + 2) % 3], a[(i + 1) % 3]);
        sum[i].AddTangent(-b[(i + 1) % 3], a[(i + 2) % 3]);
      }
    };
    for (int k = 0; k < 6; ++k) sums[k].Add(known[k]);
    add_cross(turn, carried.angular, &sums[0]);
    add_cross(turn, carried.linear, &sums[3]);
    add_cross(shift, carried.angular, &sums[3]);
  }
  for (int k = 0; k < 6; ++k) twist[k] = sums[k].Total() + carried[k];
}

const Spatialv& MotionField::OfAxis(int axis) {
  return twists_.Get(axis, [&](Spatialv& twist) {
    if (axis == 0) {
      twist = {};
    } else {
      Trace(axis, twist);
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
  driven_.Reset(velocity.kinematics(), qacc);
  gravity_ = gravity;
  engine_drift_ = false;
  drifts_.Reset(velocity.kinematics().tree().size());
  accelerations_.Reset(velocity.kinematics().tree().size());
}

void AccelerationField::ResetToEngineDrift(MotionField& velocity) {
  Reset(velocity, {}, {});
  engine_drift_ = true;
}

const Spatialv& AccelerationField::Drift(int axis) {
  return drifts_.Get(axis, [&](Spatialv& drift) {
    const Axis& joint = velocity_->kinematics().tree()[axis];
    drift = axis == 0 ? Spatialv{{}, -gravity_} : Drift(joint.base);
    if (joint.dof < 0) return;
    // Σ Ṡ v over the group: V_carrier × (V_tip − V_base).
    const Spatialv& base = velocity_->OfAxis(joint.base);
    const Spatialv& tip = velocity_->OfAxis(axis);
    const bool ball = joint.parent != joint.base;
    drift += engine_drift_ && ball
                 ? CrossMotion(velocity_->OfBody(joint.body), tip - base)
                 : CrossMotion(base, tip);
  });
}

const Spatialv& AccelerationField::OfBody(int body) {
  const int axis = velocity_->kinematics().tree().OfBody(body);
  if (driven_.rates().empty()) return Drift(axis);
  return accelerations_.Get(axis, [&](Spatialv& acceleration) {
    acceleration = Drift(axis) + driven_.OfAxis(axis);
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
