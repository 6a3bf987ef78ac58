#include "mjgrad/check.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/adapters/memory_limit.h"
#include "plugin/engine/error_trap.h"
#include "plugin/engine/exception_trap.h"
#include "plugin/engine/state.h"

namespace mjgrad {
namespace {

// Small enough to stay within one regime of a contact, whose impedance changes
// over a millimetre, and large enough to be clear of the solver's noise.
constexpr double kLargestStep = 2e-6;

// Relative doubts beyond which differences cannot judge an error of 1e-6.
constexpr double kMaxUncertainty = 3e-7;
constexpr double kMaxKink = 1e-6;

constexpr double kSmallestScale = 0.01;

// One matrix by central differences at three halving steps, then by forward
// differences at the first two.
using Estimates = std::array<std::vector<double>, 5>;

// Returns whether the block is smooth.
bool Compare(std::span<const double> candidate, const Estimates& estimates,
             std::size_t columns, BlockCheck& check) {
  const auto& [wide, middle, narrow, forward_wide, forward_middle] = estimates;
  double scale = kSmallestScale;
  for (const double entry : middle) scale = std::max(scale, std::abs(entry));
  bool smooth = true;
  for (std::size_t i = 0; i < candidate.size(); ++i) {
    // Richardson's extrapolation removes the error in step².
    const double reference = (4 * middle[i] - wide[i]) / 3;
    const double second_opinion = (4 * narrow[i] - middle[i]) / 3;
    // Forward minus central halves with the step, except at a kink.
    const double kink =
        2 * (forward_middle[i] - middle[i]) - (forward_wide[i] - wide[i]);
    smooth &= std::abs(reference - second_opinion) <= kMaxUncertainty * scale &&
              std::abs(kink) <= kMaxKink * scale;
    const double error = std::isfinite(candidate[i])
                             ? std::abs(candidate[i] - reference) / scale
                             : std::numeric_limits<double>::infinity();
    if (check.row < 0 || error > check.error) {
      check = {error, static_cast<int>(i / columns),
               static_cast<int>(i % columns)};
    }
  }
  return smooth;
}

}  // namespace

Status CheckTransition(const mjModel* m, mjData* d, const StepOptions& options,
                       const TransitionJacobians& candidate,
                       TransitionCheck& check, Workspace& workspace) {
  check = {};
  const std::array blocks = {candidate.A, candidate.B, candidate.C,
                             candidate.D};
  std::array<Estimates, 4> estimates;
  const absl::Status allocated = TrapExceptions([&] {
    std::size_t count = 0;
    for (const std::span<double> block : blocks) count += block.size();
    MJGRAD_RETURN_IF_ERROR(
        CheckFitsInMemory(count * (1 + estimates[0].size())));
    for (int b = 0; b < 4; ++b) {
      for (std::vector<double>& estimate : estimates[b])
        estimate.resize(blocks[b].size());
    }
    return absl::OkStatus();
  });
  if (!allocated.ok()) return Status(std::string(allocated.message()));
  for (int k = 0; k < 5; ++k) {
    const StepOptions scheme = {options.time_of_impact,
                                kLargestStep / (1 << k % 3), k < 3};
    if (Status status =
            TransitionByDifferences(m, d, scheme,
                                    {estimates[0][k], estimates[1][k],
                                     estimates[2][k], estimates[3][k]},
                                    workspace);
        !status.ok()) {
      return status;
    }
  }
  const std::array results = {&check.A, &check.B, &check.C, &check.D};
  check.smooth = true;
  for (int b = 0; b < 4; ++b) {
    check.smooth &= Compare(blocks[b], estimates[b],
                            b % 2 == 0 ? TangentSize(m) : m->nu, *results[b]);
  }
  return {};
}

}  // namespace mjgrad
