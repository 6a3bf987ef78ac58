#include "plugin/impact/impulse_system.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "mjgrad/report.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

void ImpulseSystem::Reset(Stage& stage, bool traced) {
  stage_ = &stage;
  traced_ = traced;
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

void ImpulseSystem::ClearResponse() {
  for (const int dof : dofs_) response_[dof] = 0;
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
    ClearResponse();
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
  ClearResponse();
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

// δp = ∂p/∂b × δ(velocities at fixed p).
void ImpulseSystem::TraceIteration(std::span<const Var> offsets, double epsilon,
                                   std::vector<Var>& impulses) {
  const int n = size();
  fixed_.assign(p_.begin(), p_.end());
  Respond(fixed_, change_);
  velocities_.resize(n);
  for (int i = 0; i < n; ++i)
    velocities_[i] = row(i).Times(change_) + offsets[i] - epsilon * impulses[i];
  const std::span<const double> sensitivity = solver_.Sensitivity();
  for (int i = 0; i < n; ++i) {
    Sum impulse;
    for (int j = 0; j < n; ++j)
      impulse.AddTangent(sensitivity[i * n + j], velocities_[j]);
    impulses[i] = impulse.Total();
  }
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
  double speed = 0;
  for (const Var& offset : offsets)
    speed = std::max(speed, std::abs(offset.value));

  impulses.assign(n, Var());
  p_.assign(n, 0);
  b_.resize(n);
  double moved = 0;  // Also the most by which a velocity misses the law.
  for (int iteration = 1; iteration <= toi::kMaxIterations; ++iteration) {
    // A still smaller ε amplifies rounding in the tangents of nearly redundant
    // rows, so only a large error is worth it.
    const double tolerable = iteration <= toi::kPatience + toi::kShrinkEvery
                                 ? toi::kNegligible
                                 : toi::kLarge;
    if (iteration >= toi::kPatience && iteration % toi::kShrinkEvery == 0 &&
        moved > tolerable * speed)
      epsilon /= toi::kShrink;
    for (int i = 0; i < n; ++i) {
      regularized_[i * (n + 1)] = w_[i * (n + 1)] + epsilon;
      b_[i] = offsets[i].value - epsilon * impulses[i].value;
    }
    if (!solver_.Solve(blocks_, regularized_, b_, p_)) {
      // Nearly redundant rows defeat a small ε, but are almost solved by then.
      if (iteration >= toi::kPatience && moved <= toi::kLarge * speed) break;
      return false;
    }

    moved = 0;
    for (int i = 0; i < n; ++i)
      moved = std::max(moved, epsilon * std::abs(p_[i] - impulses[i].value));
    if (traced_) TraceIteration(offsets, epsilon, impulses);
    for (int i = 0; i < n; ++i) impulses[i].value = p_[i];
    if (n == 1 ||
        (iteration >= toi::kMinIterations && moved <= toi::kConverged * speed))
      break;
  }
  // In a wedge that friction locks, no impulse can give the rebound.
  if (moved > toi::kJammed * speed && n > std::ssize(blocks_)) return false;
  if (moved > toi::kRough * speed) {
    stage_->simulator().reporter().Add(
        Note::Kind::kInfo,
        "an impact obeys its law only roughly; look for jammed bodies or an "
        "extreme ratio of masses");
  }
  return true;
}

}  // namespace mjgrad
