#include "plugin/traced_step/local_differences.h"

#include "absl/status/status.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

absl::Status LocalDifferences::BindCopy(const Stage& stage) {
  MJGRAD_RETURN_IF_ERROR(stage.status());
  if (stage.model().has_inputs())
    return absl::UnimplementedError("part of the step has no analytic form");
  return copy_.Bind(stage.m(), stage.d(), stage.simulator().reporter());
}

}  // namespace mjgrad
