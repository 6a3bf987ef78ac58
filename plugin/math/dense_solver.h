// Small dense linear systems, by Eigen's LU factorisation with pivoting.

#ifndef MJGRAD_PLUGIN_MATH_DENSE_SOLVER_H_
#define MJGRAD_PLUGIN_MATH_DENSE_SOLVER_H_

#include <memory>
#include <span>
#include <vector>

namespace mjgrad {

class DenseSolver {
 public:
  // b ← a⁻¹ b. Both are row-major with n rows. False if the result is not
  // finite. It allocates only for an n that it has not seen.
  [[nodiscard]] bool Solve(int n, std::span<const double> a,
                           std::span<double> b);

 private:
  struct Storage;  // Keeps Eigen out of this header.
  std::vector<std::shared_ptr<Storage>> by_size_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_DENSE_SOLVER_H_
