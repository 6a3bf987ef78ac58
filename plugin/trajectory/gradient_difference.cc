#include "plugin/trajectory/gradient_difference.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

// The most by which the gradient's changes on the two sides may differ, as a
// share of both together. A jump on one side gives one, and a smooth function
// about eps over the distance in which its Hessian changes.
constexpr double kLargestAsymmetry = 0.05;

// Relative to the gradient. Smaller changes may be rounding.
constexpr double kGradientNoise = 1e-9;

}  // namespace

absl::Status GradientDifference::Compute(const StepOptions& options,
                                         double size, Gradient gradient,
                                         ReportWriter& reporter,
                                         std::span<double> product) {
  if (options.smooth) {
    return absl::InvalidArgumentError(
        "a smoothed derivative has no second derivative; turn smooth off");
  }
  for (auto* values : {&behind_, &here_, &ahead_})
    values->resize(product.size());
  MJGRAD_RETURN_IF_ERROR(gradient(0, here_));
  reporter.Add(Note::Kind::kFallback,
               "second derivatives are central differences of the gradient");
  const double step = options.eps / size;
  if (!std::isnormal(step)) {
    std::ranges::fill(product, std::isfinite(size)
                                   ? 0
                                   : std::numeric_limits<double>::quiet_NaN());
    return absl::OkStatus();
  }
  MJGRAD_RETURN_IF_ERROR(gradient(-step, behind_));
  MJGRAD_RETURN_IF_ERROR(gradient(step, ahead_));

  double asymmetry = 0;
  double allowed = 0;
  for (std::size_t i = 0; i < product.size(); ++i) {
    const double change = ahead_[i] - behind_[i];
    product[i] = change / (2 * step);
    asymmetry =
        std::max(asymmetry, std::abs(ahead_[i] + behind_[i] - 2 * here_[i]));
    allowed = std::max({allowed, kLargestAsymmetry * std::abs(change),
                        kGradientNoise * std::abs(here_[i])});
  }
  if (asymmetry > allowed) {
    reporter.Add(
        Note::Kind::kKink,
        "the gradient jumps or bends within eps = %g of this point, so "
        "its difference is no second derivative",
        options.eps);
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
