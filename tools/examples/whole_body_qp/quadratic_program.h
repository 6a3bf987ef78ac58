// Weighted least squares under linear bounds, solved by OSQP.

#ifndef MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_QUADRATIC_PROGRAM_H_
#define MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_QUADRATIC_PROGRAM_H_

#include <Eigen/Core>

namespace mjgrad::tools {

using Matrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::VectorXd;

// In each term, x is the run of unknowns that starts at `first`.
class QuadraticProgram {
 public:
  explicit QuadraticProgram(Eigen::Index unknowns);

  // Adds weight × |rows x − target|² to the cost.
  void AddTask(double weight, const Matrix& rows, const Vector& target,
               Eigen::Index first = 0);

  // Requires lower ≤ rows x ≤ upper.
  void AddBounds(const Matrix& rows, const Vector& lower, const Vector& upper,
                 Eigen::Index first = 0);

  // Throws Error if OSQP finds no solution.
  Vector Solve() const;

 private:
  Matrix hessian_;
  Vector gradient_;
  Matrix rows_;
  Vector lower_;
  Vector upper_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_QUADRATIC_PROGRAM_H_
