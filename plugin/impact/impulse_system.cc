#include "plugin/impact/impulse_system.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "mjgrad/report.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

bool ImpulseSystem::Reset(Stage& stage) {
  stage_ = &stage;
  ClearRows();
  CoupleTrees(stage.m(), mass_);
  mass_.Allocate();
  AddInertiaMatrix(stage.m(), stage.d(), mass_);
  return mass_.Factor();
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
  const int n = size();
  w_.assign(static_cast<std::size_t>(n) * n, 0);
  for (int i = 0; i < n; ++i) {
    response_.assign(m->nv, 0);
    for (const auto& entry : row(i).entries())
      response_[entry.dof] += entry.value.value;
    mj_solveM(m, stage_->simulator().d(), response_.data(), response_.data(),
              1);
    for (int j = 0; j < n; ++j) {
      for (const auto& entry : row(j).entries())
        w_[j * n + i] += entry.value.value * response_[entry.dof];
    }
  }
}

bool ImpulseSystem::AreCoupled(int first_block, int second_block) const {
  const Block& a = blocks_[first_block];
  const Block& b = blocks_[second_block];
  const int n = size();
  const double scale =
      std::sqrt(w_[a.first_row * (n + 1)] * w_[b.first_row * (n + 1)]);
  for (int i = a.first_row; i < a.first_row + a.size; ++i) {
    for (int j = b.first_row; j < b.first_row + b.size; ++j) {
      if (std::abs(w_[i * n + j]) > 1e-9 * scale) return true;
    }
  }
  return false;
}

void ImpulseSystem::Respond(std::span<const Var> impulses,
                            std::vector<Var>& change) {
  // Values first. Then M δΔv = δ(Jᵀ p) − δM Δv.
  const mjModel* m = stage_->m();
  forces_.Reset(stage_->kinematics());
  for (int i = 0; i < size(); ++i) row(i).Apply(impulses[i], forces_.dofs());
  response_.clear();
  for (const Sum& sum : forces_.dofs()) response_.push_back(sum.value());
  mj_solveM(m, stage_->simulator().d(), response_.data(), response_.data(), 1);
  change.assign(response_.begin(), response_.end());
  inertia_.AddProduct(-1, *stage_, change, forces_);
  mass_.Solve(forces_.Project(), change);
  for (int dof = 0; dof < m->nv; ++dof) change[dof].value = response_[dof];
}

// Redundant rows, like a box's four corners, make W singular. Proximal
// iterations, on W + ε I with −ε p_previous added to the offsets, share the
// load evenly and converge to a solution of the exact law. Each is
// differentiated.
bool ImpulseSystem::Solve(std::span<const Var> offsets,
                          std::vector<Var>& impulses) {
  constexpr double kRegularization = 1e-3;
  constexpr int kMinIterations = 4;  // Enough for the tangents too.
  constexpr int kMaxIterations = 48;
  // A heavy body on a light one converges only once ε is below its compliance.
  constexpr int kPatience = 16;
  // In a velocity, relative to the largest.
  constexpr double kLargeError = 1e-4;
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
      n == 1 ? 0 : std::ldexp(1.0, std::ilogb(kRegularization * compliance));
  regularized_ = w_;
  double speed = 0;
  for (const Var& offset : offsets)
    speed = std::max(speed, std::abs(offset.value));

  impulses.assign(n, Var());
  p_.assign(n, 0);
  b_.resize(n);
  velocities_.resize(n);
  double moved = 0;  // Also the most by which a velocity misses the law.
  for (int iteration = 1; iteration <= kMaxIterations; ++iteration) {
    // A still smaller ε amplifies rounding in the tangents of nearly redundant
    // rows, so only a large error is worth it.
    const double tolerable = iteration <= kPatience + 8 ? 1e-9 : kLargeError;
    if (iteration >= kPatience && iteration % 8 == 0 &&
        moved > tolerable * speed)
      epsilon /= 16;
    for (int i = 0; i < n; ++i) {
      regularized_[i * (n + 1)] = w_[i * (n + 1)] + epsilon;
      b_[i] = offsets[i].value - epsilon * impulses[i].value;
    }
    if (!solver_.Solve(blocks_, regularized_, b_, p_)) {
      // Nearly redundant rows defeat a small ε, but are almost solved by then.
      if (iteration >= kPatience && moved <= kLargeError * speed) break;
      return false;
    }

    // δp = ∂p/∂b × δ(velocities at fixed p).
    fixed_.assign(p_.begin(), p_.end());
    Respond(fixed_, change_);
    moved = 0;
    for (int i = 0; i < n; ++i) {
      velocities_[i] =
          row(i).Times(change_) + offsets[i] - epsilon * impulses[i];
      moved = std::max(moved, epsilon * std::abs(p_[i] - impulses[i].value));
    }
    for (int i = 0; i < n; ++i) {
      Sum impulse;
      impulse.Add(p_[i]);
      for (int j = 0; j < n; ++j)
        impulse.AddTangent(solver_.sensitivity()[i * n + j], velocities_[j]);
      impulses[i] = impulse.Total();
    }
    if (n == 1 || (iteration >= kMinIterations && moved <= 1e-14 * speed))
      break;
  }
  // In a wedge that friction locks, no impulse can give the rebound.
  if (moved > 10 * kLargeError * speed && n > std::ssize(blocks_)) return false;
  if (moved > 1e-6 * speed) {
    stage_->simulator().reporter().Add(
        Note::Kind::kInfo,
        "an impact obeys its law only roughly; look for jammed bodies or an "
        "extreme ratio of masses");
  }
  return true;
}

}  // namespace mjgrad
