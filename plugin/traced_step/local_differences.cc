#include "plugin/traced_step/local_differences.h"

#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/math/var.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

absl::Status LocalDifferences::BindCopy(const Stage& stage) {
  if (stage.model().has_inputs())
    return absl::UnimplementedError("part of the step has no analytic form");
  return copy_.Bind(stage.m(), stage.d(), stage.simulator().reporter());
}

absl::Status LocalDifferences::Trace(const Stage& stage, Function function,
                                     std::span<Var> outputs) {
  MJGRAD_RETURN_IF_ERROR(BindCopy(stage));
  const absl::Cleanup stop = [&] { copy_.carried().Stop(); };
  return differencer_.Trace(
      stage.m(), stage.d(), copy_.d(), stage.inputs(), scheme_,
      [&](int index, double step, std::span<double> result) {
        if (index < 0) {
          copy_.carried().Record();
        } else {
          copy_.carried().Replay();
        }
        return function(copy_, index, step, result);
      },
      outputs);
}

}  // namespace mjgrad
