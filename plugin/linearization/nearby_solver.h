// Forward dynamics at states next to one that has been solved, for differences.
//
// It takes Newton steps from the known optimum, with the Hessian H kept from
// there: a += H⁻¹ (net force at a). The first is exact to first order in the
// nudge, and each further one gains an order. That gives the converged slope
// for less than MuJoCo's own solvers spend on an unconverged one.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_NEARBY_SOLVER_H_
#define MJGRAD_PLUGIN_LINEARIZATION_NEARBY_SOLVER_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/traced_step/constraint_hessian.h"

namespace mjgrad {

class NearbySolver {
 public:
  // Solves at the simulator's state, and keeps the result. Unless `precise`,
  // Forward takes one step, whose error is like a forward difference's own.
  absl::Status Reset(Simulator& simulator, bool precise, bool sensors);

  // Simulator::Forward, skipping the stages up to `kept`. Where a constraint
  // has switched since Reset, it solves in full.
  absl::Status Forward(Simulator& simulator, mjtStage kept, bool sensors);

 private:
  absl::Status InverseDynamics(mjData* d);
  absl::Status GatherFlexStiffness(const mjModel* m, mjData* d);
  absl::Status FindNetForce(Simulator& simulator, double& size);
  absl::Status Iterate(Simulator& simulator, bool& converged);
  absl::Status Solve(Simulator& simulator);
  bool HasSameRows(const mjData* d) const;

  mjModel continuous_{};  // A view of the model without mjENBL_INVDISCRETE.
  std::vector<double> optimum_;
  std::vector<int> row_states_;
  std::vector<ConstraintHessian::MatrixEntry> stiffness_;
  ConstraintHessian hessian_;
  bool factored_ = false;
  bool precise_ = false;
  std::vector<double> force_;
  std::vector<double> inertial_force_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_NEARBY_SOLVER_H_
