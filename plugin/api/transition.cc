#include "mjgrad/transition.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/matrices.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/linearization/control_callback.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

using Function = LinearizationRequest::Function;

struct DerivativeBuffers {
  ControlCallback control;
  Linearizer linearizer;
  Linearization linearization;
  MatrixReplay replay;
  SlotValues slots;
  std::vector<double> direction;
};

absl::Status Linearize(const mjModel* m, mjData* d,
                       const LinearizationRequest& request,
                       Workspace& workspace) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
  auto& buffers = WorkspaceAccess::Get<DerivativeBuffers>(workspace);
  ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
  return buffers.control.With(m, d, reporter, [&] {
    return buffers.linearizer.Linearize(m, d, request, reporter,
                                        buffers.linearization);
  });
}

// Only what the wanted matrices need is traced.
template <std::size_t N>
Status ComputeMatrices(const mjModel* m, mjData* d,
                       LinearizationRequest request,
                       const std::array<Matrix, N>& matrices,
                       Workspace& workspace) {
  std::array<OutputArray, N> outputs;
  for (std::size_t i = 0; i < N; ++i) {
    const auto& [name, values, rows, columns] = matrices[i];
    outputs[i] = {name, values, values.size()};
    if (values.empty()) continue;
    if (m != nullptr) outputs[i].size = StepSizes::Of(m).Entries(matrices[i]);
    (rows == Rows::kSensors ? request.sensors : request.outputs) = true;
    request.active.state |= columns == InputGroup::kPosition;
    request.active.ctrl |= columns == InputGroup::kCtrl;
    request.active.joint_force |= columns == InputGroup::kJointForce;
    request.active.body_force |= columns == InputGroup::kBodyForce;
    request.active.mocap |= columns == InputGroup::kMocap;
  }
  return WorkspaceAccess::Call(workspace, outputs, [&] {
    MJGRAD_RETURN_IF_ERROR(Linearize(m, d, request, workspace));
    auto& buffers = WorkspaceAccess::Get<DerivativeBuffers>(workspace);
    return buffers.replay.Compute(StepSizes::Of(m), buffers.linearization,
                                  matrices);
  });
}

// Linearises for a product, whose four vectors say what it needs.
absl::Status LinearizeForProduct(const mjModel* m, mjData* d,
                                 const StepOptions& options,
                                 const StepInputs<const double>& inputs,
                                 const StepOutputs<const double>& outputs,
                                 bool inputs_are_direction,
                                 Workspace& workspace) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
  MJGRAD_RETURN_IF_ERROR(CheckSize("state", inputs.state, TangentSize(m)));
  MJGRAD_RETURN_IF_ERROR(CheckSize("ctrl", inputs.ctrl, m->nu));
  MJGRAD_RETURN_IF_ERROR(
      CheckSize("next_state", outputs.next_state, TangentSize(m)));
  MJGRAD_RETURN_IF_ERROR(CheckSize("sensors", outputs.sensors, m->nsensordata));
  LinearizationRequest request = RequestFor(options);
  request.active = {.state = !inputs.state.empty(),
                    .ctrl = !inputs.ctrl.empty()};
  request.outputs = !outputs.next_state.empty();
  request.sensors = !outputs.sensors.empty();
  if (inputs_are_direction) {
    std::vector<double>& direction =
        WorkspaceAccess::Get<DerivativeBuffers>(workspace).direction;
    direction.assign(TangentSize(m) + m->nu, 0);
    std::ranges::copy(inputs.state, direction.begin());
    std::ranges::copy(inputs.ctrl, direction.begin() + TangentSize(m));
    request.scheme.direction = direction;
  }
  return Linearize(m, d, request, workspace);
}

}  // namespace

Status Transition(const mjModel* m, mjData* d, const StepOptions& options,
                  const TransitionJacobians& jacobians, Workspace& workspace) {
  return ComputeMatrices(m, d, RequestFor(options), MatricesOf(jacobians),
                         workspace);
}

Status TransitionByDifferences(const mjModel* m, mjData* d,
                               const StepOptions& options,
                               const TransitionJacobians& jacobians,
                               Workspace& workspace) {
  LinearizationRequest request = RequestFor(options);
  request.by_differences = true;
  return ComputeMatrices(m, d, request, MatricesOf(jacobians), workspace);
}

Status Acceleration(const mjModel* m, mjData* d, const StepOptions& options,
                    const AccelerationJacobians& jacobians,
                    Workspace& workspace) {
  using enum InputGroup;
  using enum Rows;
  LinearizationRequest request = RequestFor(options);
  request.function = Function::kForward;
  const std::array<Matrix, 7> matrices = {
      {{"qacc_by_state", jacobians.qacc_by_state, kQacc, kPosition},
       {"qacc_by_ctrl", jacobians.qacc_by_ctrl, kQacc, kCtrl},
       {"act_dot_by_state", jacobians.act_dot_by_state, kActDot, kPosition},
       {"act_dot_by_ctrl", jacobians.act_dot_by_ctrl, kActDot, kCtrl},
       {"qacc_by.qfrc_applied", jacobians.qacc_by.qfrc_applied, kQacc,
        kJointForce},
       {"qacc_by.xfrc_applied", jacobians.qacc_by.xfrc_applied, kQacc,
        kBodyForce},
       {"qacc_by.mocap", jacobians.qacc_by.mocap, kQacc, kMocap}}};
  return ComputeMatrices(m, d, request, matrices, workspace);
}

Status TransitionJvp(const mjModel* m, mjData* d, const StepOptions& options,
                     const StepInputs<const double>& direction,
                     const StepOutputs<double>& result, Workspace& workspace) {
  return WorkspaceAccess::Call(workspace, ArraysOf(result), [&] {
    MJGRAD_RETURN_IF_ERROR(LinearizeForProduct(
        m, d, options, direction, {result.next_state, result.sensors},
        /*inputs_are_direction=*/true, workspace));
    auto& buffers = WorkspaceAccess::Get<DerivativeBuffers>(workspace);
    return ApplyForward(buffers.linearization,
                        {.state = direction.state, .ctrl = direction.ctrl},
                        result, buffers.slots);
  });
}

Status TransitionVjp(const mjModel* m, mjData* d, const StepOptions& options,
                     const StepOutputs<const double>& weights,
                     const StepInputs<double>& result, Workspace& workspace) {
  return WorkspaceAccess::Call(workspace, ArraysOf(result), [&] {
    MJGRAD_RETURN_IF_ERROR(
        LinearizeForProduct(m, d, options, {result.state, result.ctrl}, weights,
                            /*inputs_are_direction=*/false, workspace));
    auto& buffers = WorkspaceAccess::Get<DerivativeBuffers>(workspace);
    return ApplyBackward(buffers.linearization, weights, result, buffers.slots);
  });
}

}  // namespace mjgrad
