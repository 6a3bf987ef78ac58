// Inverse and mjgrad_inverse.

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/inverse.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/c_call.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/inverse_linearizer.h"
#include "plugin/linearization/linearization.h"
#include "plugin/linearization/version_audit.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

struct InverseBuffers {
  InverseLinearizer linearizer;
  Linearization linearization;
  JacobianReplay replay;
  std::array<std::vector<double>, 7> transposes;
};

// Of each array in InverseJacobians.
mjtSize InverseArraySize(const mjModel* m, int index) {
  return m->nv * std::array{m->nv, m->nsensordata, m->nC}[index / 3];
}

}  // namespace

Status Inverse(const mjModel* m, mjData* d, const InverseOptions& options,
               const InverseJacobians& jacobians, Workspace& workspace) {
  const std::array arrays = {jacobians.DfDq, jacobians.DfDv, jacobians.DfDa,
                             jacobians.DsDq, jacobians.DsDv, jacobians.DsDa,
                             jacobians.DmDq};
  constexpr std::array kNames = {"DfDq", "DfDv", "DfDa", "DsDq",
                                 "DsDv", "DsDa", "DmDq"};
  constexpr std::array kInputs = {InputGroup::kPosition, InputGroup::kVelocity,
                                  InputGroup::kAcceleration};
  std::array<OutputArray, 7> outputs{};
  for (int i = 0; i < 7; ++i) {
    outputs[i] = {kNames[i], arrays[i],
                  HasSizes(m) ? InverseArraySize(m, i) : arrays[i].size()};
  }
  const auto wanted = [&](auto... index) {
    return (!outputs[index].values.empty() || ...);
  };
  return WorkspaceAccess::Call(workspace, outputs, [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    const Caller caller(m, d);
    MJGRAD_RETURN_IF_ERROR(WorkspaceAccess::Get<VersionAudit>(workspace).Check(
        m, d, WorkspaceAccess::Reporter(workspace)));
    auto& [linearizer, result, replay, transposes] =
        WorkspaceAccess::Get<InverseBuffers>(workspace);
    MJGRAD_RETURN_IF_ERROR(
        linearizer.Linearize(m, d,
                             {.by_position = wanted(0, 3, 6),
                              .by_velocity = wanted(1, 4),
                              .by_acceleration = wanted(2, 5),
                              .subtract_actuation = options.actuation,
                              .inertia = wanted(6),
                              .sensors = wanted(3, 4, 5),
                              .eps = options.eps},
                             WorkspaceAccess::Reporter(workspace), result));

    const int nv = static_cast<int>(m->nv);
    const std::array<std::span<const Var>, 3> rows = {
        std::span(result.outputs).first(nv), result.sensors,
        std::span(result.outputs).subspan(nv)};
    std::array<JacobianBlock, 7> blocks;
    for (int i = 0; i < 7; ++i) {
      transposes[i].resize(arrays[i].size());
      blocks[i] = {rows[i / 3], result.inputs.first(kInputs[i % 3]), nv,
                   transposes[i]};
    }
    replay.Compute(result.tape, blocks);
    for (int i = 0; i < 7; ++i) {
      if (!wanted(i)) continue;
      mju_transpose(arrays[i].data(), transposes[i].data(),
                    static_cast<int>(rows[i / 3].size()), nv);
    }
    return absl::OkStatus();
  });
}

}  // namespace mjgrad

int mjgrad_inverse(const mjModel* m, mjData* d, mjtNum eps,
                   mjtBool flg_actuation, mjtNum* DfDq, mjtNum* DfDv,
                   mjtNum* DfDa, mjtNum* DsDq, mjtNum* DsDv, mjtNum* DsDa,
                   mjtNum* DmDq) {
  return mjgrad::CallFromC("mjgrad_inverse", [&](mjgrad::Workspace& workspace) {
    const auto array = [m](mjtNum* values, int index) {
      return mjgrad::OptionalArray(
          values, mjgrad::HasSizes(m) ? mjgrad::InverseArraySize(m, index) : 0);
    };
    return mjgrad::Inverse(
        m, d, {flg_actuation, eps},
        {array(DfDq, 0), array(DfDv, 1), array(DfDa, 2), array(DsDq, 3),
         array(DsDv, 4), array(DsDa, 5), array(DmDq, 6)},
        workspace);
  });
}
