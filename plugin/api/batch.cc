// Spreads rollouts, or the knots of a trajectory, over threads.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <limits>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/memory_limit.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/input_rows.h"

namespace mjgrad {
namespace {

struct BatchBuffers {
  ScratchData knot;
  ReportWriter notes;  // Of all the items that this workspace ran.
  std::size_t failed_item = 0;
  absl::Status failure;
};

using Item = absl::FunctionRef<Status(std::size_t, Workspace&)>;

// Takes items until none is left. It runs on its own thread, so must not throw.
void Work(std::atomic<std::size_t>& next, std::size_t count, Item run,
          Workspace& workspace) {
  auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
  for (std::size_t item = next++; item < count; item = next++) {
    absl::Status failure = TrapExceptions([&] {
      const Status status = run(item, workspace);
      buffers.notes.AddNotesOf(workspace.report());
      return status.ok() ? absl::OkStatus()
                         : absl::AbortedError(status.message());
    });
    if (failure.ok() || buffers.failed_item < count) continue;
    buffers.failed_item = item;
    buffers.failure = std::move(failure);
  }
}

// Each item depends on its own inputs alone, so the schedule cannot show.
absl::Status RunItems(const char* noun, std::size_t count,
                      std::span<Workspace> workspaces, Item run) {
  for (Workspace& workspace : workspaces) {
    auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
    buffers.notes.Clear();
    buffers.failed_item = count;
  }
  std::atomic<std::size_t> next = 0;
  {
    std::vector<std::jthread> threads;
    try {
      for (Workspace& workspace : workspaces.subspan(1))
        threads.emplace_back([&] { Work(next, count, run, workspace); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The threads that did start take the work.
    }
    Work(next, count, run, workspaces[0]);
  }

  ReportWriter& reporter = WorkspaceAccess::Reporter(workspaces[0]);
  reporter.Clear();
  const BatchBuffers* first = nullptr;
  for (Workspace& workspace : workspaces) {
    const auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
    reporter.AddNotesOf(buffers.notes.report());
    if (first == nullptr || buffers.failed_item < first->failed_item)
      first = &buffers;
  }
  if (first->failed_item == count) return absl::OkStatus();
  return absl::AbortedError(absl::StrFormat(
      "%s %d: %s", noun, first->failed_item, first->failure.message()));
}

Status RunBatch(const char* noun, std::size_t count,
                std::span<Workspace> workspaces, Item run) {
  if (workspaces.empty()) return Status("a batch needs at least one Workspace");
  workspaces =
      workspaces.first(std::clamp<std::size_t>(count, 1, workspaces.size()));
  const absl::Status status =
      TrapExceptions([&] { return RunItems(noun, count, workspaces, run); });
  return status.ok() ? Status() : Status(std::string(status.message()));
}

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

  std::size_t knots = 0;
  if (const absl::Status status =
          CountKnots(m, d, states, controls, external, jacobians, knots);
      !status.ok()) {
    return fail(jacobians, status);
  }
  return RunBatch(
      "knot", knots, workspaces, [&](std::size_t k, Workspace& workspace) {
        TransitionJacobians own = jacobians;
        ForEachArray(own, [&](std::span<double>& array) {
          array =
              array.subspan(k * (array.size() / knots), array.size() / knots);
        });
        ScratchData& scratch =
            WorkspaceAccess::Get<BatchBuffers>(workspace).knot;
        const absl::Status fitted =
            TrapExceptions([&] { return scratch.Fit(m); });
        if (!fitted.ok()) return fail(own, fitted);
        mjData* knot = scratch.get();
        mj_copyState(m, d, knot, mjSTATE_INTEGRATION);
        knot->time += static_cast<double>(k) * m->opt.timestep;
        mj_setState(m, knot, &states[k * (states.size() / knots)],
                    mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
        SetInputs(RowsOfInputs(m, controls, external), k, knot);
        return Transition(m, knot, options, own, workspace);
      });
}

}  // namespace mjgrad
