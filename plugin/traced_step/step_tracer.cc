#include "plugin/traced_step/step_tracer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "plugin/converged_step/islands.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/kinks.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// The tangent of q ⊕ h v, as in mj_integratePos.
void IntegratePositions(const mjModel* m, std::span<const Var> position,
                        std::span<const Var> qvel,
                        std::span<const Var> durations, double share,
                        std::span<Var> next) {
  for (int joint = 0; joint < m->njnt; ++joint) {
    int dof = m->jnt_dofadr[joint];
    const Var duration = share * durations[m->dof_treeid[dof]];
    const int type = m->jnt_type[joint];
    const int translations = type == mjJNT_FREE   ? 3
                             : type == mjJNT_BALL ? 0
                                                  : 1;
    for (int k = 0; k < translations; ++k, ++dof) {
      next[dof] = WithValue(0, MultiplyAdd(position[dof], duration, qvel[dof]));
    }
    if (translations == 1) continue;
    // R' = R E, so the local tangent becomes Eᵀ (δq + E's spin).
    const Rotation<Var> turn =
        RotationExp(duration * Vec3v(qvel[dof], qvel[dof + 1], qvel[dof + 2]));
    const Vec3v tangent =
        turn.matrix.Transposed() *
        (Vec3v(position[dof], position[dof + 1], position[dof + 2]) +
         turn.spin);
    std::ranges::copy(tangent.entries, &next[dof]);
  }
}

}  // namespace

void StepTracer::Reset(Simulator& simulator, const TracedInputs& inputs,
                       const ModelInputs* model_inputs,
                       const DifferenceScheme& scheme) {
  simulator_ = &simulator;
  model_.Reset(simulator.m(), model_inputs, inputs.size());
  current_ = inputs;
  next_ = inputs;
  dynamics_.differences().set_scheme(scheme);
  dynamics_.differences().set_time(0);
  stage_.collider_differences().set_scheme(
      scheme.eps, scheme.side == DifferenceScheme::Side::kCentered);
  shared_evaluation_ = traced_evaluation_ = std::nullopt;
}

Stage& StepTracer::BeginStage() {
  shared_evaluation_ = traced_evaluation_ = std::nullopt;
  stage_.Reset(model_, *simulator_, current_);
  return stage_;
}

Stage& StepTracer::BeginSharedStage() {
  BeginStage();
  shared_evaluation_ = simulator_->evaluation();
  return stage_;
}

void StepTracer::EnterStage(const TracedInputs& inputs) {
  if (std::exchange(shared_evaluation_, std::nullopt) !=
      simulator_->evaluation()) {
    stage_.Reset(model_, *simulator_, inputs);
  }
}

absl::Status StepTracer::TraceDynamicsAt(const TracedInputs& inputs) {
  if (traced_evaluation_ == simulator_->evaluation()) return absl::OkStatus();
  traced_evaluation_ = simulator_->evaluation();
  EnterStage(inputs);
  return dynamics_.TraceForward(stage_);
}

absl::Status StepTracer::TraceCorrected(const TracedInputs& inputs,
                                        const State& end) {
  MJGRAD_RETURN_IF_ERROR(TraceDynamicsAt(inputs));
  if (correction_ != nullptr)
    return correction_->Apply(stage_, dynamics_, duration_values_, end);
  NoteRockingFaces(stage_);
  return absl::OkStatus();
}

absl::Status StepTracer::TraceDynamics() { return TraceDynamicsAt(current_); }

void StepTracer::Integrate(std::span<const Var> qvel, std::span<const Var> qacc,
                           std::span<const Var> durations, double share,
                           TracedInputs& to) const {
  using enum InputGroup;
  for (std::size_t i = 0; i < qacc.size(); ++i) {
    const Var duration = share * durations[model_.m()->dof_treeid[i]];
    to[kVelocity][i] = MultiplyAdd(current_[kVelocity][i], duration, qacc[i]);
  }
  IntegratePositions(model_.m(), current_[kPosition], qvel, durations, share,
                     to[kPosition]);
}

