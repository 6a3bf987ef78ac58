#include "plugin/linearization/control_callback.h"

#include <mujoco/mujoco.h>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

absl::Status ControlCallback::With(const mjModel* m, mjData* d,
                                   ReportWriter& reporter,
                                   absl::FunctionRef<absl::Status()> body) {
  const Caller caller(m, d);
  const mjfGeneric callback = mjcb_control;
  if (callback == nullptr || Disabled(m, mjDSBL_ACTUATION)) return body();

  before_.resize(mj_stateSize(m, mjSTATE_INTEGRATION));
  after_.resize(before_.size());
  mj_getState(m, d, before_.data(), mjSTATE_INTEGRATION);
  const absl::Cleanup restore = [&] {
    mj_setState(m, d, before_.data(), mjSTATE_INTEGRATION);
  };
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] {
    mj_fwdPosition(m, d);
    mj_sensorPos(m, d);
    if (Enabled(m, mjENBL_ENERGY)) mj_energyPos(m, d);
    mj_fwdVelocity(m, d);
    mj_sensorVel(m, d);
    if (Enabled(m, mjENBL_ENERGY)) mj_energyVel(m, d);
    callback(m, d);
  }));
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
  mj_getState(m, d, after_.data(), mjSTATE_INTEGRATION);
  // It may have written the very values that were there, so silence would prove
  // nothing.
  reporter.Add(
      Note::Kind::kInfo,
      "mjcb_control %s; what it writes is held fixed, so the derivative is "
      "open-loop",
      after_ != before_ ? "wrote to the inputs" : "changed nothing here");
  return body();
}

}  // namespace mjgrad
