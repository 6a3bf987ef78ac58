// L-BFGS, from libLBFGS, for losses that are only piecewise smooth.

#ifndef MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_MINIMIZE_H_
#define MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_MINIMIZE_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace mjgrad::tools {

// Returns the loss at `x`, and fills `gradient`. May throw.
using Objective = std::function<double(std::span<const double> x,
                                       std::span<double> gradient)>;

struct MinimizeOptions {
  std::string label;  // Starts the line of progress that is printed.
  int max_evaluations = 400;
  double first_step = 1;   // Its length, in the units of x.
  double good_enough = 0;  // A loss below this ends the search.
};

struct Minimum {
  std::vector<double> x;       // The best that was seen.
  std::vector<double> losses;  // The lowest so far, after each evaluation.
  double seconds = 0;          // Of CPU time.
};

// Stops when the evaluations are used up, or the loss no longer falls.
Minimum Minimize(const Objective& objective, std::span<const double> guess,
                 const MinimizeOptions& options);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_MINIMIZE_H_
