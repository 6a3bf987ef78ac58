// Judges chained step derivatives against secants of whole stock rollouts.
//
// Through contact, a rollout's result jumps a little whenever a contact moves
// to another step, so a small difference sees only the piece that it is on. The
// reference here is the mean of wide secants about noisy copies of the motion:
// the slope that an optimiser meets when it takes a step of that size.

#ifndef MJGRAD_TOOLS_SUPPORT_HORIZON_H_
#define MJGRAD_TOOLS_SUPPORT_HORIZON_H_

#include <mujoco/mujoco.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mjgrad/transition.h"
#include "tools/support/random_motion.h"

namespace mjgrad::tools {

struct ChainKind {
  const char* name;
  const char* function;
  StepOptions options;
};

// From the cheapest and simplest to the dearest.
inline constexpr std::array<ChainKind, 3> kChainKinds = {
    {{"exact", "mjgrad_transition", {}},
     {"smooth", "mjgrad_transitionSmooth", {.smooth = true}},
     {"toi", "mjgrad_transitionTOI", {.time_of_impact = true}}}};

struct HorizonOptions {
  MotionOptions
      motion;  // Its states are the starts, and it gives the controls.
  double horizon = 0.25;  // s
  int starts = 5;
  // The size of the noise, and of each side of a secant: a share of half of a
  // control's range, or m/s and rad/s in a model without controls.
  double noise = 0.02;
  int draws = 48;  // Noisy copies in the reference.
  int chains = 9;  // The first of those, along which derivatives are chained.
};

// Is told what is being worked on.
using TaskListener = std::function<void(const std::string&)>;

// Errors are |slope − reference| / |reference|, for the slope of the pose by
// three random offsets: of the controls, or without those of the starting
// velocity. A chain that fails has an infinite error.
struct ChainErrors {
  double single = 0;   // The median over chains.
  double of_mean = 0;  // Of the mean of the chains.
  double worst = 0;
};

// Medians over the starts, and for `worst` the largest.
struct HorizonSample {
  double time = 0;   // s after the start.
  double noise = 0;  // The reference's relative standard error.
  std::array<ChainErrors, kChainKinds.size()> errors;
};

struct HorizonResult {
  // The first kind whose single chain is best, to within the reference's noise.
  // Nothing if that noise is too large, or no slope is better than zero.
  std::optional<int> Recommended() const;

  int steps = 0;   // In the horizon.
  int starts = 0;  // Those at which the offsets move the pose at all.
  std::vector<HorizonSample> samples;  // The last is at the horizon.

  // By kind: how many steps used finite differences, and the first error.
  std::array<int, kChainKinds.size()> fallbacks = {};
  std::array<std::string, kChainKinds.size()> failures;
};

// Throws Error on bad options or a stock rollout that diverges.
HorizonResult CheckHorizon(const mjModel* m, const HorizonOptions& options,
                           const TaskListener& on_task);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_HORIZON_H_
