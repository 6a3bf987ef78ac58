// StepToi: MuJoCo's own step, then its events.

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/workspace_access.h"
#include "plugin/impact/step_resolver.h"
#include "plugin/linearization/version_audit.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/mujoco_plugins/impact_plugin.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

struct StepBuffers {
  std::vector<double> saved;
  VersionAudit audit;
  State start;
  std::vector<double> history;
  StepResolver resolver;
};

// mj_step, with its warnings of a wrong result turned into errors.
absl::Status StepOrFail(const mjModel* m, mjData* d) {
  // A reset clears the counters, so watch the details instead.
  constexpr std::array kWarnings = {mjWARN_BADQACC, mjWARN_BADCTRL,
                                    mjWARN_CONTACTFULL, mjWARN_CNSTRFULL};
  constexpr int kQuiet = -1;
  std::array<int, kWarnings.size()> details;
  for (std::size_t i = 0; i < kWarnings.size(); ++i) {
    details[i] = std::exchange(d->warning[kWarnings[i]].lastinfo, kQuiet);
  }
  const ImpactPluginTakeover takeover(d);
  absl::Status status = TrapErrors(d, [&] { mj_step(m, d); });
  for (std::size_t i = 0; i < kWarnings.size(); ++i) {
    int& detail = d->warning[kWarnings[i]].lastinfo;
    if (detail == kQuiet) {
      detail = details[i];
    } else {
      status.Update(absl::OutOfRangeError(
          kWarnings[i] == mjWARN_BADQACC
              ? absl::StrFormat(
                    "the simulation diverged at the acceleration of %v",
                    Element{m, mjOBJ_JOINT, m->dof_jntid[detail]})
              : mju_warningText(kWarnings[i], detail)));
    }
  }
  return status;
}

}  // namespace

Status StepToi(const mjModel* m, mjData* d, Workspace& workspace) {
  return WorkspaceAccess::Call(workspace, {}, [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    auto& buffers = WorkspaceAccess::Get<StepBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    MJGRAD_RETURN_IF_ERROR(buffers.audit.Check(m, d, reporter));
    buffers.start.ReadFrom(m, d);
    buffers.history.assign(d->history, d->history + m->nhistory);
    buffers.saved.resize(mj_stateSize(m, mjSTATE_INTEGRATION));
    mj_getState(m, d, buffers.saved.data(), mjSTATE_INTEGRATION);
    absl::Cleanup restore = [&] {
      mj_setState(m, d, buffers.saved.data(), mjSTATE_INTEGRATION);
    };

    MJGRAD_RETURN_IF_ERROR(StepOrFail(m, d));
    if (!IsSteppedByOtherLibrary(m)) {
      const Caller caller(m, d, ControlUnder(m->opt.integrator));
      MJGRAD_RETURN_IF_ERROR(buffers.resolver.Resolve(
          m, d, buffers.start, buffers.history, reporter));
    }
    ShowEvents(m, d, reporter.report().events());
    std::move(restore).Cancel();
    return absl::OkStatus();
  });
}

}  // namespace mjgrad
