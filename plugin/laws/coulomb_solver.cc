#include "plugin/laws/coulomb_solver.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {

double CoulombSolver::Velocity(int row, std::span<const double> p) const {
  return b_[row] + mju_dot(&w_[row * n_], p.data(), n_);
}

// Of a block's friction rows together.
double CoulombSolver::Compliance(const Block& block) const {
  return w_[(block.first_row + 1) * (n_ + 1)] +
         w_[(block.first_row + 2) * (n_ + 1)];
}

// One projected Gauss-Seidel sweep.
void CoulombSolver::Relax(std::span<double> p) const {
  for (const Block& block : blocks_) {
    const int i = block.first_row;
    p[i] -= Velocity(i, p) / w_[i * (n_ + 1)];
    if (!block.bilateral) p[i] = std::max(p[i], 0.0);
    if (block.size == 1) continue;
    const double x = p[i + 1] - Velocity(i + 1, p) / Compliance(block);
    const double y = p[i + 2] - Velocity(i + 2, p) / Compliance(block);
    const double norm = std::hypot(x, y);
    const double scale = norm > p[i] ? p[i] / norm : 1;
    p[i + 1] = scale * x;
    p[i + 2] = scale * y;
  }
}

double CoulombSolver::Linearize(std::span<const double> p) {
  residual_.assign(p.begin(), p.end());
  by_impulse_.assign(w_.size(), 0);
  by_velocity_.assign(w_.size(), 0);
  for (int i = 0; i < n_; ++i) by_impulse_[i * (n_ + 1)] = 1;

  // residual[row] depends on z = p[column] − u[column] / compliance by −slope.
  const auto add_slope = [&](int row, int column, double compliance,
                             double slope) {
    by_impulse_[row * n_ + column] -= slope;
    mju_addToScl(&by_impulse_[row * n_], &w_[column * n_], slope / compliance,
                 n_);
    by_velocity_[row * n_ + column] -= slope / compliance;
  };
  for (const Block& block : blocks_) {
    const int i = block.first_row;
    const double normal_compliance = w_[i * (n_ + 1)];
    const double normal = p[i] - Velocity(i, p) / normal_compliance;
    if (!block.bilateral && normal <= 0) continue;
    residual_[i] -= normal;
    add_slope(i, i, normal_compliance, 1);
    if (block.size == 1) continue;

    const double compliance = Compliance(block);
    const std::array z = {p[i + 1] - Velocity(i + 1, p) / compliance,
                          p[i + 2] - Velocity(i + 2, p) / compliance};
    const double norm = std::hypot(z[0], z[1]);
    const bool slips = norm > normal;
    const double scale = slips ? normal / norm : 1;
    for (int j = 0; j < 2; ++j) {
      residual_[i + 1 + j] -= scale * z[j];
      add_slope(i + 1 + j, i + 1 + j, compliance, scale);
      if (!slips) continue;
      add_slope(i + 1 + j, i, normal_compliance, z[j] / norm);
      for (int k = 0; k < 2; ++k) {
        add_slope(i + 1 + j, i + 1 + k, compliance,
                  -scale * z[j] * z[k] / (norm * norm));
      }
    }
  }
  return mju_norm(residual_.data(), n_);
}

// Newton's method, which finishes the job once the sweeps have found the modes.
bool CoulombSolver::Polish(std::span<double> p, double tolerance) {
  for (int step = 0; step < toi::kMaxNewtonSteps; ++step) {
    const double error = Linearize(p);
    Effort::Add(Effort::kProduct * std::ssize(w_) * (2 + n_ / 6));
    if (!dense_.Solve(n_, by_impulse_, residual_)) return false;
    mju_subFrom(p.data(), residual_.data(), n_);
    if (error <= tolerance) return true;
  }
  return false;
}

std::span<const double> CoulombSolver::Sensitivity() {
  Linearize(trial_);
  // The last Newton step inverted the same matrix, but for rounding.
  static_cast<void>(dense_.Solve(n_, by_impulse_, by_velocity_));
  return by_velocity_;
}

bool CoulombSolver::Solve(std::span<const Block> blocks,
                          std::span<const double> w, std::span<const double> b,
                          std::span<double> impulses, std::int64_t deadline) {
  blocks_ = blocks;
  w_ = w;
  b_ = b;
  n_ = static_cast<int>(b.size());
  for (int attempt = 0; attempt < toi::kMaxRestarts; ++attempt) {
    for (int sweep = 0; sweep < 4 << attempt; ++sweep) Relax(impulses);
    Effort::Add(Effort::kProduct * std::ssize(w_) * (4 << attempt));
    trial_.assign(impulses.begin(), impulses.end());
    if (Polish(trial_, toi::kNewtonResidual * mju_norm(impulses.data(), n_))) {
      std::ranges::copy(trial_, impulses.begin());
      return true;
    }
    if (Effort::Now() > deadline) break;
  }
  return false;
}

}  // namespace mjgrad
