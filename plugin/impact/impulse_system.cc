#include "plugin/impact/impulse_system.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mjgrad/report.h"
#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {

void ImpulseSystem::Reset(Stage& stage, bool traced, std::int64_t deadline) {
  stage_ = &stage;
  traced_ = traced;
  deadline_ = deadline;
  response_.resize(stage.m()->nv);
}

void ImpulseSystem::ClearRows() {
  rows_.clear();
  blocks_.clear();
}

void ImpulseSystem::AddBlock(std::span<const SparseRow> rows, bool bilateral) {
  blocks_.push_back({size(), static_cast<int>(rows.size()), bilateral});
  for (const SparseRow& added : rows) rows_.push_back(&added);
}

void ImpulseSystem::Assemble() {
  const mjModel* m = stage_->m();
  int first = static_cast<int>(m->ntree) - 1;
  int last = 0;
  for (const SparseRow* each : rows_) {
    for (const auto& entry : each->entries()) {
      first = std::min(first, m->dof_treeid[entry.dof]);
      last = std::max(last, m->dof_treeid[entry.dof]);
    }
  }
  dofs_ = DofRange(DofsOfTree(m, std::min(first, last)).front(),
                   DofsOfTree(m, last).back() + 1);
  const int n = size();
  w_.assign(static_cast<std::size_t>(n) * n, 0);
  for (int i = 0; i < n; ++i) {
    for (const int dof : dofs_) response_[dof] = 0;
    for (const auto& entry : row(i).entries())
      response_[entry.dof] += entry.value.value;
    SolveInertia<double>(m, stage_->d(), dofs_, response_);
    for (int j = 0; j < n; ++j) {
      for (const auto& entry : row(j).entries())
        w_[j * n + i] += entry.value.value * response_[entry.dof];
    }
  }
}

// Values first. Then M δΔv = δ(Jᵀ p) − δM Δv.
void ImpulseSystem::Respond(std::span<const Var> impulses,
                            std::vector<Var>& change) {
  const mjModel* m = stage_->m();
  for (const int dof : dofs_) response_[dof] = 0;
  for (int i = 0; i < size(); ++i) {
    for (const auto& entry : row(i).entries())
      response_[entry.dof] += entry.value.value * impulses[i].value;
  }
  SolveInertia<double>(m, stage_->d(), dofs_, response_);
  if (traced_) change.clear();
  change.resize(m->nv);
  for (const int dof : dofs_) change[dof] = response_[dof];
  if (!traced_) return;
  forces_.Reset(stage_->kinematics());
  for (int i = 0; i < size(); ++i) row(i).Apply(impulses[i], forces_.dofs());
  inertia_.AddProduct(-1, *stage_, change, forces_);
  const std::span<Sum> imbalance = forces_.Project();
  for (const int dof : dofs_) change[dof] = imbalance[dof].Total();
  SolveInertia<Var>(m, stage_->d(), dofs_, change);
  for (const int dof : dofs_) change[dof].value = response_[dof];
}

// δp = ∂p/∂b × δ(velocities at fixed p). Values can be right from the start by
// symmetry, as when a thin plate lands on its edge, while tangents are not. So
// one trial tangent goes along, and this returns its relative error.
double ImpulseSystem::TraceIteration(std::span<const Var> offsets,
                                     double epsilon,
                                     std::vector<Var>& impulses) {
  const int n = size();
  fixed_.assign(p_.begin(), p_.end());
  Respond(fixed_, change_);
  const std::span<const double> sensitivity = solver_.Sensitivity();
  velocities_.resize(n);
  for (int i = 0; i < n; ++i) {
    velocities_[i] = row(i).Times(change_) + offsets[i] - epsilon * impulses[i];
    b_[i] = trial_offsets_[i] - epsilon * trial_[i];
  }
  double moved = 0;
  for (int i = 0; i < n; ++i) {
    Sum impulse;
    for (int j = 0; j < n; ++j)
      impulse.AddTangent(sensitivity[i * n + j], velocities_[j]);
    impulses[i] = WithValue(impulses[i].value, impulse.Total());
    const double next = mju_dot(&sensitivity[i * n], b_.data(), n);
    moved = std::max(moved, std::abs(next - std::exchange(trial_[i], next)));
  }
  return epsilon * moved / mju_norm(trial_offsets_.data(), n);
}

