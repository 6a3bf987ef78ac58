#include "plugin/traced_step/discrete_acceleration.h"

#include <mujoco/mujoco.h>

#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/var.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

// MuJoCo keeps a to itself. But without constraints, M a shows in its result.
absl::Status DiscreteAcceleration::Convert(Simulator& simulator) {
  const mjModel* m = simulator.m();
  mjData* d = simulator.d();
  const int num_rows = std::exchange(d->nefc, 0);
  const absl::Cleanup restore = [&] { d->nefc = num_rows; };
  inertial_force_.resize(m->nv);
  return TrapErrors(d, [&] {
    mj_inverseSkip(m, d, mjSTAGE_VEL, /*skipsensor=*/1);
    for (int i = 0; i < m->nv; ++i) {
      inertial_force_[i] =
          d->qfrc_inverse[i] - d->qfrc_bias[i] + d->qfrc_passive[i];
    }
    mj_solveM(m, d, d->qacc, inertial_force_.data(), 1);
  });
}

void DiscreteAcceleration::Trace(Stage& stage, Dynamics& dynamics,
                                 std::span<Var> qacc) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const double h = m->opt.timestep;
  if (!AdoptEngineFactor(m, d->qLD, d->qLDiagInv, solver_)) {
    stage.Unsupported("the inertia matrix is singular");
    return;
  }

  // The balance h D a⁺ − M e, which is zero.
  forces_.Reset(stage.kinematics());
  rates_.resize(m->nv);
  for (int i = 0; i < m->nv; ++i) rates_[i] = h * qacc[i];
  damping_.AddProduct(stage, dynamics, h, rates_, forces_);
  for (int i = 0; i < m->nv; ++i) rates_[i] = qacc[i].value - d->qacc[i];
  dynamics.inertia().AddProduct(-1, stage, rates_, forces_);
  const std::span<Sum> balance = forces_.Project();
  for (int i = 0; i < m->nv; ++i) {
    stage.Expect(balance[i].value(), 0, 1e-6 + stage.simulator().force_scale(),
                 mjOBJ_JOINT, m->dof_jntid[i], "implicit damping imbalance");
  }
  solver_.Solve(balance, rates_);
  for (int i = 0; i < m->nv; ++i)
    qacc[i] = Chain(d->qacc[i], 1, qacc[i], -1, rates_[i]);
}

}  // namespace mjgrad
