#include "plugin/traced_step/constraint_hessian.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>

#include "plugin/converged_step/dense_newton.h"
#include "plugin/converged_step/row_weights.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/joint_space_inertia.h"

namespace mjgrad {

void ConstraintHessian::GatherRows(const mjModel* m, const mjData* d) {
  const bool sparse = mj_isSparse(m) != 0;
  entries_.resize(std::max<std::size_t>(entries_.size(), d->nJ + 1));
  row_start_.assign(1, 0);
  std::size_t count = 0;
  for (int row = 0; row < d->nefc; ++row) {
    const int state = d->efc_state[row];
    if (state == mjCNSTRSTATE_QUADRATIC || state == mjCNSTRSTATE_CONE) {
      const mjtSize start = sparse ? d->efc_J_rowadr[row] : row * m->nv;
      const mjtSize length = sparse ? d->efc_J_rownnz[row] : m->nv;
      for (int k = 0; k < length; ++k) {
        entries_[count] = {sparse ? d->efc_J_colind[start + k] : k,
                           d->efc_J[start + k]};
        count += entries_[count].value != 0;
      }
    }
    row_start_.push_back(count);
  }
}

// Σ weight × row, for the rows from `first` on.
std::span<const ConstraintHessian::Entry> ConstraintHessian::Combine(
    int first, std::span<const double> weights) {
  int begin = std::numeric_limits<int>::max();
  int end = 0;
  for (int j = 0; j < std::ssize(weights); ++j) {
    const std::span<const Entry> row = Row(first + j);
    if (row.empty()) continue;
    begin = std::min(begin, row.front().dof);
    end = std::max(end, row.back().dof + 1);
    for (const Entry& entry : row)
      weighted_[entry.dof] += weights[j] * entry.value;
  }
  combined_.clear();
  for (int dof = begin; dof < end; ++dof) {
    if (weighted_[dof] != 0)
      combined_.push_back({dof, std::exchange(weighted_[dof], 0)});
  }
  return combined_;
}

// H's lower triangle += weight × leftᵀ right. Both are sorted by dof.
void ConstraintHessian::AddOuterProduct(std::span<const Entry> left,
                                        double weight,
                                        std::span<const Entry> right) {
  std::size_t count = 0;
  for (const Entry& row : left) {
    while (count < right.size() && right[count].dof <= row.dof) ++count;
    const double scale = weight * row.value;
    for (const Entry& column : right.first(count))
      solver_.At(row.dof, column.dof) += scale * column.value;
  }
}

bool ConstraintHessian::Factor(const mjModel* m, const mjData* d,
                               std::span<const MatrixEntry> added) {
  GatherRows(m, d);
  return FactorRows(m, d, added);
}

bool ConstraintHessian::Factor(const Simulator& simulator) {
  const mjModel* m = simulator.m();
  const mjData* d = simulator.d();
  GatherRows(m, d);
  if (!HasWeightRows(d))
    return AdoptEngineFactor(m, d->qLD, d->qLDiagInv, solver_);
  const DenseNewton* newton = simulator.newton();
  return (newton != nullptr && newton->LendFactor(d, solver_)) ||
         FactorRows(m, d, {});
}

bool ConstraintHessian::FactorRows(const mjModel* m, const mjData* d,
                                   std::span<const MatrixEntry> added) {
  CoupleTrees(m, solver_);
  if (m->ntree > 1) {
    ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
      if (Row(i).empty()) return;
      for (int j = first; j < first + std::ssize(weights); ++j) {
        for (const Entry& entry : Row(j))
          solver_.Couple(Row(i)[0].dof, entry.dof);
      }
    });
  }
  for (const MatrixEntry& entry : added)
    solver_.Couple(entry.row, entry.column);
  solver_.Allocate();
  for (const auto [row, column, value] : added)
    solver_.At(row, column) += value;
  AddInertiaMatrix(m, d, solver_);
  weighted_.assign(m->nv, 0);
  ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
    AddOuterProduct(Row(i), weights.size() == 1 ? weights[0] : 1,
                    weights.size() == 1 ? Row(i) : Combine(first, weights));
  });
  return solver_.Factor();
}

void ConstraintHessian::AddForceResponse(const mjData* d,
                                         std::span<const Var> qacc,
                                         std::span<Var> row_forces) {
  row_rates_.resize(d->nefc);
  for (int row = 0; row < d->nefc; ++row) {
    Sum rate;
    for (const Entry& entry : Row(row))
      rate.AddTangent(entry.value, qacc[entry.dof]);
    row_rates_[row] = rate.Total();
  }
  ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
    Sum force;
    force.Add(row_forces[i]);
    for (std::size_t k = 0; k < weights.size(); ++k) {
      force.AddTangent(-weights[k], row_rates_[first + k]);
    }
    row_forces[i] = force.Total();
  });
}

void ConstraintHessian::DampingResponse(
    const mjData* d, std::span<const double> velocity_change,
    std::span<double> acceleration_change) const {
  std::ranges::fill(acceleration_change, 0);
  if (d->nefc == 0) return;
  ForEachWeightRow(d, [&](int i, int first, std::span<const double> weights) {
    double force = 0;
    for (int j = first; j < first + std::ssize(weights); ++j) {
      double rate = 0;
      for (const Entry& entry : Row(j))
        rate += entry.value * velocity_change[entry.dof];
      force -= weights[j - first] * d->efc_KBIP[4 * j + 1] * rate;
    }
    for (const Entry& entry : Row(i))
      acceleration_change[entry.dof] += entry.value * force;
  });
  solver_.Solve(acceleration_change);
}

}  // namespace mjgrad
