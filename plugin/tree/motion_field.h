// Traced spatial velocities and accelerations of bodies.

#ifndef MJGRAD_PLUGIN_TREE_MOTION_FIELD_H_
#define MJGRAD_PLUGIN_TREE_MOTION_FIELD_H_

#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/lazy_array.h"

namespace mjgrad {

// The twists X = Σ S w that joint rates w give, or J w for any Jacobian J.
class MotionField {
 public:
  void Reset(Kinematics& kinematics, std::span<const Var> rates);

  Kinematics& kinematics() const { return *kinematics_; }
  std::span<const Var> rates() const { return rates_; }

  // `axis` must be the last of its group.
  const Spatialv& OfAxis(int axis);
  const Spatialv& OfBody(int body) {
    return OfAxis(kinematics_->tree().OfBody(body));
  }

  // The linear part at a world point.
  Vec3v AtPoint(int body, const Vec3v& point);

 private:
  void Trace(int last, Spatialv& twist);

  Kinematics* kinematics_ = nullptr;
  std::span<const Var> rates_;
  LazyArray<Spatialv> twists_;
};

class AccelerationField {
 public:
  // True accelerations for joint accelerations `qacc`, minus gravity.
  void Reset(MotionField& velocity, std::span<const Var> qacc,
             const Vec3v& gravity);

  // J̇ v as mj_jacDot has it. That is wrong when a slide follows a ball joint in
  // one body, but it is what equalities and tendon armature use.
  void ResetToEngineDrift(MotionField& velocity);

  const Spatialv& OfBody(int body);

  // The classical acceleration of the body's point that is now at `point`.
  Vec3v AtPoint(int body, const Vec3v& point);

 private:
  // The acceleration at qacc = 0, behind the last axis of a group.
  const Spatialv& Drift(int axis);

  MotionField* velocity_ = nullptr;
  MotionField driven_;  // J qacc.
  Vec3v gravity_;
  bool engine_drift_ = false;
  LazyArray<Spatialv> drifts_;
  LazyArray<Spatialv> accelerations_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_MOTION_FIELD_H_
