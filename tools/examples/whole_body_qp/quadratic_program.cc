#include "tools/examples/whole_body_qp/quadratic_program.h"

#include <osqp.h>

#include <Eigen/Core>
#include <memory>
#include <string>
#include <vector>

#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// The non-zeros of a matrix, in OSQP's compressed columns.
class CompressedColumns {
 public:
  CompressedColumns(const Matrix& dense, bool upper_triangle) {
    for (OSQPInt j = 0; j < dense.cols(); ++j) {
      for (OSQPInt i = 0; i < (upper_triangle ? j + 1 : dense.rows()); ++i) {
        if (dense(i, j) == 0) continue;
        values_.push_back(dense(i, j));
        rows_.push_back(i);
      }
      starts_.push_back(static_cast<OSQPInt>(values_.size()));
    }
    OSQPCscMatrix_set_data(&matrix_, dense.rows(), dense.cols(), starts_.back(),
                           values_.data(), rows_.data(), starts_.data());
  }

  const OSQPCscMatrix* get() const { return &matrix_; }

 private:
  std::vector<OSQPFloat> values_;
  std::vector<OSQPInt> rows_;
  std::vector<OSQPInt> starts_ = {0};
  OSQPCscMatrix matrix_{};
};

}  // namespace

QuadraticProgram::QuadraticProgram(Eigen::Index unknowns)
    : hessian_(Matrix::Zero(unknowns, unknowns)),
      gradient_(Vector::Zero(unknowns)),
      rows_(0, unknowns) {}

void QuadraticProgram::AddTask(double weight, const Matrix& rows,
                               const Vector& target, Eigen::Index first) {
  const Eigen::Index n = rows.cols();
  hessian_.block(first, first, n, n) +=
      weight * rows.transpose().lazyProduct(rows);
  gradient_.segment(first, n) -= weight * rows.transpose().lazyProduct(target);
}

void QuadraticProgram::AddBounds(const Matrix& rows, const Vector& lower,
                                 const Vector& upper, Eigen::Index first) {
  const Eigen::Index n = rows.rows();
  const Eigen::Index total = rows_.rows() + n;
  rows_.conservativeResize(total, Eigen::NoChange);
  rows_.bottomRows(n).setZero();
  rows_.block(total - n, first, n, rows.cols()) = rows;
  lower_.conservativeResize(total);
  lower_.tail(n) = lower;
  upper_.conservativeResize(total);
  upper_.tail(n) = upper;
}

Vector QuadraticProgram::Solve() const {
  OSQPSettings settings;
  osqp_set_default_settings(&settings);
  settings.verbose = 0;
  settings.polishing = 1;
  settings.eps_abs = settings.eps_rel = 1e-5;
  settings.max_iter = 20000;

  const CompressedColumns hessian(hessian_, /*upper_triangle=*/true);
  const CompressedColumns rows(rows_, /*upper_triangle=*/false);
  OSQPSolver* solver = nullptr;
  OSQPInt error = osqp_setup(&solver, hessian.get(), gradient_.data(),
                             rows.get(), lower_.data(), upper_.data(),
                             rows_.rows(), rows_.cols(), &settings);
  const std::unique_ptr<OSQPSolver, decltype(&osqp_cleanup)> owner(
      solver, osqp_cleanup);
  if (error == 0) error = osqp_solve(solver);
  if (error != 0) {
    throw Error(std::string("OSQP: ") + osqp_error_message(error));
  }
  if (solver->info->status_val != OSQP_SOLVED &&
      solver->info->status_val != OSQP_SOLVED_INACCURATE) {
    throw Error(std::string("OSQP: ") + solver->info->status);
  }
  return Eigen::Map<const Vector>(solver->solution->x, rows_.cols());
}

}  // namespace mjgrad::tools
