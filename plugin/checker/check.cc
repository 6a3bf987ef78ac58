#include "mjgrad/check.h"

#include <mujoco/mujoco.h>

#include <cstddef>

#include "absl/status/status.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/memory_limit.h"
#include "plugin/api/workspace_access.h"
#include "plugin/checker/blocks.h"
#include "plugin/checker/reference.h"
#include "plugin/checker/step_slopes.h"
#include "plugin/linearization/control_callback.h"
#include "plugin/linearization/version_audit.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

struct CheckBuffers {
  ControlCallback control;
  VersionAudit audit;
  StepSlopes slopes;
};

absl::Status CheckCandidate(const mjModel* m, const TransitionJacobians& j) {
  // A slope and its uncertainty stand beside each entry.
  MJGRAD_RETURN_IF_ERROR(CheckFitsInMemory(
      3 * (j.A.size() + j.B.size() + j.C.size() + j.D.size())));
  const std::size_t nx = TangentSize(m);
  MJGRAD_RETURN_IF_ERROR(CheckSize("A", j.A, nx * nx));
  MJGRAD_RETURN_IF_ERROR(CheckSize("B", j.B, nx * m->nu));
  MJGRAD_RETURN_IF_ERROR(CheckSize("C", j.C, m->nsensordata * nx));
  return CheckSize("D", j.D, m->nsensordata * m->nu);
}

absl::Status Judge(StepSlopes& slopes, const TransitionJacobians& candidate,
                   TransitionCheck& check) {
  const mjModel* m = slopes.m();
  const int nx = TangentSize(m);
  Reference by_state(slopes, 0, nx,
                     RowBlocks(m, !candidate.A.empty(), !candidate.C.empty()));
  Reference by_ctrl(slopes, nx, static_cast<int>(m->nu),
                    RowBlocks(m, !candidate.B.empty(), !candidate.D.empty()));
  MJGRAD_RETURN_IF_ERROR(by_state.Estimate());
  MJGRAD_RETURN_IF_ERROR(by_ctrl.Estimate());
  check.smooth = by_state.Settle() && by_state.PositionsAddUp();
  check.smooth &= by_ctrl.Settle();
  check.A = by_state.Compare(candidate.A, /*sensors=*/false);
  check.B = by_ctrl.Compare(candidate.B, /*sensors=*/false);
  check.C = by_state.Compare(candidate.C, /*sensors=*/true);
  check.D = by_ctrl.Compare(candidate.D, /*sensors=*/true);
  return absl::OkStatus();
}

}  // namespace

Status CheckTransition(const mjModel* m, mjData* d, const StepOptions& options,
                       const TransitionJacobians& candidate,
                       TransitionCheck& check, Workspace& workspace) {
  check = {};
  return WorkspaceAccess::Call(workspace, {}, [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    MJGRAD_RETURN_IF_ERROR(CheckCandidate(m, candidate));
    auto& buffers = WorkspaceAccess::Get<CheckBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    return buffers.control.With(m, d, reporter, [&] {
      // The reference differences mjgrad's own step.
      MJGRAD_RETURN_IF_ERROR(buffers.audit.Check(m, d, reporter));
      const bool sensors = !candidate.C.empty() || !candidate.D.empty();
      MJGRAD_RETURN_IF_ERROR(buffers.slopes.Reset(m, d, options.time_of_impact,
                                                  sensors, reporter));
      return Judge(buffers.slopes, candidate, check);
    });
  });
}

}  // namespace mjgrad
