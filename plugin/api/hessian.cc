// The gradient at x ⊕ δ comes in that point's own tangent space. To first
// order, (x ⊕ δ) ⊕ η = x ⊕ (δ + η + ½ δ × η) on a rotation, so it is g + ½ δ ×
// g in the tangent space of x. Central differences cancel the next order.

#include "mjgrad/hessian.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/matrices.h"
#include "plugin/api/rollout_start.h"
#include "plugin/api/workspace_access.h"
#include "plugin/linearization/control_callback.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/append_report.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/gradient_difference.h"
#include "plugin/trajectory/loss_sum.h"

namespace mjgrad {
namespace {

// Adds ½ scale δ × g to each rotation's part of the gradient g.
void Transport(const mjModel* m, double scale, std::span<const double> delta,
               std::span<double> gradient) {
  if (delta.empty() || gradient.empty()) return;
  for (int joint = 0; joint < m->njnt; ++joint) {
    const int type = m->jnt_type[joint];
    if (type != mjJNT_FREE && type != mjJNT_BALL) continue;
    const int dof = m->jnt_dofadr[joint] + (type == mjJNT_FREE ? 3 : 0);
    std::array<double, 3> turn;
    mju_cross(turn.data(), &delta[dof], &gradient[dof]);
    mju_addToScl3(&gradient[dof], turn.data(), scale / 2);
  }
}

// What a step and a rollout share: the line through a state and its controls.
class HessianLine {
 public:
  // Writes the gradient at this start and these controls. `nominal` comes
  // first.
  using Gradient = absl::FunctionRef<absl::Status(
      bool nominal, mjData* start, std::span<const double> controls,
      const StepInputs<double>& gradient)>;

  // Empty `controls` repeat those in `d`.
  absl::Status Multiply(const mjModel* m, const mjData* d, int steps,
                        std::span<const double> controls,
                        const StepOptions& options,
                        const StepInputs<const double>& direction,
                        Gradient gradient, ReportWriter& reporter,
                        const StepInputs<double>& result) {
    const std::size_t nx = TangentSize(m);
    controls_.resize(steps * m->nu);
    MJGRAD_RETURN_IF_ERROR(CheckSize("controls", controls, controls_.size()));
    MJGRAD_RETURN_IF_ERROR(CheckSize("state", direction.state, nx));
    MJGRAD_RETURN_IF_ERROR(CheckSize("ctrl", direction.ctrl, controls_.size()));
    MJGRAD_RETURN_IF_ERROR(CheckSize("state", result.state, nx));
    MJGRAD_RETURN_IF_ERROR(CheckSize("ctrl", result.ctrl, controls_.size()));
    MJGRAD_RETURN_IF_ERROR(start_.Fit(m));
    product_.resize(nx + controls_.size());
    MJGRAD_RETURN_IF_ERROR(difference_.Compute(
        options,
        std::max(LargestEntry(direction.state), LargestEntry(direction.ctrl)),
        [&](double step, std::span<double> values) {
          Move(m, d, controls, direction, step);
          MJGRAD_RETURN_IF_ERROR(
              gradient(step == 0, start_.get(), controls_,
                       {values.first(nx), values.subspan(nx)}));
          Transport(m, step, direction.state, values);
          return absl::OkStatus();
        },
        reporter, product_));
    std::copy_n(product_.data(), result.state.size(), result.state.begin());
    std::copy_n(product_.data() + nx, result.ctrl.size(), result.ctrl.begin());
    return absl::OkStatus();
  }

 private:
  void Move(const mjModel* m, const mjData* d, std::span<const double> controls,
            const StepInputs<const double>& direction, double step) {
    mjData* start = start_.get();
    mj_copyState(m, d, start, mjSTATE_INTEGRATION);
    for (std::size_t i = 0; i < controls_.size(); ++i) {
      controls_[i] = controls.empty() ? d->ctrl[i % m->nu] : controls[i];
      if (step != 0 && !direction.ctrl.empty())
        controls_[i] += step * direction.ctrl[i];
    }
    if (step == 0 || direction.state.empty()) return;
    const double* tangent = direction.state.data();
    mj_integratePos(m, start->qpos, tangent, step);
    mju_addToScl(start->qvel, tangent + m->nv, step, static_cast<int>(m->nv));
    mju_addToScl(start->act, tangent + 2 * m->nv, step,
                 static_cast<int>(m->na));
  }

