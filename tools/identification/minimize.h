// Nonlinear least squares with bounds.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_MINIMIZE_H_
#define MJGRAD_TOOLS_IDENTIFICATION_MINIMIZE_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tools/identification/least_squares.h"

namespace mjgrad::tools {

struct Minimization {
  struct Model {
    LinearProblem problem;
    double cost = 0;  // It changes as the problem's does, to first order.
    // If the cost has jumps, their size. A step may then end this far above the
    // least cost so far, so the caller must keep the best point.
    double slack = 0;
  };

  // At the present point. `idle` counts the steps since the least cost fell.
  // Returns nothing if it fails.
  std::function<std::optional<Model>(int idle)> linearize;
  // The cost one step from there. Infinite if it cannot be evaluated.
  std::function<double(std::span<const double> step)> try_step;
  // Makes the point that was tried last the present one.
  std::function<void()> accept;
  // How far each unknown may move. May be empty.
  std::function<std::vector<Interval>()> room;
  // True to end at once.
  std::function<bool()> cut_short;

  double radius = 1;  // Of the first trust region.
  int patience = 0;   // The most idle steps, where there is slack.

  // A gain is small below absolute_tolerance + relative_tolerance × |r|².
  double absolute_tolerance = 0;
  double relative_tolerance = 0;
};

enum class Ending {
  kConverged,  // The Gauss-Newton step would gain little.
  kStalled,    // It promises more, but the cost has a kink or a jump.
  kBlocked,    // The points beyond cannot be evaluated.
  kCutShort,
};

// Levenberg-Marquardt. The trust region is a ball, so the unknowns must have
// like scales.
Ending Minimize(const Minimization& task);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_MINIMIZE_H_
