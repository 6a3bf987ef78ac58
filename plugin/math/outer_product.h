// The step that assembles and factors small matrices: a rank-one update of some
// of their rows, in vector registers. Call it within RunWide.

#ifndef MJGRAD_PLUGIN_MATH_OUTER_PRODUCT_H_
#define MJGRAD_PLUGIN_MATH_OUTER_PRODUCT_H_

#include <ranges>
#include <span>

#include "plugin/math/lanes.h"

namespace mjgrad {

// As many as stay in registers.
inline constexpr int kMaxOuterLanes = 8;

// Row j of `matrix` += scale × x[j] × y, for each j of `rows`, last first, and
// over the first `lanes` Lanes. Rows are `stride` apart; x and y are in none of
// those that change.
template <int kCount = 1>
void AddToRows(double* matrix, int stride, std::span<const int> rows,
               double scale, const double* x, const double* y, int lanes) {
  if constexpr (kCount < kMaxOuterLanes) {
    if (lanes > kCount) {
      AddToRows<kCount + 1>(matrix, stride, rows, scale, x, y, lanes);
      return;
    }
  }
  for (int done = 0; done < lanes; done += kCount) {
    // A last pass ends with the row, and skips what the one before has done.
    const int first = done + kCount <= lanes ? done : lanes - kCount;
    Lanes scaled[kCount];
#pragma GCC unroll 8
    for (int k = 0; k < kCount; ++k)
      scaled[k] = (first + k < done ? 0 : scale) * AsLanes(y)[first + k];
    for (const int j : std::views::reverse(rows)) {
      const double factor = x[j];
      Lanes* row = AsLanes(matrix + j * stride) + first;
#pragma GCC unroll 8
      for (int k = 0; k < kCount; ++k) row[k] += factor * scaled[k];
    }
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_OUTER_PRODUCT_H_
