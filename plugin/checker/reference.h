// The reference for two matrices with the same inputs: A and C, or B and D.
//
// Each block of each column takes its slopes from the step size at which they
// are most certain. An error counts relative to its block's largest entry, as
// far as the slopes beside it are certain enough for that.

#ifndef MJGRAD_PLUGIN_CHECKER_REFERENCE_H_
#define MJGRAD_PLUGIN_CHECKER_REFERENCE_H_

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/check.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/step_slopes.h"

namespace mjgrad {

class Reference {
 public:
  // For `num_inputs` inputs from `first_input` on, and these rows.
  Reference(StepSlopes& slopes, int first_input, int num_inputs,
            std::vector<RowBlock> blocks);

  // Differences every column once.
  absl::Status Estimate();

  // Tries other step sizes where those do not suffice. False if some column has
  // none that does, even on the scale of its whole matrix.
  bool Settle();

  // Whether the positions' columns add up to the slope along a mixed direction.
  // Each may be smooth although they do not: between parallel faces, MuJoCo
  // takes the normal of whichever box was not nudged.
  bool PositionsAddUp();

  // The worst entry of the next state's matrix, or of the sensors'.
  BlockCheck Compare(std::span<const double> candidate, bool sensors) const;

 private:
  struct Column {
    ColumnEstimate best;
    std::size_t next_step = 1;
    double noise = 0;  // Doubt times step size, at the first.
  };

  void FindScales();
  double BlockScale(std::size_t block, std::size_t column) const;
  double ErrorScale(std::size_t block, std::size_t column) const;
  double Doubt(const ColumnEstimate& estimate) const;
  bool Suffices(std::size_t column) const;
  void Refine(std::size_t column);

  StepSlopes& slopes_;
  int first_input_;
  std::vector<RowBlock> blocks_;
  std::vector<Column> columns_;
  // The largest entries: of the next state's matrix and the sensors', and of
  // each block.
  std::array<double, 2> matrix_scales_ = {};
  std::vector<std::array<double, kNumInputBlocks>> block_scales_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CHECKER_REFERENCE_H_
