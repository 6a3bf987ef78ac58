// Spreads rollouts, or the knots of a trajectory, over threads.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/memory_limit.h"
#include "plugin/api/parallel.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/trajectory/input_rows.h"

namespace mjgrad {
namespace {

struct KnotBuffers {
  ScratchData knot;
  CallbackProbe probe;
};

template <typename Visit>
void ForEachArray(TransitionJacobians& j, const Visit& visit) {
  for (std::span<double>* array :
       {&j.A, &j.B, &j.C, &j.D, &j.next_state_by.qfrc_applied,
        &j.next_state_by.xfrc_applied, &j.next_state_by.mocap,
        &j.sensors_by.qfrc_applied, &j.sensors_by.xfrc_applied,
        &j.sensors_by.mocap}) {
    visit(*array);
  }
}

absl::Status CountKnots(const mjModel* m, const mjData* d,
                        std::span<const double> states,
                        std::span<const double> controls,
                        const ExternalInputs& external,
                        TransitionJacobians jacobians, std::size_t& knots) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
  const std::size_t size = m->nq + m->nv + m->na;
  knots = size > 0 ? states.size() / size : 0;
  bool divides = states.size() == knots * size;
  ForEachArray(jacobians, [&](std::span<double> array) {
    divides &= knots > 0 ? array.size() % knots == 0 : array.empty();
  });
  if (!divides) {
    return absl::InvalidArgumentError(
        absl::StrFormat("states needs %d entries for each knot, and each "
                        "Jacobian array one matrix for each",
                        size));
  }
  for (const InputRows& input : RowsOfInputs(m, controls, external)) {
    MJGRAD_RETURN_IF_ERROR(
        CheckSize(input.name, input.rows, knots * input.width));
  }
  return absl::OkStatus();
}

}  // namespace

Status ForEachInBatch(
    std::size_t count, std::span<Workspace> workspaces,
    const std::function<void(std::size_t, std::size_t)>& run) {
  return RunBatch("item", count, workspaces,
                  [&](std::size_t i, Workspace& workspace) {
                    WorkspaceAccess::Reporter(workspace).Clear();
                    run(i, &workspace - workspaces.data());
                    return Status();
                  });
}

Status RolloutBatch(const mjModel* m, std::span<const mjData* const> starts,
                    std::span<const RolloutProblem> problems,
                    std::span<RolloutResult> results,
                    std::span<Workspace> workspaces) {
  if (starts.size() != problems.size() || results.size() != problems.size()) {
    return Status("starts, problems and results must be equally long");
  }
  return RunBatch("rollout", problems.size(), workspaces,
                  [&](std::size_t i, Workspace& workspace) {
                    return Rollout(m, starts[i], problems[i], results[i],
                                   workspace);
                  });
}

Status TransitionBatch(const mjModel* m, const mjData* d,
                       std::span<const double> states,
                       std::span<const double> controls,
                       const StepOptions& options,
                       const TransitionJacobians& jacobians,
                       std::span<Workspace> workspaces) {
  return TransitionBatchWithInputs(m, d, states, controls, options, jacobians,
                                   workspaces, {});
}

Status TransitionBatchWithInputs(const mjModel* m, const mjData* d,
                                 std::span<const double> states,
                                 std::span<const double> controls,
                                 const StepOptions& options,
                                 const TransitionJacobians& jacobians,
                                 std::span<Workspace> workspaces,
                                 const ExternalInputs& external) {
  const auto fail = [](TransitionJacobians outputs,
                       const absl::Status& status) {
    ForEachArray(outputs, [](std::span<double> array) {
      std::ranges::fill(array, std::numeric_limits<double>::quiet_NaN());
    });
    return Status(std::string(status.message()));
  };
  std::size_t count = 0;
  TransitionJacobians all = jacobians;
  ForEachArray(all, [&](std::span<double> array) { count += array.size(); });
  if (const absl::Status status = CheckFitsInMemory(count); !status.ok())
    return Status(std::string(status.message()));

  CallbackWatch unused;  // Without a workspace, RunBatch fails.
  CallbackWatch* watch = &unused;
  std::size_t knots = 0;
  const absl::Status prepared = TrapExceptions([&] {
    if (!workspaces.empty())
      watch = &WorkspaceAccess::Get<CallbackWatch>(workspaces[0]);
    MJGRAD_RETURN_IF_ERROR(watch->Begin(m, d, options, /*slopes=*/true));
    return CountKnots(m, d, states, controls, external, jacobians, knots);
  });
  if (!prepared.ok()) return fail(jacobians, prepared);
  return RunBatch(
      "knot", knots, workspaces, [&](std::size_t k, Workspace& workspace) {
        TransitionJacobians own = jacobians;
        ForEachArray(own, [&](std::span<double>& array) {
          array =
              array.subspan(k * (array.size() / knots), array.size() / knots);
        });
        mjData* knot = nullptr;
        const absl::Status placed = TrapExceptions([&] {
          auto& buffers = WorkspaceAccess::Get<KnotBuffers>(workspace);
          MJGRAD_RETURN_IF_ERROR(buffers.knot.Fit(m));
          knot = buffers.knot.get();
          mj_copyState(m, d, knot, mjSTATE_INTEGRATION);
          knot->time += static_cast<double>(k) * m->opt.timestep;
          mj_setState(m, knot, &states[k * (states.size() / knots)],
                      mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
          SetInputs(RowsOfInputs(m, controls, external), k, knot);
          return CheckModelAndData(m, knot);
        });
        if (!placed.ok()) return fail(own, placed);
        const CallbackProbe::Scope scope(
            WorkspaceAccess::Get<KnotBuffers>(workspace).probe, *watch);
        return Transition(m, knot, options, own, workspace);
      });
}

}  // namespace mjgrad
