#include "plugin/tree/traced_model.h"

#include <mujoco/mujoco.h>

#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"

namespace mjgrad {

int ModelInputs::Add(ModelField field, int index) {
  std::vector<int>& numbers = numbers_[static_cast<int>(field)];
  if (index >= std::ssize(numbers)) numbers.resize(index + 1, -1);
  if (numbers[index] < 0) numbers[index] = size_++;
  return numbers[index];
}

void TracedModel::Reset(const mjModel* m, const ModelInputs* inputs,
                        int first_input) {
  m_ = m;
  inputs_ = inputs != nullptr && inputs->size() > 0 ? inputs : nullptr;
  first_input_ = first_input;
  const auto set = [this](ModelField field, const double* values) {
    values_[static_cast<int>(field)] = values;
  };
  using enum ModelField;
  set(kGravity, m->opt.gravity);
  set(kBodyMass, m->body_mass);
  set(kBodyCom, m->body_ipos);
  set(kBodyPrincipalInertia, m->body_inertia);
  set(kBodyInvWeight, m->body_invweight0);
  set(kGeomSize, m->geom_size);
  set(kGeomFriction, m->geom_friction);
  set(kGeomSolref, m->geom_solref);
  set(kGeomSolimp, m->geom_solimp);
  set(kGeomFluid, m->geom_fluid);
  set(kJointStiffness, m->jnt_stiffness);
  set(kJointReference, m->qpos0);
  set(kJointSpringReference, m->qpos_spring);
  set(kJointForceRange, m->jnt_actfrcrange);
  set(kDofArmature, m->dof_armature);
  set(kDofDamping, m->dof_damping);
  set(kDofFrictionLoss, m->dof_frictionloss);
  set(kDofInvWeight, m->dof_invweight0);
  set(kTendonInvWeight, m->tendon_invweight0);
  set(kTendonLength0, m->tendon_length0);
  set(kTendonSpringLength, m->tendon_lengthspring);
  set(kTendonStiffness, m->tendon_stiffness);
  set(kTendonDamping, m->tendon_damping);
  set(kTendonForceRange, m->tendon_actfrcrange);
  set(kEqualityData, m->eq_data);
  set(kActuatorGear, m->actuator_gear);
  set(kActuatorGain, m->actuator_gainprm);
  set(kActuatorBias, m->actuator_biasprm);
  set(kActuatorDynamics, m->actuator_dynprm);
  set(kActuatorForceRange, m->actuator_forcerange);
  set(kActuatorDelay, m->actuator_delay);
  set(kActuatorAcc0, m->actuator_acc0);
  set(kSensorDelay, m->sensor_delay);
  set(kTupleValue, m->tuple_objprm);
}

Vec3v TracedModel::Tangent3(ModelField field, int index) const {
  return {Tangent(field, index), Tangent(field, index + 1),
          Tangent(field, index + 2)};
}

int TracedModel::InputOf(ModelField field, int index) const {
  return inputs_->Find(field, index);
}

Vec3v TracedModel::Gravity() const {
  return Disabled(m_, mjDSBL_GRAVITY) ? Vec3v() : Get3(ModelField::kGravity, 0);
}

}  // namespace mjgrad
