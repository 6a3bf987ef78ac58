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
  // The largest |candidate − reference| in the matrix, each relative to the
  // largest |reference| among entries of its kind. Rows are of one kind if they
  // are positions, velocities, activations or one sensor's, and columns
  // likewise. Where differences cannot resolve 1e-6 of that, the scale is the
  // smallest on which they can, up to the largest entry of the matrix or 0.01.
  double error = 0;
  // Where the worst entry is, or -1 if the matrix is empty.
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
