// Slopes of whole rollouts: chained from step derivatives, and from stock
// MuJoCo alone.

#ifndef MJGRAD_TESTS_SMOOTHING_SLOPES_H_
#define MJGRAD_TESTS_SMOOTHING_SLOPES_H_

#include <vector>

#include "mjgrad/transition.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

inline constexpr StepOptions kSmooth = {.smooth = true};

// Transition. A failure throws.
Jacobians DifferentiateWith(const Scene& scene, const StepOptions& options);

struct Chained {
  std::vector<double> slope;
  int smoothed_steps = 0;
  int events = 0;
  bool analytic = true;
};

// The slope of (q, v) after `steps` by the starting position of `dof`.
Chained ChainSlope(const Scene& start, int steps, int dof,
                   const StepOptions& options);

// The same by a secant of stock rollouts over ± `width`. Where that is a whole
// number of steps' travel, the secant is the mean over an impact's phases.
std::vector<double> SecantSlope(const Scene& start, int steps, int dof,
                                double width);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SMOOTHING_SLOPES_H_
