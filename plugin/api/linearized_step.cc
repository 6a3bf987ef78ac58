#include "mjgrad/linearized_step.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/matrices.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/control_callback.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/append_report.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

struct LinearizedStepBuffers {
  ControlCallback control;
  Linearizer linearizer;
  MatrixReplay replay;
  SlotValues slots;
};

absl::Status OutOfScope(const char* name, const char* flag) {
  return absl::FailedPreconditionError(absl::StrCat(
      name, " is outside what was linearised; set StepScope::", flag,
      ", or that keyword in Python"));
}

}  // namespace

class LinearizedStep::Impl {
 public:
  // A call that fills `outputs` from the step in `self`, which may be null.
  static Status Use(
      const Impl* self, std::span<const OutputArray> outputs,
      Workspace& workspace,
      absl::FunctionRef<absl::Status(LinearizedStepBuffers&)> body) {
    return WorkspaceAccess::Call(workspace, outputs, [&] {
      if (self == nullptr || !self->ready) {
        return absl::FailedPreconditionError(
            "the LinearizedStep is empty; call Linearize first");
      }
      AppendReport(self->reporter.report(),
                   WorkspaceAccess::Reporter(workspace));
      return body(WorkspaceAccess::Get<LinearizedStepBuffers>(workspace));
    });
  }

  absl::Status Check(const Matrix& matrix) const {
    if (matrix.values.empty()) return absl::OkStatus();
    if (matrix.rows == Rows::kSensors && !scope.sensors)
      return OutOfScope(matrix.name, "sensors");
    if (matrix.columns > InputGroup::kCtrl && !scope.external)
      return OutOfScope(matrix.name, "external");
    return CheckSize(matrix.name, matrix.values, sizes.Entries(matrix));
  }

  absl::Status Check(const StepInputs<const double>& inputs,
                     const StepOutputs<const double>& outputs) const {
    if (!outputs.sensors.empty() && !scope.sensors)
      return OutOfScope("sensors", "sensors");
    const std::size_t nx = sizes.Count(Rows::kNextState);
    MJGRAD_RETURN_IF_ERROR(CheckSize("state", inputs.state, nx));
    MJGRAD_RETURN_IF_ERROR(CheckSize("ctrl", inputs.ctrl, sizes.nu));
    MJGRAD_RETURN_IF_ERROR(CheckSize("next_state", outputs.next_state, nx));
    return CheckSize("sensors", outputs.sensors, sizes.nsensordata);
  }

  void Clear() {
    ready = false;
    next_state.clear();
    sensors.clear();
  }

  void KeepValues() {
    for (const auto* part : {&step.end.qpos, &step.end.qvel, &step.end.act})
      next_state.insert(next_state.end(), part->begin(), part->end());
    for (const Var& sensor : step.sensors) sensors.push_back(sensor.value);
    ready = true;
  }

  bool ready = false;
  StepScope scope;
  StepSizes sizes;
  Linearization step;
  ReportWriter reporter;
  std::vector<double> next_state;
  std::vector<double> sensors;
};

LinearizedStep::LinearizedStep() = default;
LinearizedStep::~LinearizedStep() = default;
LinearizedStep::LinearizedStep(LinearizedStep&&) noexcept = default;
LinearizedStep& LinearizedStep::operator=(LinearizedStep&&) noexcept = default;

Status LinearizedStep::Linearize(const mjModel* m, mjData* d,
                                 const StepOptions& options,
                                 const StepScope& scope, Workspace& workspace) {
  if (impl_ != nullptr) impl_->Clear();
  return WorkspaceAccess::Call(workspace, {}, [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    if (impl_ == nullptr) impl_ = std::make_unique<Impl>();
    LinearizationRequest request = RequestFor(options);
    request.outputs = true;
    request.sensors = scope.sensors;
    request.active = {.state = true,
                      .ctrl = true,
                      .joint_force = scope.external,
                      .body_force = scope.external,
                      .mocap = scope.external};
    auto& buffers = WorkspaceAccess::Get<LinearizedStepBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    MJGRAD_RETURN_IF_ERROR(buffers.control.With(m, d, reporter, [&] {
      return buffers.linearizer.Linearize(m, d, request, reporter, impl_->step);
    }));
    impl_->scope = scope;
    impl_->sizes = StepSizes::Of(m);
    impl_->reporter.Clear();
    AppendReport(reporter.report(), impl_->reporter);
    impl_->KeepValues();
    return absl::OkStatus();
  });
}

std::span<const double> LinearizedStep::next_state() const {
  if (impl_ == nullptr) return {};
  return impl_->next_state;
}

std::span<const double> LinearizedStep::sensors() const {
  if (impl_ == nullptr) return {};
  return impl_->sensors;
}

Status LinearizedStep::Jacobians(const TransitionJacobians& jacobians,
                                 Workspace& workspace) {
  const auto matrices = MatricesOf(jacobians);
  std::array<OutputArray, matrices.size()> outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = {matrices[i].name, matrices[i].values,
                  matrices[i].values.size()};
  return Impl::Use(impl_.get(), outputs, workspace, [&](auto& buffers) {
    for (const Matrix& matrix : matrices)
      MJGRAD_RETURN_IF_ERROR(impl_->Check(matrix));
    return buffers.replay.Compute(impl_->sizes, impl_->step, matrices);
  });
}

Status LinearizedStep::Jvp(const StepInputs<const double>& direction,
                           const StepOutputs<double>& result,
                           Workspace& workspace) {
  return Impl::Use(
      impl_.get(), ArraysOf(result), workspace, [&](auto& buffers) {
        MJGRAD_RETURN_IF_ERROR(
            impl_->Check(direction, {result.next_state, result.sensors}));
        return ApplyForward(impl_->step, direction, result, buffers.slots);
      });
}

Status LinearizedStep::Vjp(const StepOutputs<const double>& weights,
                           const StepInputs<double>& result,
                           Workspace& workspace) {
  return Impl::Use(
      impl_.get(), ArraysOf(result), workspace, [&](auto& buffers) {
        MJGRAD_RETURN_IF_ERROR(
            impl_->Check({result.state, result.ctrl}, weights));
        return ApplyBackward(impl_->step, weights, result, buffers.slots);
      });
}

}  // namespace mjgrad
