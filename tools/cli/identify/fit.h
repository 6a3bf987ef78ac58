// Fits a model's parameters to recordings.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_FIT_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_FIT_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/transition.h"
#include "tools/cli/identify/least_squares.h"
#include "tools/cli/identify/recording.h"
#include "tools/cli/identify/weights.h"
#include "tools/cli/identify/window.h"

namespace mjgrad::tools {

struct FitOptions {
  // In s. Without it, each recording is one motion.
  std::optional<double> window;
  int max_iterations = 500;  // Over all stages.
  StepOptions step;
  // Called at each iterate, which the parameters then hold. `misfit` is the RMS
  // of the errors over their sensors' spreads.
  std::function<void(std::string_view stage, int iteration, double misfit)>
      progress;
};

struct Fit {
  bool converged = false;
  bool rough = false;  // Derivatives at the estimate miss the trend.
  // Linearised at the estimate and weighted by noise: JᵀJ is the information
  // that the recordings hold about the coordinates.
  LinearProblem information;
  std::vector<Window> windows;  // They point into the recordings.
  std::vector<ChannelFit> channels;
  std::string fallback;  // See WindowSimulator.
};

// Leaves the estimate in `parameters`. Every recording begins at `start`.
// Throws Error.
Fit FitParameters(Parameters& parameters, const mjData* start,
                  std::span<const Recording> recordings,
                  const FitOptions& options);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_FIT_H_
