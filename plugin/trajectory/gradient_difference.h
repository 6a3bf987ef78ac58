// A Hessian-vector product from three gradients on a line:
//   H v = (g(x + s v) − g(x − s v)) / 2s.
// The gradient at x itself shows whether the line crosses a kink.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_GRADIENT_DIFFERENCE_H_
#define MJGRAD_PLUGIN_TRAJECTORY_GRADIENT_DIFFERENCE_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class GradientDifference {
 public:
  // Writes g(x + s v), given s. It is first called with zero.
  using Gradient = absl::FunctionRef<absl::Status(double, std::span<double>)>;

  // `size` is the largest entry of v. If it is not finite, `product` is NaN.
  absl::Status Compute(const StepOptions& options, double size,
                       Gradient gradient, ReportWriter& reporter,
                       std::span<double> product);

 private:
  std::vector<double> behind_;
  std::vector<double> here_;
  std::vector<double> ahead_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_GRADIENT_DIFFERENCE_H_
