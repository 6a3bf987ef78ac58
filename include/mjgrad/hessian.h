// Hessian-vector products, as central differences of analytic gradients. The
// conventions of transition.h apply.
//
// Each costs three gradients. `options.eps` is the largest change to any input.
// The report says that the result was differenced, and notes a kink if the
// differences on the two sides disagree. `options.smooth` is refused, since a
// mean slope is the gradient of no function.
//
// A Hessian is that of the function of the tangent δ in x ⊕ δ, at δ = 0, so it
// is symmetric on ball and free joints too. An empty part of a direction counts
// as zero.

#ifndef MJGRAD_HESSIAN_H_
#define MJGRAD_HESSIAN_H_

#include <mujoco/mujoco.h>

#include "mjgrad/export.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

// result = ∇²(weights · the step's outputs) direction. The next state counts as
// its tangent from where the step now ends.
MJGRAD_API Status TransitionHvp(const mjModel* m, mjData* d,
                                const StepOptions& options,
                                const StepOutputs<const double>& weights,
                                const StepInputs<const double>& direction,
                                const StepInputs<double>& result,
                                Workspace& workspace);

// result = ∇²loss direction. Here `state` is the start, and `ctrl` is steps ×
// nu. The problem must have no policy.
MJGRAD_API Status RolloutHvp(const mjModel* m, const mjData* start,
                             const RolloutProblem& problem,
                             const StepInputs<const double>& direction,
                             const StepInputs<double>& result,
                             Workspace& workspace);

}  // namespace mjgrad

#endif  // MJGRAD_HESSIAN_H_
