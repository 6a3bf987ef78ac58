// The traced impulses p that a set of rows J needs, and the change of velocity
// Δv = M⁻¹ Jᵀ p that they cause.

#ifndef MJGRAD_PLUGIN_IMPACT_IMPULSE_SYSTEM_H_
#define MJGRAD_PLUGIN_IMPACT_IMPULSE_SYSTEM_H_

#include <cstdint>
#include <span>
#include <vector>

#include "plugin/laws/coulomb_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/inertia_solve.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class ImpulseSystem {
 public:
  using Block = CoulombSolver::Block;

  // Works at the stage's pose. Unless `traced`, the results have no tangents.
  void Reset(Stage& stage, bool traced, std::int64_t deadline);

  void ClearRows();

  // Adds one block. Its rows must outlive their use.
  void AddBlock(std::span<const SparseRow> rows, bool bilateral);

  // Finds W = J M⁻¹ Jᵀ, once the blocks are added.
  void Assemble();

  int size() const { return static_cast<int>(rows_.size()); }
  const SparseRow& row(int i) const { return *rows_[i]; }

  // Covers the trees that the rows move.
  DofRange dofs() const { return dofs_; }

  // Solves Coulomb's law for the velocities J Δv + offsets. False if it fails.
  [[nodiscard]] bool Solve(std::span<const Var> offsets,
                           std::vector<Var>& impulses);

  // Δv, on dofs() alone.
  void Respond(std::span<const Var> impulses, std::vector<Var>& change);

 private:
  double TraceIteration(std::span<const Var> offsets, double epsilon,
                        std::vector<Var>& impulses);

  Stage* stage_ = nullptr;
  JointSpaceInertia inertia_;
  ForceSum forces_;
  bool traced_ = false;
  std::int64_t deadline_ = 0;  // A tick of Effort.
  DofRange dofs_;
  CoulombSolver solver_;
  std::vector<const SparseRow*> rows_;
  std::vector<Block> blocks_;
  std::vector<double> w_;
  std::vector<double> regularized_;
  std::vector<double> b_;
  std::vector<double> p_;
  std::vector<double> response_;
  // A tangent of the offsets, and the impulses' for it so far.
  std::vector<double> trial_offsets_;
  std::vector<double> trial_;
  std::vector<Var> fixed_;
  std::vector<Var> change_;
  std::vector<Var> velocities_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_IMPULSE_SYSTEM_H_
