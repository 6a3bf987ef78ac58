#include "plugin/converged_step/dense_newton.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "plugin/converged_step/row_weights.h"
#include "plugin/math/block_solver.h"
#include "plugin/math/lanes.h"
#include "plugin/math/outer_product.h"

namespace mjgrad {
namespace {

// A warm start needs about 4, and a cold one about 10.
constexpr int kMaxNewtonSteps = 30;
constexpr int kMaxLineSteps = 20;

// A line search ends when the cost's slope has shrunk to this fraction, or is
// lost in the rounding of its terms.
constexpr double kSlopeFraction = 0.1;
constexpr double kSlopeRounding = 16 * std::numeric_limits<double>::epsilon();

}  // namespace

void DenseNewton::Load(const mjModel* m, const mjData* d) {
  nv_ = static_cast<int>(m->nv);
  width_ = kLanes * CountLanes(nv_);
  inertia_.assign(width_ * width_, 0);
  for (int i = 0; i < nv_; ++i) {
    for (int k = m->M_rowadr[i]; k < m->M_rowadr[i] + m->M_rownnz[i]; ++k) {
      const int j = m->M_colind[k];
      inertia_[i * width_ + j] = inertia_[j * width_ + i] = d->M[k];
    }
  }
  jacobian_.assign(d->nefc * width_, 0);
  for (int row = 0; row < d->nefc; ++row)
    std::copy_n(d->efc_J + row * nv_, nv_, &jacobian_[row * width_]);
  for (std::vector<double>* by_dof :
       {&inverse_pivots_, &imbalance_, &direction_, &inertial_, &scratch_}) {
    by_dof->assign(width_, 0);
  }
  for (std::vector<double>* by_row : {&residuals_, &row_rates_, &trial_})
    by_row->resize(d->nefc);
  hessian_.assign(inertia_.size(), 0);
  weighted_.resize(jacobian_.size());
  nonzeros_.resize(std::max(nv_, d->nefc));
  factored_states_.assign(d->nefc, -1);
}

void DenseNewton::Multiply(const std::vector<double>& matrix, int rows,
                           const double* vector, double* result) const {
  const int lanes = width_ / kLanes;
  const Lanes* row = AsLanes(matrix.data());
  for (int i = 0; i < rows; ++i, row += lanes) {
    Lanes sum = {};
    for (int k = 0; k < lanes; ++k) sum += row[k] * AsLanes(vector)[k];
    result[i] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }
}

// H = M + Jᵀ G J, in square tiles up to the diagonal. A tile stays in registers
// while the rows that reach it are added.
void DenseNewton::Assemble(const mjData* d) {
  const int lanes = width_ / kLanes;
  const Lanes* const jacobian = AsLanes(jacobian_.data());
  Lanes* const weighted = AsLanes(weighted_.data());
  active_.clear();
  ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
    for (int k = 0; k < lanes; ++k) {
      Lanes sum = {};
      for (int j = 0; j < std::ssize(weights); ++j)
        sum += weights[j] * jacobian[(first + j) * lanes + k];
      weighted[i * lanes + k] = sum;
    }
    active_.push_back(i * lanes);
  });
  int* const rows = nonzeros_.data();
  for (int band = 0; band < lanes; ++band) {
    int count = 0;
    for (const int row : active_) {
      const auto used = jacobian[row + band] != 0;
      rows[count] = row;
      count += (used[0] | used[1] | used[2] | used[3]) != 0 ? 1 : 0;
    }
    const Lanes* const inertia = AsLanes(&inertia_[band * kLanes * width_]);
    Lanes* const hessian = AsLanes(&hessian_[band * kLanes * width_]);
    for (int k = 0; k <= band; ++k) {
      Lanes tile[kLanes];
      for (int c = 0; c < kLanes; ++c) tile[c] = inertia[c * lanes + k];
      for (const int row : std::span(rows, count)) {
        const double* x = &jacobian_[(row + band) * kLanes];
        for (int c = 0; c < kLanes; ++c) tile[c] += x[c] * weighted[row + k];
      }
      for (int c = 0; c < kLanes; ++c) hessian[c * lanes + k] = tile[c];
    }
  }
}

void DenseNewton::Factor(const mjData* d) {
  Assemble(d);
  int* const columns = nonzeros_.data();
  // What this writes above the diagonal is never read.
  for (int pivot = nv_ - 1; pivot >= 0; --pivot) {
    const double* row = &hessian_[pivot * width_];
    const double inverse = inverse_pivots_[pivot] = 1 / row[pivot];
    int count = 0;
    for (int j = 0; j < pivot; ++j) {
      columns[count] = j;
      count += row[j] != 0 ? 1 : 0;
    }
    AddToRows(hessian_.data(), width_, std::span<const int>(columns, count),
              -inverse, row, row, CountLanes(pivot));
  }
  std::copy_n(d->efc_state, d->nefc, factored_states_.begin());
}

