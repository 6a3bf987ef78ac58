// H = M + Jᵀ G J, with G = −∂f/∂(J a): the curvature of the cost that MuJoCo's
// solvers minimise. The optimum then moves by δa = H⁻¹ δ(net force at fixed a).

#ifndef MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_HESSIAN_H_
#define MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_HESSIAN_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"

namespace mjgrad {

class Simulator;

class ConstraintHessian {
 public:
  struct MatrixEntry {
    int row;
    int column;  // At most `row`.
    double value;
  };

  // False if H, with the symmetric matrix `added`, is singular.
  [[nodiscard]] bool Factor(const mjModel* m, const mjData* d,
                            std::span<const MatrixEntry> added = {});

  // The same at the simulator's optimum, whose solve may have left the factor.
  [[nodiscard]] bool Factor(const Simulator& simulator);

  const BlockSolver& solver() const { return solver_; }

  // row_forces −= G J δqacc, in the tangents alone.
  void AddForceResponse(const mjData* d, std::span<const Var> qacc,
                        std::span<Var> row_forces);

  // δa = −H⁻¹ Jᵀ G B J δv: what a change of velocity does through the rows'
  // damping alone.
  void DampingResponse(const mjData* d, std::span<const double> velocity_change,
                       std::span<double> acceleration_change) const;

 private:
  struct Entry {
    int dof;
    double value;
  };

  void GatherRows(const mjModel* m, const mjData* d);
  bool FactorRows(const mjModel* m, const mjData* d,
                  std::span<const MatrixEntry> added);
  std::span<const Entry> Combine(int first, std::span<const double> weights);
  void AddOuterProduct(std::span<const Entry> left, double weight,
                       std::span<const Entry> right);
  std::span<const Entry> Row(int row) const {
    return {entries_.data() + row_start_[row],
            entries_.data() + row_start_[row + 1]};
  }

  std::vector<Entry> entries_;  // Of J's rows, where G is not zero.
  std::vector<std::size_t> row_start_;
  std::vector<double> weighted_;  // By dof; zero between uses.
  std::vector<Entry> combined_;
  std::vector<Var> row_rates_;
  BlockSolver solver_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_HESSIAN_H_
