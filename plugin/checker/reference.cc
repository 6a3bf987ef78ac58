#include "plugin/checker/reference.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/check.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/step_slopes.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// The step sizes that a column may try, in order. The first suits most. Wider
// ones get clear of round-off, and narrower ones of a nearby switch, such as a
// contact's. Powers of two make the nudges exact.
constexpr std::array kCheckSteps = {0x1p-19, 0x1p-16, 0x1p-13,
                                    0x1p-10, 0x1p-22, 0x1p-25};
constexpr std::size_t kFirstNarrowStep = 4;

// A column with more doubt than this looks for a better step size.
constexpr double kComfortableDoubt = 0.3;

// So does one whose errors in some block are judged on this many times the
// block's scale. A block that is 0.1% off then still fails by a factor of 10.
constexpr double kComfortableLeniency = 100;

// How far two samples of the same round-off may differ by chance.
constexpr double kNoiseSpread = 32;

// A small block has few samples of its noise, so they count this many times.
constexpr double kBlockMargin = 10;

// A matrix whose entries are all smaller is smooth if it is so on this scale.
constexpr double kSmallestMatrixScale = 0.01;

// Where the true slopes are zero, an analytic method leaves rounding errors of
// about this share of its matrix's largest entry.
constexpr double kCandidateRounding = 1e-13;

}  // namespace

Reference::Reference(StepSlopes& slopes, int first_input, int num_inputs,
                     std::vector<RowBlock> blocks)
    : slopes_(slopes),
      first_input_(first_input),
      blocks_(std::move(blocks)),
      columns_(blocks_.empty() ? 0 : num_inputs) {}

void Reference::FindScales() {
  matrix_scales_.fill(kSmallestMatrixScale);
  block_scales_.assign(blocks_.size(), {});
  for (std::size_t j = 0; j < columns_.size(); ++j) {
    const int input_block = InputBlock(slopes_.m(), first_input_ + j);
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      const auto [first, size, sensor] = blocks_[b];
      double& scale = block_scales_[b][input_block];
      for (int i = first; i < first + size; ++i)
        scale = std::max(scale, std::abs(columns_[j].best.slopes[i]));
      matrix_scales_[sensor] = std::max(matrix_scales_[sensor], scale);
    }
  }
}

double Reference::BlockScale(std::size_t block, std::size_t column) const {
  return block_scales_[block][InputBlock(slopes_.m(), first_input_ + column)];
}

// What an error is divided by: never more than the whole matrix's scale.
double Reference::ErrorScale(std::size_t block, std::size_t column) const {
  const double matrix_scale = matrix_scales_[blocks_[block].sensor];
  const double noise =
      std::max(kBlockMargin * columns_[column].best.uncertainty[block],
               kCandidateRounding * matrix_scale);
  return std::clamp(noise / kJudgedError, BlockScale(block, column),
                    matrix_scale);
}

// Above 1, the estimate cannot judge even on the whole matrix's scale.
double Reference::Doubt(const ColumnEstimate& estimate) const {
  double doubt = 0;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    doubt = std::max(
        doubt, estimate.uncertainty[b] / matrix_scales_[blocks_[b].sensor]);
  }
  return doubt / kJudgedError;
}

bool Reference::Suffices(std::size_t column) const {
  const ColumnEstimate& best = columns_[column].best;
  if (Doubt(best) > kComfortableDoubt) return false;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    // A block that does not rise above its noise has no scale to reach.
    const double scale = BlockScale(b, column);
    if (scale > best.uncertainty[b] &&
        kBlockMargin * best.uncertainty[b] >
            kComfortableLeniency * kJudgedError * scale) {
      return false;
    }
  }
  return true;
}

// Steps widen only while the doubt falls as round-off does, in inverse
// proportion. Otherwise they could pass over a narrow regime.
void Reference::Refine(std::size_t column) {
  auto& [best, next, noise] = columns_[column];
  if (next == 1) noise = Doubt(best) * kCheckSteps[0];
  ColumnEstimate trial;
  while (next < kCheckSteps.size() && !Suffices(column)) {
    const double step = kCheckSteps[next++];
    if (!slopes_.Estimate(first_input_ + column, step, blocks_, trial).ok() ||
        Doubt(trial) * step > kNoiseSpread * noise) {
      next = std::max(next, kFirstNarrowStep);
      continue;
    }
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      // Where only round-off is the trouble, a narrow step wins by chance.
      const bool doubtful =
          best.uncertainty[b] >
          kComfortableDoubt * kJudgedError * matrix_scales_[blocks_[b].sensor];
      const double gain = step < kCheckSteps[0] && !doubtful ? kNoiseSpread : 2;
      if (trial.uncertainty[b] * gain >= best.uncertainty[b]) continue;
      best.uncertainty[b] = trial.uncertainty[b];
      std::copy_n(&trial.slopes[blocks_[b].first], blocks_[b].size,
                  &best.slopes[blocks_[b].first]);
    }
  }
}

absl::Status Reference::Estimate() {
  for (std::size_t j = 0; j < columns_.size(); ++j) {
    MJGRAD_RETURN_IF_ERROR(slopes_.Estimate(first_input_ + j, kCheckSteps[0],
                                            blocks_, columns_[j].best));
  }
  FindScales();
  return absl::OkStatus();
}

// A column that straddled a jump inflated the scales, so this repeats until
// they hold.
bool Reference::Settle() {
  decltype(block_scales_) before;
  while (std::exchange(before, block_scales_) != block_scales_) {
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      Refine(j);
      if (Doubt(columns_[j].best) > 1) return false;
    }
    FindScales();
  }
  return true;
}

bool Reference::PositionsAddUp() {
  const int nv = static_cast<int>(slopes_.m()->nv);
  if (nv == 0 || blocks_.empty() || blocks_[0].sensor) return true;
  std::vector<double> direction(nv);
  for (int j = 0; j < nv; ++j) direction[j] = std::cos(1 + 2.4 * j * j);
  const double tolerance =
      kJudgedError * matrix_scales_[0] * mju_norm(direction.data(), nv);
  return std::ranges::any_of(kCheckSteps, [&](double step) {
    std::vector<double> gap;
    if (!slopes_.Along(direction, step, gap).ok()) return false;
    for (int i = 0; i < TangentSize(slopes_.m()); ++i) {
      for (int j = 0; j < nv; ++j)
        gap[i] -= direction[j] * columns_[j].best.slopes[i];
      if (std::abs(gap[i]) > tolerance) return false;
    }
    return true;
  });
}

BlockCheck Reference::Compare(std::span<const double> candidate,
                              bool sensors) const {
  BlockCheck worst;
  const int first_row = sensors ? TangentSize(slopes_.m()) : 0;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto [first, size, sensor] = blocks_[b];
    if (sensor != sensors) continue;
    for (int i = first; i < first + size; ++i) {
      for (std::size_t j = 0; j < columns_.size(); ++j) {
        const double gap = candidate[(i - first_row) * columns_.size() + j] -
                           columns_[j].best.slopes[i];
        const double error = std::isfinite(gap)
                                 ? std::abs(gap) / ErrorScale(b, j)
                                 : std::numeric_limits<double>::infinity();
        if (worst.row < 0 || error > worst.error)
          worst = {error, i - first_row, static_cast<int>(j)};
      }
    }
  }
  return worst;
}

}  // namespace mjgrad
