// Products with MuJoCo's inertia matrix and bias force, armature included.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_JOINT_SPACE_INERTIA_H_
#define MJGRAD_PLUGIN_TRACED_STEP_JOINT_SPACE_INERTIA_H_

#include <mujoco/mujoco.h>

#include <span>

#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/inverse_dynamics.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

// MuJoCo keeps only some entries of a product Jᵀ J in its sparse matrices.
enum class Pattern {
  kInertia,       // M's.
  kBranches,      // qDeriv's: dofs on one branch of a tree.
  kImplicitFast,  // M's, but all of a lone free body's.
};

// True for a free body with no mass attached, like mj_isFreeBody.
bool IsLoneFreeBody(const mjModel* m, int body);

// forces += factor × (rowᵀ row, cut to the pattern) × rates.
void AddOuterProduct(const mjModel* m, Pattern pattern, const Var& factor,
                     const SparseRow& row, std::span<const Var> rates,
                     std::span<Sum> forces);

// Groups the solver's unknowns by kinematic tree.
void CoupleTrees(const mjModel* m, BlockSolver& solver);

// solver += M.
void AddInertiaMatrix(const mjModel* m, const mjData* d, BlockSolver& solver);

// Gives the solver one of MuJoCo's factors that have M's pattern: qLD and
// qLDiagInv, or qH and qHDiagInv. False if it is singular.
[[nodiscard]] bool AdoptEngineFactor(const mjModel* m, const double* factor,
                                     const double* inverse_pivots,
                                     BlockSolver& solver);

class JointSpaceInertia {
 public:
  // forces += factor × M rates.
  void AddProduct(double factor, Stage& stage, std::span<const Var> rates,
                  ForceSum& forces);

  // forces += factor × (M qacc + qfrc_bias).
  void AddInverseDynamics(double factor, Stage& stage,
                          std::span<const Var> qacc, ForceSum& forces);

 private:
  InverseDynamics rigid_bodies_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_JOINT_SPACE_INERTIA_H_
