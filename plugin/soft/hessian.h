// The Hessian of a step, H = Qᵀ(M/h² + K + contact)Q + m_c/h², and conjugate
// gradients on it, preconditioned by the constant matrix.

#ifndef MJGRAD_PLUGIN_SOFT_HESSIAN_H_
#define MJGRAD_PLUGIN_SOFT_HESSIAN_H_

#include <functional>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/elasticity.h"
#include "plugin/soft/field.h"
#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

struct LinearGoal {
  double tolerance = 0;  // On ‖residual‖ / ‖right-hand side‖.
  // A descent direction is enough, so stop at negative curvature.
  bool descent = false;
};

struct LinearOutcome {
  bool converged = false;
  int iterations = 0;
};

class Hessian {
 public:
  struct ContactBlock {
    int vertex;
    Mat3 stiffness;
  };

  // product = H direction.
  void Multiply(std::span<const double> direction, std::span<double> product);

  LinearOutcome Solve(std::span<const double> right, const LinearGoal& goal,
                      std::span<double> solution);

  Unknowns unknowns;
  Stiffness stiffness;
  std::vector<ContactBlock> contacts;

 private:
  Field displacement_;
  Field force_;
  std::vector<double> residual_;
  std::vector<double> preconditioned_;
  std::vector<double> direction_;
  std::vector<double> product_;
};

// Hessian::Solve, or a baseline to measure it against.
using LinearSolver = std::function<LinearOutcome(
    Hessian&, std::span<const double>, const LinearGoal&, std::span<double>)>;

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_HESSIAN_H_
