// Tendon lengths and Jacobians. Matches mj_tendon and mj_tendonDot.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_TENDON_PATH_H_
#define MJGRAD_PLUGIN_TRACED_STEP_TENDON_PATH_H_

#include "plugin/math/var.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

// Returns the tendon's length, and overwrites `jacobian`.
Var TraceTendon(Kinematics& kinematics, int id, SparseRow& jacobian);

// J̇ v, for a tendon that wraps no geom.
Var TendonDrift(MotionField& velocity, AccelerationField& drift, int id);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_TENDON_PATH_H_
