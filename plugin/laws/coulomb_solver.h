// Solves for impulses p under Coulomb's law, given velocities u = W p + b.
//
// A block of rows is one of
//   bilateral:   u = 0;
//   unilateral:  0 ≤ u ⊥ p ≥ 0;
//   frictional:  unilateral in its first row; the other two, scaled by their
//                friction coefficients, have |pₜ| ≤ pₙ and oppose any slip.
// This is the exact law, not a convex relaxation: slip does not lift a contact.

#ifndef MJGRAD_PLUGIN_LAWS_COULOMB_SOLVER_H_
#define MJGRAD_PLUGIN_LAWS_COULOMB_SOLVER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "plugin/math/dense_solver.h"

namespace mjgrad {

class CoulombSolver {
 public:
  struct Block {
    int first_row;
    int size;  // 3 with friction, else 1.
    bool bilateral;
  };

  // `w` is n × n and positive definite. `impulses` holds a first guess. False
  // if the iteration does not converge. It does not start over once Effort has
  // passed `deadline`.
  [[nodiscard]] bool Solve(std::span<const Block> blocks,
                           std::span<const double> w, std::span<const double> b,
                           std::span<double> impulses,
                           std::int64_t deadline = INT64_MAX);

  // ∂p/∂b at the solution, n × n. Ask once for each Solve.
  std::span<const double> Sensitivity();

 private:
  double Velocity(int row, std::span<const double> p) const;
  double Compliance(const Block& block) const;
  void Relax(std::span<double> p) const;

  // Sets the residual p − project(p − u / compliance) and its two slopes, and
  // returns its size.
  double Linearize(std::span<const double> p);
  [[nodiscard]] bool Polish(std::span<double> p, double tolerance);

  std::span<const Block> blocks_;
  std::span<const double> w_;
  std::span<const double> b_;
  int n_ = 0;
  std::vector<double> residual_;
  std::vector<double> by_impulse_;
  std::vector<double> by_velocity_;
  std::vector<double> trial_;
  DenseSolver dense_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_COULOMB_SOLVER_H_
