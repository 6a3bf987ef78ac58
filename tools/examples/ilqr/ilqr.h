// iLQR with control limits (Tassa, Mansard and Todorov, ICRA 2014), written
// against plain MuJoCo. It knows nothing of mjgrad.

#ifndef MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_
#define MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <vector>

namespace ilqr {

// mjd_transitionFD, or anything that can be called like it.
using Derivative = std::function<void(const mjModel*, mjData*, mjtNum, mjtBool,
                                      mjtNum*, mjtNum*, mjtNum*, mjtNum*)>;

// With e the state's distance from rest at `goal`, in the tangent space,
//
//   cost = Σ h (eᵀ diag(running) e + effort |u|²) / 2 + eᵀ diag(final) e / 2.
//
// The model must have no activations, and a range for every control.
struct Problem {
  int steps = 0;
  int keyframe = 0;          // The start, and the first guess of the controls.
  std::vector<double> goal;  // nq
  std::vector<double> running;  // 2 nv
  std::vector<double> final;    // 2 nv
  double effort = 0;
};

struct Solution {
  std::vector<double> costs;  // Of the first guess, then after each iteration.
  double seconds = 0;         // CPU time in all.
  double derivative_seconds = 0;  // The part spent in the derivative.
};

Solution Solve(const mjModel* m, const Problem& problem, int iterations,
               const Derivative& derivative);

}  // namespace ilqr

#endif  // MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_
