// One step of MuJoCo's noslip solver, for a block of one to five friction
// forces x. With slip s and response A = J M⁻¹ Jᵀ, it finds the change Δ for
//   minimise ½ Δᵀ A Δ + Δᵀ s  subject to |x + Δ| ≤ bound.
// Matches solNoSlip and mju_QCQP, with their thresholds.

#ifndef MJGRAD_PLUGIN_LAWS_FRICTION_BLOCK_H_
#define MJGRAD_PLUGIN_LAWS_FRICTION_BLOCK_H_

#include <array>

#include "plugin/math/var.h"

namespace mjgrad {

struct FrictionBlock {
  static constexpr int kMaxSize = 5;
  template <typename T>
  using VectorOf = std::array<T, kMaxSize>;
  using Vector = VectorOf<Var>;
  using Matrix = VectorOf<Vector>;  // Symmetric: only the lower half is used.

  struct Change {
    Vector force;
    double cost = 0;
    bool near_switch = false;  // The bound only just acts, or only just not.
  };

  // Call this once the size and the response are set.
  void Prepare();

  // Moves the force.
  Change Update(const Vector& slip);

  int size = 0;
  Matrix response;
  Var bound;
  Vector force;

  // From Prepare: A = L D Lᵀ, with 1/D on the diagonal. MuJoCo gives a block
  // that is nearly singular no force, if that lowers the cost.
  Matrix factor;
  bool singular = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_FRICTION_BLOCK_H_
