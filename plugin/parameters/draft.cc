#include "plugin/parameters/draft.h"

#include <mujoco/mujoco.h>

#include "absl/status/status.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {

absl::Status Draft::Settle() {
  const mjsCompiler& compiler = spec->compiler;
  const bool plain = !compiler.fusestatic && !compiler.discardvisual &&
                     compiler.settotalmass <= 0;
  MJGRAD_RETURN_IF_ERROR(settlement.Settle(spec.get(), first));
  // With meshes, a compilation takes far longer than a copy.
  if (plain) {
    MJGRAD_RETURN_IF_ERROR(TrapErrors(
        nullptr, [&] { unscaled.reset(mj_copyModel(nullptr, first.get())); }));
  } else {
    MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec.get(), unscaled));
  }
  index = SpecIndex(spec.get());
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
