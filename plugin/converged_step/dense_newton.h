// mj_fwdConstraint's optimum for a single robot, in a fraction of its time.
//
// This is Newton's method on the same cost, with the same test of convergence,
// and mj_constraintUpdate gives every force. Only the linear algebra differs:
// H = M + Jᵀ G J is factored afresh in vector registers, from the leaves of the
// tree to its root, where MuJoCo updates a full factor once for each row of
// each cone.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_DENSE_NEWTON_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_DENSE_NEWTON_H_

#include <mujoco/mujoco.h>

#include <vector>

namespace mjgrad {

class BlockSolver;

class DenseNewton {
 public:
  // Needs mj_fwdAcceleration. Finds qacc from qacc_warmstart, to the model's
  // tolerance. False if the model is not one tree with dense Jacobians and the
  // plain Newton solver, or if it does not converge: call mj_fwdConstraint
  // then.
  [[nodiscard]] bool Solve(const mjModel* m, mjData* d);

  // After a Solve that succeeded, gives `solver` the factor of H. False if the
  // last one made is not that at the rows' present states.
  [[nodiscard]] bool LendFactor(const mjData* d, BlockSolver& solver) const;

 private:
  void Load(const mjModel* m, const mjData* d);
  bool Iterate(const mjModel* m, mjData* d);
  void Assemble(const mjData* d);
  void Factor(const mjData* d);
  double FindDirection();
  void SearchLine(const mjModel* m, mjData* d, double descent);

  // result = matrix × vector, for a matrix with this many padded rows.
  void Multiply(const std::vector<double>& matrix, int rows,
                const double* vector, double* result) const;

  // Matrices and vectors over the dofs have rows of `width_`, padded with
  // zeros.
  int nv_ = 0;
  int width_ = 0;
  std::vector<double> inertia_;   // M
  std::vector<double> jacobian_;  // J
  std::vector<double> weighted_;  // G J, in the rows that active_ lists.
  std::vector<double> hessian_;   // H = Lᵀ D L, as D L below the diagonal.
  std::vector<double> inverse_pivots_;
  std::vector<int> factored_states_;
  std::vector<int> active_;
  std::vector<int> nonzeros_;

  std::vector<double> imbalance_;  // r = τ + Jᵀ f − M a
  std::vector<double> direction_;  // x = H⁻¹ r
  std::vector<double> inertial_;   // M a
  std::vector<double> scratch_;
  std::vector<double> residuals_;  // J a − aref
  std::vector<double> row_rates_;  // J x
  std::vector<double> trial_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_DENSE_NEWTON_H_
