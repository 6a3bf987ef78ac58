#include "plugin/linearization/nearby_solver.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

absl::Status NearbySolver::InverseDynamics(mjData* d) {
  return TrapErrors(d, [&] {
    mj_inverseSkip(&continuous_, d, mjSTAGE_VEL, /*skipsensor=*/1);
  });
}

// MuJoCo's metric for a stiff flex is M + K, and it does not always store K.
// Without constraints, inverse dynamics is linear in qacc with that matrix.
absl::Status NearbySolver::GatherFlexStiffness(const mjModel* m, mjData* d) {
  constexpr double kProbe = 0x1p20;  // m/s²; beside it, other forces are small.
  const int num_rows = std::exchange(d->nefc, 0);
  const absl::Cleanup restore = [&] { d->nefc = num_rows; };
  std::fill_n(d->qacc, m->nv, 0);
  MJGRAD_RETURN_IF_ERROR(InverseDynamics(d));
  force_.assign(d->qfrc_inverse, d->qfrc_inverse + m->nv);
  for (int column = 0; column < m->nv; ++column) {
    d->qacc[column] = kProbe;
    MJGRAD_RETURN_IF_ERROR(InverseDynamics(d));
    mj_mulM(m, d, inertial_force_.data(), d->qacc);
    d->qacc[column] = 0;
    for (int row = column; row < m->nv; ++row) {
      const double force =
          d->qfrc_inverse[row] - force_[row] - inertial_force_[row];
      if (force != 0) stiffness_.push_back({row, column, force / kProbe});
    }
  }
  return absl::OkStatus();
}

absl::Status NearbySolver::Reset(Simulator& simulator, bool precise,
                                 bool sensors) {
  const mjModel* m = simulator.m();
  mjData* d = simulator.d();
  continuous_ = *m;
  continuous_.opt.enableflags &= ~mjENBL_INVDISCRETE;
  MJGRAD_RETURN_IF_ERROR(simulator.SmoothForces(mjSTAGE_NONE, sensors));
  MJGRAD_RETURN_IF_ERROR(simulator.Solve());
  optimum_.assign(d->qacc, d->qacc + m->nv);
  row_states_.assign(d->efc_state, d->efc_state + d->nefc);
  inertial_force_.resize(m->nv);
  stiffness_.clear();
  if (d->efm_active != 0) MJGRAD_RETURN_IF_ERROR(GatherFlexStiffness(m, d));
  // With neither constraints nor a metric, MuJoCo has nothing to iterate on.
  factored_ =
      (d->nefc > 0 || d->efm_active != 0) && hessian_.Factor(m, d, stiffness_);
  precise_ = precise;
  return absl::OkStatus();
}

bool NearbySolver::HasSameRows(const mjData* d) const {
  return std::ranges::equal(row_states_, std::span(d->efc_state, d->nefc));
}

// Needs the rows up to date.
absl::Status NearbySolver::FindNetForce(Simulator& simulator, double& size) {
  mjData* d = simulator.d();
  force_.assign(simulator.imbalance().begin(), simulator.imbalance().end());
  if (d->efm_active != 0) {
    MJGRAD_RETURN_IF_ERROR(InverseDynamics(d));
    for (int i = 0; i < std::ssize(force_); ++i) {
      force_[i] = d->qfrc_smooth[i] + d->qfrc_bias[i] - d->qfrc_passive[i] -
                  d->qfrc_inverse[i];
    }
  }
  size = mju_norm(force_.data(), static_cast<int>(force_.size()));
  return absl::OkStatus();
}

absl::Status NearbySolver::Iterate(Simulator& simulator, bool& converged) {
  // Shares of the nudge's own net force, and of the largest force.
  constexpr double kReduction = 1e-8;
  constexpr double kRoundOff = 1e-11;
  mjData* d = simulator.d();
  converged = false;
  std::ranges::copy(optimum_, d->qacc);
  double first = 0;
  double last = 0;
  for (int step = 0;; ++step) {
    MJGRAD_RETURN_IF_ERROR(simulator.UpdateRows());
    if (!HasSameRows(d)) return absl::OkStatus();
    if (step > 0 && !precise_) break;
    double size = 0;
    MJGRAD_RETURN_IF_ERROR(FindNetForce(simulator, size));
    if (step == 0) first = size;
    if (size <= kReduction * first) break;
    if (step > 0 && !(size < last / 10)) {
      if (size <= kRoundOff * simulator.force_scale()) break;
      return absl::OkStatus();
    }
    last = size;
    hessian_.solver().Solve(force_);
    mju_addTo(d->qacc, force_.data(), static_cast<int>(force_.size()));
  }
  converged = true;
  return absl::OkStatus();
}

absl::Status NearbySolver::Solve(Simulator& simulator) {
  mjData* d = simulator.d();
  std::ranges::copy(optimum_, d->qacc_warmstart);
  bool converged = false;
  if (factored_) MJGRAD_RETURN_IF_ERROR(Iterate(simulator, converged));
  if (!converged) return simulator.Solve();
  // The integrators read forces. Stiff rows would magnify what error is left.
  if (d->efm_active == 0) {
    mju_subFrom(d->qfrc_constraint, simulator.imbalance().data(),
                static_cast<int>(optimum_.size()));
  }
  return absl::OkStatus();
}

absl::Status NearbySolver::Forward(Simulator& simulator, mjtStage kept,
                                   bool sensors) {
  MJGRAD_RETURN_IF_ERROR(simulator.SmoothForces(kept, sensors));
  MJGRAD_RETURN_IF_ERROR(Solve(simulator));
  MJGRAD_RETURN_IF_ERROR(simulator.RemoveSlip());
  return sensors ? simulator.SenseAcceleration() : absl::OkStatus();
}

}  // namespace mjgrad