  ScratchData start_;
  GradientDifference difference_;
  std::vector<double> controls_;
  std::vector<double> product_;
};

// The gradient of weights · (next state ⊖ the nominal one, sensors).
class WeightedStep {
 public:
  absl::Status Gradient(const mjModel* m, const mjData* d,
                        const StepOptions& options,
                        const StepOutputs<const double>& weights, bool nominal,
                        ReportWriter& reporter,
                        const StepInputs<double>& gradient) {
    LinearizationRequest request = RequestFor(options);
    request.active = {.state = true, .ctrl = true};
    request.outputs = true;
    request.sensors = !weights.sensors.empty();
    const std::size_t num_events = reporter.report().events().size();
    MJGRAD_RETURN_IF_ERROR(
        linearizer_.Linearize(m, d, request, reporter, step_));
    if (nominal) {
      nominal_end_ = step_.end;
    } else {
      reporter.KeepEvents(num_events);
    }
    shift_.resize(TangentSize(m));
    StateDifference(m, nominal_end_, step_.end, shift_);
    weights_.assign(weights.next_state.begin(), weights.next_state.end());
    Transport(m, -1, shift_, weights_);
    return ApplyBackward(step_, {weights_, weights.sensors}, gradient, slots_);
  }

 private:
  Linearizer linearizer_;
  Linearization step_;
  State nominal_end_;
  SlotValues slots_;
  std::vector<double> shift_;
  std::vector<double> weights_;
};

struct HessianBuffers {
  HessianLine line;
  ControlCallback control;
  WeightedStep step;
  Workspace rollouts;
};

}  // namespace

Status TransitionHvp(const mjModel* m, mjData* d, const StepOptions& options,
                     const StepOutputs<const double>& weights,
                     const StepInputs<const double>& direction,
                     const StepInputs<double>& result, Workspace& workspace) {
  return WorkspaceAccess::Call(workspace, ArraysOf(result), [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    MJGRAD_RETURN_IF_ERROR(
        CheckSize("next_state", weights.next_state, TangentSize(m)));
    MJGRAD_RETURN_IF_ERROR(
        CheckSize("sensors", weights.sensors, m->nsensordata));
    auto& buffers = WorkspaceAccess::Get<HessianBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    const auto gradient = [&](bool nominal, mjData* start,
                              std::span<const double> ctrl,
                              const StepInputs<double>& values) {
      std::ranges::copy(ctrl, start->ctrl);
      return buffers.step.Gradient(m, start, options, weights, nominal,
                                   reporter, values);
    };
    return buffers.control.With(m, d, reporter, [&] {
      return buffers.line.Multiply(m, d, 1, {}, options, direction, gradient,
                                   reporter, result);
    });
  });
}

Status RolloutHvp(const mjModel* m, const mjData* start,
                  const RolloutProblem& problem,
                  const StepInputs<const double>& direction,
                  const StepInputs<double>& result, Workspace& workspace) {
  return WorkspaceAccess::Call(workspace, ArraysOf(result), [&] {
    auto& origin = WorkspaceAccess::Get<RolloutStart>(workspace);
    MJGRAD_RETURN_IF_ERROR(origin.Choose(m, problem, /*slopes=*/true, start));
    const CallbackProbe::Scope scope = origin.ProbeCallbacks();
    if (problem.steps < 0)
      return absl::InvalidArgumentError("steps must not be negative");
    if (problem.policy.control || problem.policy.backward) {
      return absl::InvalidArgumentError(
          "a Hessian allows no policy, whose backward would add up three "
          "gradients");
    }
    auto& buffers = WorkspaceAccess::Get<HessianBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    RolloutProblem moved = problem;
    moved.initial_state = {};
    const auto gradient = [&](bool nominal, const mjData* from,
                              std::span<const double> controls,
                              const StepInputs<double>& values) {
      moved.controls = controls;
      RolloutResult rolled = {.by_start = values.state,
                              .by_controls = values.ctrl};
      const Status status = Rollout(m, from, moved, rolled, buffers.rollouts);
      if (nominal) AppendReport(buffers.rollouts.report(), reporter);
      return status.ok() ? absl::OkStatus()
                         : absl::AbortedError(status.message());
    };
    return buffers.line.Multiply(m, start, problem.steps, problem.controls,
                                 problem.options, direction, gradient, reporter,
                                 result);
  });
}

}  // namespace mjgrad
