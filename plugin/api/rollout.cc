#include "mjgrad/rollout.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/parameters_access.h"
#include "plugin/api/rollout_start.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/input_rows.h"
#include "plugin/trajectory/rollout_runner.h"

namespace mjgrad {
namespace {

bool WantsParameters(const RolloutResult& result) {
  return !result.by_parameters.empty() ||
         !result.jacobians.sensors_by_parameters.empty() ||
         !result.jacobians.states_by_parameters.empty();
}

}  // namespace

Status Rollout(const mjModel* m, const mjData* start,
               const RolloutProblem& problem, RolloutResult& result,
               Workspace& workspace) {
  const bool sized =
      m != nullptr && problem.steps >= 0 &&
      (problem.parameters != nullptr || !WantsParameters(result));
  const auto array = [sized](const char* name, std::span<double> values,
                             const auto& size) {
    return OutputArray{
        name, values, sized ? static_cast<std::size_t>(size()) : values.size()};
  };
  const mjtSize steps = problem.steps;
  const RolloutJacobians& jacobians = result.jacobians;
  const int np = problem.parameters != nullptr ? problem.parameters->size() : 0;
  const std::array outputs = {
      array("by_parameters", result.by_parameters, [&] { return np; }),
      array("sensors_by_parameters", jacobians.sensors_by_parameters,
            [&] { return (steps + 1) * m->nsensordata * np; }),
      array("sensors_by_start", jacobians.sensors_by_start,
            [&] { return (steps + 1) * m->nsensordata * TangentSize(m); }),
      array("states_by_parameters", jacobians.states_by_parameters,
            [&] { return (steps + 1) * TangentSize(m) * np; }),
      array("states_by_start", jacobians.states_by_start,
            [&] { return (steps + 1) * TangentSize(m) * TangentSize(m); }),
      array("by_start", result.by_start, [&] { return TangentSize(m); }),
      array("by_controls", result.by_controls, [&] { return steps * m->nu; }),
      array("by_qfrc_applied", result.by_qfrc_applied, [&] { return m->nv; }),
      array("by_xfrc_applied", result.by_xfrc_applied,
            [&] { return 6 * m->nbody; }),
      array("by_external.qfrc_applied", result.by_external.qfrc_applied,
            [&] { return steps * m->nv; }),
      array("by_external.xfrc_applied", result.by_external.xfrc_applied,
            [&] { return steps * 6 * m->nbody; }),
      array("by_external.mocap", result.by_external.mocap,
            [&] { return steps * 6 * m->nmocap; }),
      array("states", result.states,
            [&] { return (steps + 1) * (m->nq + m->nv + m->na); }),
      array("sensors", result.sensors,
            [&] { return (steps + 1) * m->nsensordata; }),
      OutputArray{"the loss", {&result.loss, 1}, 1}};
  // All but the last three are derivatives.
  const bool slopes =
      problem.policy.backward ||
      std::any_of(outputs.begin(), outputs.end() - 3,
                  [](const OutputArray& each) { return !each.values.empty(); });
  return WorkspaceAccess::Call(workspace, outputs, [&] {
    auto& origin = WorkspaceAccess::Get<RolloutStart>(workspace);
    MJGRAD_RETURN_IF_ERROR(origin.Choose(m, problem, slopes, start));
    const CallbackProbe::Scope scope = origin.ProbeCallbacks();
    if (steps < 0)
      return absl::InvalidArgumentError("steps must not be negative");
    for (const InputRows& input :
         RowsOfInputs(m, problem.controls, problem.external)) {
      MJGRAD_RETURN_IF_ERROR(
          CheckSize(input.name, input.rows, steps * input.width));
    }
    absl::StatusOr<const TangentMap*> tangents = nullptr;
    if (WantsParameters(result))
      tangents = ParametersAccess::Tangents(problem.parameters, m);
    MJGRAD_RETURN_IF_ERROR(tangents.status());
    const absl::StatusOr<SensorCalibration> calibration =
        ParametersAccess::Calibration(problem.parameters, m);
    MJGRAD_RETURN_IF_ERROR(calibration.status());
    const Caller caller(m, nullptr);
    return WorkspaceAccess::Get<RolloutRunner>(workspace).Run(
        m, start, problem, *tangents, *calibration,
        WorkspaceAccess::Reporter(workspace), result);
  });
}

Status AddQposGradient(const mjModel* m, std::span<const double> qpos,
                       std::span<const double> by_qpos,
                       std::span<double> by_state) {
  if (m == nullptr) return Status("the mjModel is null");
  if (std::ssize(qpos) != m->nq || std::ssize(by_qpos) != m->nq ||
      std::ssize(by_state) < m->nv) {
    return Status(absl::StrFormat(
        "qpos and by_qpos need %d entries, and by_state at least %d", m->nq,
        m->nv));
  }
  for (int joint = 0; joint < m->njnt; ++joint) {
    int address = m->jnt_qposadr[joint];
    int dof = m->jnt_dofadr[joint];
    const int type = m->jnt_type[joint];
    const int translations = type == mjJNT_FREE   ? 3
                             : type == mjJNT_BALL ? 0
                                                  : 1;
    for (int k = 0; k < translations; ++k)
      by_state[dof++] += by_qpos[address++];
    if (translations == 1) continue;
    // δq = ½ q δφ, so the gradient by φ is ½ vec(q* g).
    std::array<double, 4> conjugate;
    std::array<double, 4> product;
    mju_negQuat(conjugate.data(), &qpos[address]);
    mju_mulQuat(product.data(), conjugate.data(), &by_qpos[address]);
    mju_addToScl3(&by_state[dof], &product[1], 0.5);
  }
  return {};
}

}  // namespace mjgrad
