// The Simulator's integrators, in which each tree may have a length of its own.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/converged_step/islands.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

// Both buffers have the same layout. All is taken but the plugins' pointers.
void Simulator::Adopt(const mjData* source) {
  ++evaluation_;
  at_later_stage_ = false;
  auto* const to = static_cast<char*>(d()->buffer);
  const auto* const from = static_cast<const char*>(source->buffer);
  const auto offset = [to](const std::uintptr_t* pointer) {
    return reinterpret_cast<const char*>(pointer) - to;
  };
  const auto skipped = offset(d()->plugin_data);
  const auto resumed = offset(d()->plugin_data + model_->nplugin);
  std::memcpy(to, from, skipped);
  std::memcpy(to + resumed, from + resumed, source->nbuffer - resumed);
}

absl::Status Simulator::ReturnToStart() {
  return at_later_stage_ ? Forward(/*sensors=*/false) : absl::OkStatus();
}

// Runs an integrator from start_, and puts that state back.
absl::Status Simulator::Integrate(double duration, Integrator integrator,
                                  State& end) {
  mjData* data = d();
  plugin_state_.assign(data->plugin_state,
                       data->plugin_state + model_->npluginstate);
  private_.opt.timestep = duration;
  const absl::Status status =
      TrapErrors(data, [&] { integrator(&private_, data); });
  end.ReadFrom(model_, data);
  start_.WriteTo(data);
  std::ranges::copy(plugin_state_, data->plugin_state);
  return status;
}

// MuJoCo's integrators take one length h. A tree's change of velocity over t is
//   t (M − t D)⁻¹ f = h ((h / t) M − h D)⁻¹ f,
// so they find it from a scaled M, or from a scaled qacc where D is zero.
absl::Status Simulator::Integrate(std::span<const double> durations,
                                  Integrator integrator, State& end) {
  const mjModel* m = model_;
  const auto [shortest, longest] = std::ranges::minmax(durations);
  if (shortest == longest) return Integrate(longest, integrator, end);

  mjData* data = d();
  saved_.assign(data->qacc, data->qacc + m->nv);
  saved_.insert(saved_.end(), data->M, data->M + m->nC);
  for (int dof = 0; dof < m->nv; ++dof) {
    const double share = durations[m->dof_treeid[dof]] / longest;
    if (share == 0) continue;
    data->qacc[dof] *= share;
    for (double& entry :
         std::span(data->M + m->M_rowadr[dof], m->M_rownnz[dof]))
      entry /= share;
  }
  absl::Status status = Integrate(longest, integrator, end);
  std::copy_n(saved_.begin(), m->nv, data->qacc);
  std::copy_n(saved_.begin(), m->nv, data->qacc_warmstart);
  std::copy_n(saved_.begin() + m->nv, m->nC, data->M);

  // Activations need their true length, and so may their part of D.
  if (m->na > 0) {
    status.Update(Integrate(durations.back(), integrator, act_end_));
    end.act = act_end_.act;
  }
  for (int dof = 0; dof < m->nv; ++dof) {
    const double duration = durations[m->dof_treeid[dof]];
    if (duration == 0) {
      end.qvel[dof] = start_.qvel[dof];
    } else if (m->na > 0 && duration == durations.back()) {
      end.qvel[dof] = act_end_.qvel[dof];
    }
  }
  end.time = start_.time + durations.back();
  MovePositions(durations, 1, end.qvel.data(), end.qpos.data());
  return status;
}

// qpos = start_.qpos ⊕ share × duration × rates.
void Simulator::MovePositions(std::span<const double> durations, double share,
                              const double* rates, double* qpos) {
  const double longest = std::ranges::max(durations);
  shift_.assign(model_->nv, 0);
  for (int dof = 0; longest > 0 && dof < model_->nv; ++dof)
    shift_[dof] = durations[model_->dof_treeid[dof]] / longest * rates[dof];
  std::ranges::copy(start_.qpos, qpos);
  mj_integratePos(model_, qpos, shift_.data(), share * longest);
}

// mj_RungeKutta would call mjcb_control, and knows nothing of what is held.
absl::Status Simulator::AdvanceRungeKutta(std::span<const double> durations,
                                          State& end, StageVisitor visit) {
  MJGRAD_RETURN_IF_ERROR(ReturnToStart());
  mjData* data = d();
  const int nv = static_cast<int>(model_->nv);
  const int na = static_cast<int>(model_->na);
  mean_rates_.qpos.assign(nv, 0);
  mean_rates_.qvel.assign(nv, 0);
  mean_rates_.act.assign(na, 0);
  for (int stage = 0;; ++stage) {
    MJGRAD_RETURN_IF_ERROR(visit(stage));
    const double weight = kRungeKuttaWeights[stage];
    mju_addToScl(mean_rates_.qpos.data(), data->qvel, weight, nv);
    mju_addToScl(mean_rates_.qvel.data(), data->qacc, weight, nv);
    mju_addToScl(mean_rates_.act.data(), data->act_dot, weight, na);
    if (stage == 3) break;

    const double node = kRungeKuttaNodes[stage];
    MovePositions(durations, node, data->qvel, data->qpos);
    for (int dof = 0; dof < nv; ++dof) {
      data->qvel[dof] =
          start_.qvel[dof] +
          node * durations[model_->dof_treeid[dof]] * data->qacc[dof];
    }
    const double step = node * durations.back();
    mju_addScl(data->act, start_.act.data(), data->act_dot, step, na);
    data->time = start_.time + step;
    stage_node_ = node;
    mju_copy(data->qacc_warmstart, data->qacc, nv);
    MJGRAD_RETURN_IF_ERROR(Forward(/*sensors=*/false));
  }
  at_later_stage_ = true;
  stage_node_ = 0;

  // An explicit Euler step on the mean rates advances all but the positions.
  start_.WriteTo(data);
  std::ranges::copy(mean_rates_.qvel, data->qacc);
  std::ranges::copy(mean_rates_.act, data->act_dot);
  private_.opt.disableflags |= mjDSBL_EULERDAMP;
  MJGRAD_RETURN_IF_ERROR(Integrate(durations, mj_Euler, end));
  MovePositions(durations, 1, mean_rates_.qpos.data(), end.qpos.data());
  return absl::OkStatus();
}

absl::Status Simulator::Advance(std::span<const double> durations, State& end,
                                StageVisitor visit) {
  start_.ReadFrom(model_, d());
  switch (model_->opt.integrator) {
    case mjINT_RK4:
      return AdvanceRungeKutta(durations, end, visit);
    case mjINT_EULER:
      MJGRAD_RETURN_IF_ERROR(Integrate(durations, mj_Euler, end));
      break;
    case mjINT_IMPLICIT:
    case mjINT_IMPLICITFAST:
      MJGRAD_RETURN_IF_ERROR(Integrate(durations, mj_implicit, end));
      break;
    default:
      return absl::FailedPreconditionError(absl::StrFormat(
          "mjgrad does not know integrator number %d", model_->opt.integrator));
  }
  return visit(0);
}

absl::Status Simulator::Advance(std::span<const double> durations, State& end) {
  return Advance(durations, end, [](int) { return absl::OkStatus(); });
}

absl::Status Simulator::Advance(double duration, State& end) {
  durations_.assign(NumClocks(model_), duration);
  return Advance(durations_, end);
}

}  // namespace mjgrad