// Semi-implicit: the new velocity moves the positions.
absl::Status StepTracer::VisitSingleStage(std::span<const Var> durations,
                                          const State& end) {
  using enum InputGroup;
  rates_.resize(model_.m()->nv);
  if (traced_evaluation_ != simulator_->evaluation() &&
      correction_ == nullptr &&
      ImplicitDamping::CanSkipAcceleration(*simulator_)) {
    EnterStage(current_);
    MJGRAD_RETURN_IF_ERROR(
        damping_.TraceWithDynamics(stage_, dynamics_, durations, rates_));
  } else {
    MJGRAD_RETURN_IF_ERROR(TraceCorrected(current_, end));
    damping_.Trace(stage_, dynamics_, durations, rates_);
  }
  Integrate(next_[kVelocity], rates_, durations, 1, next_);
  const Actuation& actuation = dynamics_.actuation();
  actuation.Advance(stage_, current_[kAct], actuation.act_dot(),
                    durations.back(), next_[kAct]);
  return stage_.status();
}

absl::Status StepTracer::VisitRungeKutta(int index,
                                         std::span<const Var> durations) {
  using enum InputGroup;
  const Actuation& actuation = dynamics_.actuation();
  rates_.clear();
  for (const std::span<const Var> part :
       {stage_.qvel(), dynamics_.qacc(), actuation.act_dot()}) {
    rates_.insert(rates_.end(), part.begin(), part.end());
  }
  if (index == 0) mean_rates_.assign(rates_.size(), Var());
  for (std::size_t i = 0; i < rates_.size(); ++i) {
    mean_rates_[i] += kRungeKuttaWeights[index] * rates_[i];
  }

  const std::size_t nv = model_.m()->nv;
  const bool last = index == 3;
  const std::span<const Var> rates = last ? mean_rates_ : rates_;
  const double share = last ? 1 : kRungeKuttaNodes[index];
  const Var step = share * durations.back();
  const std::span<const Var> act_dot = rates.subspan(2 * nv);
  Integrate(rates.first(nv), rates.subspan(nv, nv), durations, share, next_);
  if (last) {
    actuation.Advance(stage_, current_[kAct], act_dot, step, next_[kAct]);
  } else {
    for (std::size_t i = 0; i < act_dot.size(); ++i) {
      next_[kAct][i] = MultiplyAdd(current_[kAct][i], step, act_dot[i]);
    }
  }
  return stage_.status();
}

absl::Status StepTracer::Advance(const Var& duration, State& end) {
  equal_durations_.assign(NumClocks(model_.m()), duration);
  return Advance(equal_durations_, /*elapsed=*/0, end);
}

absl::Status StepTracer::Advance(std::span<const Var> durations,
                                 const Var& elapsed, State& end) {
  duration_values_.clear();
  for (const Var& each : durations) duration_values_.push_back(each.value);
  using enum InputGroup;
  const mjModel* m = model_.m();
  MJGRAD_RETURN_IF_ERROR(
      simulator_->Advance(duration_values_, end, [&](int index) {
        if (m->opt.integrator != mjINT_RK4)
          return VisitSingleStage(durations, end);
        const double node = index == 0 ? 0 : kRungeKuttaNodes[index - 1];
        dynamics_.differences().set_time(elapsed + node * durations.back());
        MJGRAD_RETURN_IF_ERROR(
            TraceCorrected(index == 0 ? current_ : next_, end));
        return VisitRungeKutta(index, durations);
      }));
  for (int dof = 0; dof < m->nv; ++dof) {
    Var& velocity = next_[kVelocity][dof];
    stage_.Expect(velocity, end.qvel[dof], 1, mjOBJ_JOINT, m->dof_jntid[dof],
                  "next velocity");
    velocity.value = end.qvel[dof];
  }
  for (int id = 0; id < m->nactuator; ++id) {
    for (int k = 0; k < m->actuator_actnum[id]; ++k) {
      const int slot = m->actuator_actadr[id] + k;
      stage_.Expect(next_[kAct][slot], end.act[slot], 1, mjOBJ_ACTUATOR, id,
                    "next activation");
      next_[kAct][slot].value = end.act[slot];
    }
  }
  std::ranges::copy(next_.state(), state().begin());
  traced_evaluation_.reset();
  return stage_.status();
}

}  // namespace mjgrad
