// The row of a joint or tendon limit. Matches mj_instantiateLimit.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_LIMIT_ROW_H_
#define MJGRAD_PLUGIN_TRACED_STEP_LIMIT_ROW_H_

#include <mujoco/mujoco.h>

#include "plugin/converged_step/boundary.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

// Returns the traced LimitDistance, and overwrites `jacobian` with its
// gradient.
Var TraceLimit(Stage& stage, Boundary::Kind kind, int id, int side,
               SparseRow& jacobian);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_LIMIT_ROW_H_
