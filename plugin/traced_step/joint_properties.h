// Springs, dampers and armature of joints and tendons, with what their
// actuators add.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_JOINT_PROPERTIES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_JOINT_PROPERTIES_H_

#include <mujoco/mujoco.h>

#include "plugin/laws/polynomial.h"
#include "plugin/math/var.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

Polynomial JointSpring(const TracedModel& model, int joint);
Polynomial TendonSpring(const TracedModel& model, int tendon);
Polynomial DofDamper(const TracedModel& model, int dof);
Polynomial TendonDamper(const TracedModel& model, int tendon);
Var DofArmature(const TracedModel& model, int dof);
Var TendonArmature(const TracedModel& model, int tendon);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_JOINT_PROPERTIES_H_
