#include "plugin/finite_difference/differencer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// slope = Σ weight × (f(step) − f(0)). Unused points have zero weight.
struct StencilPoint {
  double step = 0;
  double weight = 0;
};
using Stencil = std::array<StencilPoint, 2>;

Stencil OneSided(double step, bool second_order) {
  if (!second_order) return {{{step, 1 / step}}};
  return {{{step, 2 / step}, {2 * step, -0.5 / step}}};
}

Stencil StencilFor(const mjModel* m, const TracedInputs& inputs, int index,
                   const DifferenceScheme& scheme) {
  using enum DifferenceScheme::Side;
  const double eps = scheme.eps;
  const int control = index - inputs.first(InputGroup::kCtrl);
  if (control >= 0 && control < m->nu && m->actuator_ctrllimited[control] &&
      !Disabled(m, mjDSBL_CLAMPCTRL)) {
    const double value = inputs.all()[index].value;
    const double above_lower = value - m->actuator_ctrlrange[2 * control];
    const double below_upper = m->actuator_ctrlrange[2 * control + 1] - value;
    if (above_lower < 0 || below_upper < 0) return {};  // Clamped.
    if (std::min(above_lower, below_upper) < eps) {
      return OneSided(above_lower < below_upper ? eps : -eps,
                      scheme.side == kCentered);
    }
  }
  if (scheme.side == kCentered) return {{{eps, 0.5 / eps}, {-eps, -0.5 / eps}}};
  return OneSided(eps, false);
}

}  // namespace

absl::Status Differencer::Trace(const mjModel* m, const mjData* nominal,
                                mjData* work, const TracedInputs& inputs,
                                const DifferenceScheme& scheme,
                                Function function, std::span<Var> outputs) {
  const auto evaluate = [&](int index, double step, std::vector<double>& out) {
    mj_copyState(m, nominal, work, mjSTATE_INTEGRATION);
    std::copy_n(nominal->qacc, m->nv, work->qacc);
    if (index >= 0) inputs.Nudge(m, work, index, step);
    out.resize(outputs.size());
    return function(index, step, out);
  };
  MJGRAD_RETURN_IF_ERROR(evaluate(-1, 0, nominal_));

  if (tangents_.size() < outputs.size()) tangents_.resize(outputs.size());
  for (std::size_t row = 0; row < outputs.size(); ++row) tangents_[row].Clear();
  for (int index = 0; index < inputs.size(); ++index) {
    const Var& input = inputs.all()[index];
    if (!input.active()) continue;
    slopes_.assign(outputs.size(), 0);
    for (const auto [step, weight] : StencilFor(m, inputs, index, scheme)) {
      if (weight == 0) continue;
      MJGRAD_RETURN_IF_ERROR(evaluate(index, step, result_));
      for (std::size_t row = 0; row < outputs.size(); ++row) {
        slopes_[row] += weight * (result_[row] - nominal_[row]);
      }
    }
    for (std::size_t row = 0; row < outputs.size(); ++row) {
      tangents_[row].AddTangent(slopes_[row], input);
    }
  }
  for (std::size_t row = 0; row < outputs.size(); ++row) {
    outputs[row] = WithValue(outputs[row].value, tangents_[row].Total());
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
