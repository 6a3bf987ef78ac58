#include "plugin/traced_step/joint_properties.h"

#include <mujoco/mujoco.h>

#include <algorithm>

#include "plugin/laws/polynomial.h"
#include "plugin/math/var.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// Calls visit(actuator, gear²) for each actuator that lends damping or armature
// to a joint or tendon. `owner` is its entry of jnt_actuatorid or
// tendon_actuatorid: −1 for none, and less for several.
template <typename Visit>
void ForEachActuator(const TracedModel& model, bool tendon, int id, int owner,
                     const Visit& visit) {
  if (owner == -1) return;
  const mjModel* m = model.m();
  for (int i = std::max(owner, 0); i < (owner < 0 ? m->nactuator : owner + 1);
       ++i) {
    const int type = m->actuator_trntype[i];
    const bool matches =
        tendon ? type == mjTRN_TENDON
               : type == mjTRN_JOINT || type == mjTRN_JOINTINPARENT;
    if (owner < 0 && (!matches || m->actuator_trnid[2 * i] != id)) continue;
    const Var gear =
        model.Get(ModelField::kActuatorGear, 6 * m->actuator_outadr[i]);
    visit(i, gear * gear);
  }
}

void AddActuators(const TracedModel& model, bool tendon, int id, int owner,
                  Polynomial& damper) {
  const mjModel* m = model.m();
  ForEachActuator(model, tendon, id, owner, [&](int i, const Var& gear2) {
    damper.linear += m->actuator_damping[i] * gear2;
    damper.quadratic += m->actuator_dampingpoly[mjNPOLY * i] * gear2;
    damper.cubic += m->actuator_dampingpoly[mjNPOLY * i + 1] * gear2;
  });
}

Var WithActuators(Var armature, const TracedModel& model, bool tendon, int id,
                  int owner) {
  ForEachActuator(model, tendon, id, owner, [&](int i, const Var& gear2) {
    armature += model.m()->actuator_armature[i] * gear2;
  });
  return armature;
}

}  // namespace

Polynomial JointSpring(const TracedModel& model, int joint) {
  return Polynomial::Of(model.Get(ModelField::kJointStiffness, joint),
                        model.m()->jnt_stiffnesspoly + mjNPOLY * joint);
}

Polynomial TendonSpring(const TracedModel& model, int tendon) {
  return Polynomial::Of(model.Get(ModelField::kTendonStiffness, tendon),
                        model.m()->tendon_stiffnesspoly + mjNPOLY * tendon);
}

Polynomial DofDamper(const TracedModel& model, int dof) {
  const mjModel* m = model.m();
  const int joint = m->dof_jntid[dof];
  Polynomial damper = Polynomial::Of(model.Get(ModelField::kDofDamping, dof),
                                     m->dof_dampingpoly + mjNPOLY * dof);
  AddActuators(model, false, joint, m->jnt_actuatorid[joint], damper);
  return damper;
}

Polynomial TendonDamper(const TracedModel& model, int tendon) {
  const mjModel* m = model.m();
  Polynomial damper =
      Polynomial::Of(model.Get(ModelField::kTendonDamping, tendon),
                     m->tendon_dampingpoly + mjNPOLY * tendon);
  AddActuators(model, true, tendon, m->tendon_actuatorid[tendon], damper);
  return damper;
}

Var DofArmature(const TracedModel& model, int dof) {
  const int joint = model.m()->dof_jntid[dof];
  return WithActuators(model.Get(ModelField::kDofArmature, dof), model, false,
                       joint, model.m()->jnt_actuatorid[joint]);
}

Var TendonArmature(const TracedModel& model, int tendon) {
  const mjModel* m = model.m();
  return WithActuators(Var(m->tendon_armature[tendon]), model, true, tendon,
                       m->tendon_actuatorid[tendon]);
}

}  // namespace mjgrad
