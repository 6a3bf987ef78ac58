#include "plugin/math/dense_solver.h"

#include <Eigen/Core>
#include <Eigen/LU>
#include <memory>
#include <span>

namespace mjgrad {

struct DenseSolver::Storage {
  Eigen::PartialPivLU<Eigen::MatrixXd> factors;
  Eigen::VectorXd column;
};

bool DenseSolver::Solve(int n, std::span<const double> a, std::span<double> b) {
  using Rows =
      Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  if (std::ssize(by_size_) <= n) by_size_.resize(n + 1);
  if (by_size_[n] == nullptr) by_size_[n] = std::make_shared<Storage>();
  auto& [factors, column] = *by_size_[n];
  factors.compute(Eigen::Map<const Rows>(a.data(), n, n));
  Eigen::Map<Rows> result(b.data(), n, std::ssize(b) / n);
  for (Eigen::Index k = 0; k < result.cols(); ++k) {
    column = factors.solve(result.col(k));
    result.col(k) = column;
  }
  return result.allFinite();
}

}  // namespace mjgrad
