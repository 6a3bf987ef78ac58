// The numbers in an mjModel as variables, so that any of them can be an input
// of the tape.

#ifndef MJGRAD_PLUGIN_TREE_TRACED_MODEL_H_
#define MJGRAD_PLUGIN_TREE_TRACED_MODEL_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// Unless a comment says otherwise, a field is the mjModel array of that name,
// with the same indices. Rotations are tangents in the rotated frame.
enum class ModelField {
  kGravity,
  kBodyMass,
  kBodyCom,               // body_ipos.
  kBodyInertia,           // About the COM, body frame: xx yy zz xy xz yz.
  kBodyPrincipalInertia,  // body_inertia. Fluid forces alone read this…
  kBodyInertiaRotation,   // …and they and sensors read this: body_iquat.
  kBodyPos,
  kBodyRotation,
  kBodyInvWeight,
  kGeomPos,
  kGeomRotation,
  kGeomSize,
  kGeomFriction,
  kGeomSolref,
  kGeomSolimp,
  kGeomFluid,
  kMeshStrain,  // Of the vertices, in their frame: xx yy zz xy xz yz.
  kSitePos,
  kSiteRotation,
  kPairFriction,
  kPairSolref,
  kPairSolimp,
  kJointStiffness,
  kJointReference,        // qpos0, of hinges and slides.
  kJointSpringReference,  // qpos_spring, likewise.
  kJointForceRange,       // jnt_actfrcrange.
  kDofArmature,
  kDofDamping,
  kDofFrictionLoss,
  kDofInvWeight,
  kTendonInvWeight,
  kTendonLength0,
  kTendonSpringLength,
  kTendonStiffness,
  kTendonDamping,
  kTendonForceRange,  // tendon_actfrcrange.
  kEqualityData,
  kActuatorGear,
  kActuatorGain,
  kActuatorBias,
  kActuatorDynamics,
  kActuatorForceRange,
  kActuatorDelay,
  kActuatorAcc0,
  kSensorDelay,
  kSensorGain,  // These two are by entry of sensordata, and not in mjModel.
  kSensorBias,
  kTupleValue,   // tuple_objprm, which holds restitutions by geom and by pair.
  kRestitution,  // The impact plugin's attribute; one entry.
  kSoftYoung,    // These two are attributes of mjgrad.soft, by plugin instance.
  kSoftPoisson,
  kCoordinate,  // A parameter's coordinate itself, for differences.
  kCount,
};

inline constexpr int kNumModelFields = static_cast<int>(ModelField::kCount);

// A numbered choice of entries to differentiate by.
class ModelInputs {
 public:
  // The entry's number, which is new unless it was added before.
  int Add(ModelField field, int index);

  // The entry's number, or -1.
  int Find(ModelField field, int index) const {
    const std::vector<int>& numbers = numbers_[static_cast<int>(field)];
    return index < std::ssize(numbers) ? numbers[index] : -1;
  }

  int size() const { return size_; }

 private:
  std::array<std::vector<int>, kNumModelFields> numbers_;
  int size_ = 0;
};

class TracedModel {
 public:
  // Entry k of `inputs`, which may be null, is the tape's input first_input +
  // k.
  void Reset(const mjModel* m, const ModelInputs* inputs = nullptr,
             int first_input = 0);

  const mjModel* m() const { return m_; }
  bool has_inputs() const { return inputs_ != nullptr; }

  // The entry's tangent, with the value zero.
  Var Tangent(ModelField field, int index) const {
    const int number = has_inputs() ? inputs_->Find(field, index) : -1;
    return number < 0 ? Var() : Var::Input(0, first_input_ + number);
  }

  // The entry, for a field that is an array in mjModel.
  Var Get(ModelField field, int index) const {
    const int number = has_inputs() ? InputOf(field, index) : -1;
    const double value = values_[static_cast<int>(field)][index];
    return number < 0 ? Var(value) : Var::Input(value, first_input_ + number);
  }

  // The same for the three entries from `index` on.
  Vec3v Tangent3(ModelField field, int index) const;
  Vec3v Get3(ModelField field, int index) const {
    return {Get(field, index), Get(field, index + 1), Get(field, index + 2)};
  }

  // Zero if gravity is disabled.
  Vec3v Gravity() const;

 private:
  // Apart from Get, which is then small enough to inline.
  [[gnu::pure]] int InputOf(ModelField field, int index) const;

  const mjModel* m_ = nullptr;
  const ModelInputs* inputs_ = nullptr;
  int first_input_ = 0;
  std::array<const double*, kNumModelFields> values_{};
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_TRACED_MODEL_H_
