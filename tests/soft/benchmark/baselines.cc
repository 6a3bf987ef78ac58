#include "tests/soft/benchmark/baselines.h"

#include <Eigen/IterativeLinearSolvers>
#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/hessian.h"
#include "plugin/soft/mesh.h"

namespace mjgrad::soft {
namespace {

using Sparse = Eigen::SparseMatrix<double>;

// Calls visit(row, column, value) on the lower triangle, column by column. A
// pin keeps a unit diagonal.
template <typename Visitor>
void VisitLower(const Hessian& hessian, Visitor visit) {
  const Mesh& mesh = hessian.unknowns.mesh();
  std::size_t end = 0;
  for (int i = 0; i < mesh.num_vertices(); ++i) {
    const std::size_t begin = end;
    while (end < mesh.edges.size() && mesh.edges[end][0] == i) ++end;
    const Mat3 own = hessian.stiffness.by_vertex[i] +
                     hessian.unknowns.matrix().inertia(i) * Mat3::Identity();
    for (int a = 0; a < 3; ++a) {
      const int column = 3 * i + a;
      if (mesh.pinned(i)) {
        visit(column, column, 1.0);
        continue;
      }
      for (int b = a; b < 3; ++b) visit(3 * i + b, column, own.rows[a][b]);
      for (std::size_t edge = begin; edge < end; ++edge) {
        const int j = mesh.edges[edge][1];
        if (mesh.pinned(j)) continue;
        for (int b = 0; b < 3; ++b) {
          visit(3 * j + b, column, hessian.stiffness.by_edge[edge].rows[a][b]);
        }
      }
    }
  }
}

// Returns true if it made the pattern. Later calls write the values in place.
bool Fill(const Hessian& hessian, Sparse& lower) {
  if (lower.rows() > 0) {
    double* next = lower.valuePtr();
    VisitLower(hessian, [&next](int, int, double value) { *next++ = value; });
    return false;
  }
  std::vector<Eigen::Triplet<double>> entries;
  VisitLower(hessian, [&entries](int row, int column, double value) {
    entries.emplace_back(row, column, value);
  });
  lower.resize(hessian.unknowns.size(), hessian.unknowns.size());
  lower.setFromTriplets(entries.begin(), entries.end());
  return true;
}

auto AsVector(std::span<const double> values) {
  return Eigen::Map<const Eigen::VectorXd>(values.data(), std::ssize(values));
}

auto AsVector(std::span<double> values) {
  return Eigen::Map<Eigen::VectorXd>(values.data(), std::ssize(values));
}

}  // namespace

LinearSolver MakeCholeskyBaseline() {
  struct State {
    Sparse lower;
    Eigen::SimplicialLLT<Sparse> cholesky;
  };
  return [state = std::make_shared<State>()](
             Hessian& hessian, std::span<const double> right,
             const LinearGoal& /*goal*/, std::span<double> solution) {
    if (Fill(hessian, state->lower))
      state->cholesky.analyzePattern(state->lower);
    state->cholesky.factorize(state->lower);
    if (state->cholesky.info() != Eigen::Success) {
      // Indefinite. With no step offered, the solver takes a projective one.
      std::ranges::fill(solution, 0);
      return LinearOutcome{false, 1};
    }
    AsVector(solution) = state->cholesky.solve(AsVector(right));
    return LinearOutcome{true, 1};
  };
}

LinearSolver MakeIncompleteCholeskyBaseline() {
  // A grid's own order makes a better incomplete factor than minimum degree.
  using Preconditioner = Eigen::IncompleteCholesky<double, Eigen::Lower,
                                                   Eigen::NaturalOrdering<int>>;
  struct State {
    Sparse lower;
    Eigen::ConjugateGradient<Sparse, Eigen::Lower, Preconditioner> cg;
  };
  return [state = std::make_shared<State>()](
             Hessian& hessian, std::span<const double> right,
             const LinearGoal& goal, std::span<double> solution) {
    if (Fill(hessian, state->lower)) state->cg.analyzePattern(state->lower);
    state->cg.factorize(state->lower);
    state->cg.setTolerance(goal.tolerance);
    AsVector(solution) = state->cg.solve(AsVector(right));
    return LinearOutcome{state->cg.info() == Eigen::Success,
                         static_cast<int>(state->cg.iterations())};
  };
}

}  // namespace mjgrad::soft
