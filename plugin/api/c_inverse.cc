// mjgrad_inverse.

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "absl/status/status.h"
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

// `arrays` is in mjd_inverseFD's order: force by q, v and a, sensors likewise,
// and inertia by q.
Status InverseDerivative(const mjModel* m, mjData* d, double eps,
                         bool actuation, const std::array<mjtNum*, 7>& arrays,
                         Workspace& workspace) {
  constexpr std::array kNames = {"DfDq", "DfDv", "DfDa", "DsDq",
                                 "DsDv", "DsDa", "DmDq"};
  constexpr std::array kInputs = {InputGroup::kPosition, InputGroup::kVelocity,
                                  InputGroup::kAcceleration};
  std::array<OutputArray, 7> outputs{};
  for (int i = 0; i < 7 && HasSizes(m); ++i) {
    const std::span<double> values = OptionalArray(
        arrays[i], m->nv * std::array{m->nv, m->nsensordata, m->nC}[i / 3]);
    outputs[i] = {kNames[i], values, values.size()};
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
                              .subtract_actuation = actuation,
                              .inertia = wanted(6),
                              .sensors = wanted(3, 4, 5),
                              .eps = eps},
                             WorkspaceAccess::Reporter(workspace), result));

    const int nv = static_cast<int>(m->nv);
    const std::array<std::span<const Var>, 3> rows = {
        std::span(result.outputs).first(nv), result.sensors,
        std::span(result.outputs).subspan(nv)};
    std::array<JacobianBlock, 7> blocks;
    for (int i = 0; i < 7; ++i) {
      transposes[i].resize(outputs[i].size);
      blocks[i] = {rows[i / 3], result.inputs.first(kInputs[i % 3]), nv,
                   transposes[i]};
    }
    replay.Compute(result.tape, blocks);
    for (int i = 0; i < 7; ++i) {
      if (!wanted(i)) continue;
      mju_transpose(arrays[i], transposes[i].data(),
                    static_cast<int>(rows[i / 3].size()), nv);
    }
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace mjgrad

int mjgrad_inverse(const mjModel* m, mjData* d, mjtNum eps,
                   mjtBool flg_actuation, mjtNum* DfDq, mjtNum* DfDv,
                   mjtNum* DfDa, mjtNum* DsDq, mjtNum* DsDv, mjtNum* DsDa,
                   mjtNum* DmDq) {
  return mjgrad::CallFromC("mjgrad_inverse", [&](mjgrad::Workspace& workspace) {
    return mjgrad::InverseDerivative(m, d, eps, flg_actuation,
                                     {DfDq, DfDv, DfDa, DsDq, DsDv, DsDa, DmDq},
                                     workspace);
  });
}
