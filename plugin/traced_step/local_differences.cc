#include "plugin/traced_step/local_differences.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "plugin/math/var.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

absl::Status RefuseWithParameters(std::string_view fallback) {
  return absl::FailedPreconditionError(absl::StrCat(
      "derivatives by model parameters need an analytic step, but ", fallback));
}

absl::Status LocalDifferences::BindCopy(const Stage& stage) {
  return copy_.Bind(stage.m(), stage.d(), stage.simulator().reporter());
}

absl::Status LocalDifferences::Trace(const Stage& stage, Function function,
                                     std::span<Var> outputs, double max_eps) {
  if (stage.model().has_inputs()) {
    // The caller has just reported why it differences.
    return RefuseWithParameters(
        stage.simulator().reporter().report().notes().back().text);
  }
  MJGRAD_RETURN_IF_ERROR(BindCopy(stage));
  DifferenceScheme scheme = scheme_;
  scheme.eps = std::min(scheme.eps, max_eps);
  return differencer_.Trace(
      stage.m(), stage.d(), copy_.d(), stage.inputs(), scheme,
      [&](int index, double step, std::span<double> result) {
        return function(copy_, index, step, result);
      },
      outputs);
}

}  // namespace mjgrad
