// The median of some measurements.

#ifndef MJGRAD_TOOLS_SUPPORT_MEDIAN_H_
#define MJGRAD_TOOLS_SUPPORT_MEDIAN_H_

#include <algorithm>
#include <vector>

namespace mjgrad::tools {

// There must be at least one.
inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_MEDIAN_H_
