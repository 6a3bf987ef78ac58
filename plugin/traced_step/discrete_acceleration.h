// Under mjENBL_INVDISCRETE, inverse dynamics is given a⁺, the velocity's mean
// rate over a step, and first undoes the integrator's implicit damping:
//   a = a⁺ − e,   M e = h D a⁺,   M δe = h δ(D a⁺) − δM e.
// Matches mj_discreteAcc.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_DISCRETE_ACCELERATION_H_
#define MJGRAD_PLUGIN_TRACED_STEP_DISCRETE_ACCELERATION_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/implicit_damping.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {

class DiscreteAcceleration {
 public:
  // Turns the simulator's qacc from a⁺ into a. Needs Simulator::SmoothForces.
  absl::Status Convert(Simulator& simulator);

  // Then does the same to `qacc` and its tangents. Needs the actuators traced.
  void Trace(Stage& stage, Dynamics& dynamics, std::span<Var> qacc);

 private:
  ImplicitDamping damping_;
  BlockSolver solver_;
  ForceSum forces_;
  std::vector<double> inertial_force_;
  std::vector<Var> rates_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_DISCRETE_ACCELERATION_H_
