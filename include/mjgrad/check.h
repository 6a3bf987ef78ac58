// Validates a step derivative against finite differences.

#ifndef MJGRAD_CHECK_H_
#define MJGRAD_CHECK_H_

#include <mujoco/mujoco.h>

#include "mjgrad/export.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

struct BlockCheck {
  // max |candidate − reference| / max(0.01, max |reference|) over the block.
  double error = 0;
  // Where the worst entry is, or -1 if the block is empty.
  int row = -1;
  int column = -1;
};

struct TransitionCheck {
  // False if differences cannot judge this state: for some input, at every step
  // size tried, they depend on that size or the slopes on either side differ;
  // or the columns do not add up to the slope along a mixed direction. The
  // errors then mean nothing.
  bool smooth = false;
  BlockCheck A, B, C, D;
};

// Compares the non-empty A, B, C and D of `candidate`, from any source, with
// central differences of whole converged steps. Each input gets a step size
// from 3e-8 to 1e-3 that suits it. Neither that nor whether the state is smooth
// depends on the candidate's values. Of `options`, only `time_of_impact`
// matters.
MJGRAD_API Status CheckTransition(const mjModel* m, mjData* d,
                                  const StepOptions& options,
                                  const TransitionJacobians& candidate,
                                  TransitionCheck& check, Workspace& workspace);

}  // namespace mjgrad

#endif  // MJGRAD_CHECK_H_
