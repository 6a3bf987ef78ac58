// Tells whether a function's results depend on which of two sides calls it,
// even if it has noise or a state of its own.
//
// Usually two calls agree, and that is all. Otherwise the sides take turns in
// an irregular order. An entry depends on the side if its two ranges stay
// apart, or if it keeps changing on one side and never does on the other.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_SIDE_COMPARISON_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_SIDE_COMPARISON_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mjgrad {

class SideComparison {
 public:
  // Fills `values` for side 0 or 1.
  using Sample =
      absl::FunctionRef<absl::Status(int side, std::span<double> values)>;

  // Of `size` entries, finds one that depends on the side, if there is any.
  // NaN counts as a value, and the two zeros as one.
  absl::Status Find(std::size_t size, Sample sample,
                    std::optional<std::size_t>& entry);

 private:
  // One side's values of one entry, as integers in the same order.
  struct Range {
    std::int64_t lowest;
    std::int64_t highest;
    std::int64_t last;
    int changes;
  };

  void Add(int side, bool first);

  // False once no entry is in doubt, or one has been found.
  bool Judge(int turns, std::optional<std::size_t>& entry) const;

  std::array<std::vector<double>, 2> values_;
  std::vector<std::array<Range, 2>> ranges_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_SIDE_COMPARISON_H_