// Returns x · r, which is twice what the cost is expected to fall by.
double DenseNewton::FindDirection() {
  double* x = direction_.data();
  std::ranges::copy(imbalance_, x);
  for (int i = nv_ - 1; i >= 0; --i) {
    const double* row = &hessian_[i * width_];
    const double known = x[i] * inverse_pivots_[i];
    for (int j = 0; j < i; ++j) x[j] -= known * row[j];
  }
  double descent = 0;
  for (int i = 0; i < nv_; ++i) {
    const double* row = &hessian_[i * width_];
    double sum = x[i];
    for (int j = 0; j < i; ++j) sum -= row[j] * x[j];
    x[i] = sum * inverse_pivots_[i];
    descent += x[i] * imbalance_[i];
  }
  return descent;
}

// Moves qacc along x to near the least cost, by Newton's method within a
// bracket, and leaves the rows' forces there.
void DenseNewton::SearchLine(const mjModel* m, mjData* d, double descent) {
  const double* x = direction_.data();
  Multiply(inertia_, nv_, x, scratch_.data());
  Multiply(jacobian_, d->nefc, x, row_rates_.data());
  double smooth_slope = 0;
  double smooth_size = 0;
  double smooth_curvature = 0;
  for (int i = 0; i < nv_; ++i) {
    smooth_slope += x[i] * (inertial_[i] - d->qfrc_smooth[i]);
    smooth_size += std::abs(x[i] * inertial_[i]);
    smooth_curvature += x[i] * scratch_[i];
  }
  double step = 1;
  double low = 0;
  double high = std::numeric_limits<double>::infinity();
  for (int tries = 1;; ++tries) {
    for (int row = 0; row < d->nefc; ++row)
      trial_[row] = residuals_[row] + step * row_rates_[row];
    mj_constraintUpdate(m, d, trial_.data(), nullptr, /*flg_coneHessian=*/1);
    double slope = smooth_slope + step * smooth_curvature;
    double size = smooth_size;
    for (int row = 0; row < d->nefc; ++row) {
      slope -= d->efc_force[row] * row_rates_[row];
      size += std::abs(d->efc_force[row] * row_rates_[row]);
    }
    if (std::abs(slope) <= kSlopeFraction * descent + kSlopeRounding * size ||
        tries == kMaxLineSteps) {
      break;
    }
    double curvature = smooth_curvature;
    ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
      for (int j = 0; j < std::ssize(weights); ++j)
        curvature += row_rates_[i] * weights[j] * row_rates_[first + j];
    });
    (slope < 0 ? low : high) = step;
    step -= slope / curvature;
    if (!(low < step && step < high)) step = (low + high) / 2;
  }
  std::ranges::copy(trial_, residuals_.begin());
  for (int i = 0; i < nv_; ++i) {
    d->qacc[i] += step * x[i];
    inertial_[i] += step * scratch_[i];
  }
}

bool DenseNewton::Iterate(const mjModel* m, mjData* d) {
  std::copy_n(d->qacc_smooth, nv_, direction_.begin());
  Multiply(jacobian_, d->nefc, direction_.data(), d->efc_b);
  std::copy_n(d->qacc_warmstart, nv_, d->qacc);
  std::copy_n(d->qacc_warmstart, nv_, direction_.begin());
  Multiply(inertia_, nv_, direction_.data(), inertial_.data());
  Multiply(jacobian_, d->nefc, direction_.data(), residuals_.data());
  for (int row = 0; row < d->nefc; ++row) {
    d->efc_b[row] -= d->efc_aref[row];
    residuals_[row] -= d->efc_aref[row];
  }
  mj_constraintUpdate(m, d, residuals_.data(), nullptr, /*flg_coneHessian=*/1);

  const double least_descent = 2 * m->opt.tolerance * m->stat.meaninertia * nv_;
  const std::span<const int> states(d->efc_state, d->nefc);
  for (int steps = 0; steps < kMaxNewtonSteps; ++steps) {
    for (int i = 0; i < nv_; ++i)
      imbalance_[i] = d->qfrc_smooth[i] + d->qfrc_constraint[i] - inertial_[i];
    // While the rows keep their states, only a slipping cone changes H, and the
    // last factor is still good enough to tell that the solve has ended.
    const bool kept = std::ranges::equal(states, factored_states_);
    if (!kept) Factor(d);
    double descent = FindDirection();
    if (!(descent >= 0 && std::isfinite(descent))) return false;
    if (descent < least_descent) return true;
    if (kept && std::ranges::count(states, mjCNSTRSTATE_CONE) > 0) {
      Factor(d);
      descent = FindDirection();
    }
    SearchLine(m, d, descent);
  }
  return false;
}

bool DenseNewton::Solve(const mjModel* m, mjData* d) {
  if (d->nefc == 0 || m->ntree != 1 || mj_isSparse(m) != 0 ||
      m->opt.solver != mjSOL_NEWTON || m->opt.noslip_iterations > 0 ||
      d->efm_active != 0) {
    return false;
  }
  Load(m, d);
  bool converged = false;
  RunWide([&] { converged = Iterate(m, d); });
  return converged;
}

bool DenseNewton::LendFactor(const mjData* d, BlockSolver& solver) const {
  const std::span<const int> states(d->efc_state, d->nefc);
  return std::ranges::equal(states, factored_states_) &&
         std::ranges::count(states, mjCNSTRSTATE_CONE) == 0 &&
         solver.AdoptDense(std::span(inverse_pivots_).first(nv_),
                           hessian_.data(), width_);
}

}  // namespace mjgrad
