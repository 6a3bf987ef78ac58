// Measures a scene's slope: by differences of stock MuJoCo at a tiny timestep,
// which is the reference, and by chaining step derivatives.

#ifndef MJGRAD_TOOLS_BENCHMARKS_QUALITY_SLOPES_H_
#define MJGRAD_TOOLS_BENCHMARKS_QUALITY_SLOPES_H_

#include <optional>
#include <vector>

#include "mjgrad/plugins.h"
#include "tools/benchmarks/quality/scenes.h"

namespace mjgrad::tools {

using Slope = std::vector<double>;  // One entry for each of a scene's outputs.

struct Reference {
  Slope slope;
  // The largest relative change when the timestep, the width or both double.
  double spread = 0;

  bool converged() const { return spread < 0.05; }
};

// Uses nothing of mjgrad.
Reference MeasureReference(const Scene& scene);

// The error of a secant of stock rollouts at this timestep, as a mean over the
// phases. A derivative that is true to those rollouts has this error too.
double StepSizeError(const Scene& scene, double timestep,
                     const Slope& reference);

struct Method {
  double timestep = 0;                  // s
  std::optional<ImpactOptions> impact;  // Unset: the stock step.
  bool runge_kutta = false;             // Instead of the model's integrator.
  bool smooth = false;
};

// Errors are |slope − reference| / |reference|.
struct Accuracy {
  double typical = 0;         // The median error over impact phases.
  double worst = 0;           // The largest.
  double of_mean = 0;         // The error of the mean slope.
  std::vector<Slope> slopes;  // By phase, evenly over (0, 1).
  double noted =
      0;  // Steps of one rollout with a kStockTiming note, on average.
  double events = 0;       // In one rollout, on average.
  int fallbacks = 0;       // Steps whose derivative used finite differences.
  double cpu_seconds = 0;  // Of one rollout with its derivative.
};

// Sweeps the impact phase by shortening the first step. That shifts the grid of
// steps and leaves the motion in continuous time as it is, so that one
// reference holds for every phase.
Accuracy MeasureAccuracy(const Scene& scene, const Method& method,
                         const Slope& reference);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_QUALITY_SLOPES_H_