// Redundant rows, like a box's four corners, make W singular. Proximal
// iterations, on W + ε I with −ε p_previous added to the offsets, share the
// load evenly and converge to a solution of the exact law. Each is
// differentiated.
bool ImpulseSystem::Solve(std::span<const Var> offsets,
                          std::vector<Var>& impulses) {
  const int n = size();
  double compliance = std::numeric_limits<double>::infinity();
  for (const Block& block : blocks_) {
    const double own = w_[block.first_row * (n + 1)];
    if (!block.bilateral && own > mjMINVAL)
      compliance = std::min(compliance, own);
  }
  if (!std::isfinite(compliance)) return false;
  // A power of two, so that it has no tangent.
  double epsilon =
      n == 1 ? 0
             : std::ldexp(1.0, std::ilogb(toi::kRegularization * compliance));
  regularized_ = w_;
  double speed = mjMINVAL;
  for (const Var& offset : offsets)
    speed = std::max(speed, std::abs(offset.value));

  impulses.assign(n, Var());
  p_.assign(n, 0);
  b_.resize(n);
  // W z, for a z without symmetry, are offsets that some motion can have.
  for (int i = 0; traced_ && i < n; ++i) b_[i] = std::cos(i * i);
  trial_offsets_.resize(n);
  if (traced_) mju_mulMatVec(trial_offsets_.data(), w_.data(), b_.data(), n, n);
  trial_.assign(n, 0);
  // Relative errors of a velocity, and of its tangent.
  double error = 0;
  double tangent_error = 0;
  // Once the tangents alone need more. Until then they decide nothing, and from
  // then on the values stay, so that tracing changes no value.
  std::optional<Effort::Pause> pause;
  for (int iteration = 1; iteration <= toi::kMaxIterations; ++iteration) {
    // A still smaller ε amplifies rounding in the tangents of nearly redundant
    // rows, so only a large error is worth it.
    const double tolerable = iteration <= toi::kPatience + toi::kShrinkEvery
                                 ? toi::kNegligible
                                 : toi::kLarge;
    if (iteration >= toi::kPatience && iteration % toi::kShrinkEvery == 0 &&
        (pause.has_value() ? tangent_error : error) > tolerable)
      epsilon /= toi::kShrink;
    for (int i = 0; i < n; ++i) {
      regularized_[i * (n + 1)] = w_[i * (n + 1)] + epsilon;
      b_[i] = offsets[i].value - epsilon * impulses[i].value;
    }
    if (!solver_.Solve(blocks_, regularized_, b_, p_, deadline_)) {
      // Nearly redundant rows defeat a small ε, but are almost solved by then.
      if (pause.has_value() ||
          (iteration >= toi::kPatience && error <= toi::kLarge))
        break;
      return false;
    }

    if (traced_) tangent_error = TraceIteration(offsets, epsilon, impulses);
    if (!pause.has_value()) {
      error = 0;
      for (int i = 0; i < n; ++i) {
        const double moved = p_[i] - std::exchange(impulses[i].value, p_[i]);
        error = std::max(error, epsilon * std::abs(moved) / speed);
      }
      if (error <= toi::kConverged) pause.emplace();
    }
    if (pause.has_value()
            ? tangent_error <= toi::kTangentConverged
            : iteration >= toi::kShrinkEvery && Effort::Now() > deadline_)
      break;
  }
  // In a wedge that friction locks, no impulse can give the rebound.
  if (error > toi::kJammed && n > std::ssize(blocks_)) return false;
  if (std::max(error, tangent_error) > toi::kRough) {
    stage_->simulator().reporter().Add(
        Note::Kind::kInfo,
        "an impact obeys its law only roughly; look for jammed bodies or an "
        "extreme ratio of masses");
  }
  return true;
}

}  // namespace mjgrad
