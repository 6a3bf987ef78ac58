#include "plugin/traced_step/dynamics.h"

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/var.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/kinks.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/soft_forces.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

void ExpectNetForce(Stage& stage, int dof, const Var& ours, double engines) {
  // In free flight, inertial forces of the size m |V|² cancel but for rounding.
  const int body = stage.m()->dof_bodyid[dof];
  double inertial = 0;
  for (const double rate : std::span(stage.d()->cvel + 6 * body, 6))
    inertial += stage.m()->body_subtreemass[body] * rate * rate;
  stage.Expect(ours, engines,
               1e-6 * (1 + inertial) + stage.simulator().force_scale(),
               mjOBJ_JOINT, stage.m()->dof_jntid[dof], "net force");
}

}  // namespace

void Dynamics::TraceGravityCompensation(Stage& stage) {
  gravity_compensation_.clear();
  if (!stage.m()->flg_gravcomp || !HasPassiveForces(stage.m())) return;
  forces_.Reset(stage.kinematics());
  AddGravityCompensation(stage, forces_);
  for (Sum& sum : forces_.Project())
    gravity_compensation_.push_back(sum.Total());
}

absl::Status Dynamics::AddPassive(Stage& stage) {
  const mjModel* m = stage.m();
  if (ReportForeignPassiveForces(m, stage.simulator().reporter())) {
    differenced_.resize(m->nv);
    MJGRAD_RETURN_IF_ERROR(
        foreign_.TracePassive(stage, differences_, differenced_));
    for (int dof = 0; dof < m->nv; ++dof)
      forces_.dofs()[dof].Add(differenced_[dof]);
    return absl::OkStatus();
  }
  AddPassiveForces(stage, forces_);
  for (int dof = 0; dof < std::ssize(gravity_compensation_); ++dof) {
    if (m->jnt_actgravcomp[m->dof_jntid[dof]]) continue;
    forces_.dofs()[dof].Add(gravity_compensation_[dof]);
  }
  return absl::OkStatus();
}

absl::Status Dynamics::TraceActuators(Stage& stage) {
  const mjModel* m = stage.m();
  if (ReportForeignActuators(m, stage.simulator().reporter())) {
    MJGRAD_RETURN_IF_ERROR(
        foreign_.TraceActuators(stage, differences_, actuation_.law_results()));
  } else {
    actuation_.TraceLaws(stage);
  }
  actuation_.TraceJointForces(stage, gravity_compensation_);

  return absl::OkStatus();
}

// A soft body's solve takes the other smooth forces as inputs.
absl::Status Dynamics::TraceSoftBodies(Stage& stage) {
  if (rows_follow_qacc_) {
    return absl::UnimplementedError(
        "mjgrad.soft has no analytic inverse dynamics");
  }
  if (ReportForeignPassiveForces(stage.m(), stage.simulator().reporter())) {
    return absl::UnimplementedError(
        "mjgrad.soft has no analytic form beside other custom passive forces");
  }
  forces_.Reset(stage.kinematics());
  MJGRAD_RETURN_IF_ERROR(AddPassive(stage));
  MJGRAD_RETURN_IF_ERROR(TraceActuators(stage));
  for (int dof = 0; dof < stage.m()->nv; ++dof) {
    forces_.dofs()[dof].Add(actuation_.joint_forces()[dof]);
  }
  AddAppliedForces(stage, forces_);
  return soft_.Trace(stage, inertia_, forces_);
}

absl::Status Dynamics::AddSmoothForces(Stage& stage) {
  MJGRAD_RETURN_IF_ERROR(CheckAnalytic(stage.m(), stage.d()));
  NoteKinks(stage);
  actuation_.TraceTransmissions(stage);
  TraceGravityCompensation(stage);
  const bool has_soft_bodies = HasSoftBodies(stage.d());
  if (has_soft_bodies) MJGRAD_RETURN_IF_ERROR(TraceSoftBodies(stage));
  forces_.Reset(stage.kinematics());
  if (has_soft_bodies) soft_.AddTo(forces_);
  MJGRAD_RETURN_IF_ERROR(AddPassive(stage));
  MJGRAD_RETURN_IF_ERROR(TraceActuators(stage));
  return stage.status();
}

absl::Status Dynamics::AddReactions(Stage& stage) {
  constraints_.Add(stage, qacc_, forces_);
  inertia_.AddInverseDynamics(-1, stage, qacc_, forces_);
  return stage.status();
}

absl::Status Dynamics::TraceNetForces(Stage& stage,
                                      std::span<const double> qacc) {
  qacc_.assign(qacc.begin(), qacc.end());
  rows_follow_qacc_ = false;
  MJGRAD_RETURN_IF_ERROR(AddSmoothForces(stage));
  MJGRAD_RETURN_IF_ERROR(AddReactions(stage));
  AddAppliedForces(stage, forces_);
  const std::span<Sum> net = forces_.Project();
  for (int dof = 0; dof < stage.m()->nv; ++dof)
    net[dof].Add(actuation_.joint_forces()[dof]);
  return absl::OkStatus();
}

void Dynamics::ExpectBalance(Stage& stage) {
  for (int dof = 0; dof < stage.m()->nv; ++dof) {
    ExpectNetForce(stage, dof, forces_.dofs()[dof].value(),
                   stage.simulator().imbalance()[dof]);
  }
}

absl::Status Dynamics::TraceForward(Stage& stage) {
  const mjModel* m = stage.m();
  const std::span<const double> optimum = stage.simulator().optimum();
  MJGRAD_RETURN_IF_ERROR(TraceNetForces(stage, optimum));
  ExpectBalance(stage);
  if (!hessian_.Factor(stage.simulator()))
    stage.Unsupported("the inertia matrix is singular");
  MJGRAD_RETURN_IF_ERROR(stage.status());
  hessian_.solver().Solve(forces_.dofs(), qacc_);
  for (int dof = 0; dof < m->nv; ++dof) qacc_[dof].value = optimum[dof];
  if (!stage.simulator().removed_slip()) return absl::OkStatus();
  RowForces(stage);
  noslip_.Trace(stage, inertia_, qacc_, constraints_.rows());
  return stage.status();
}

absl::Status Dynamics::BeginInverse(Stage& stage) {
  rows_follow_qacc_ = true;
  return AddSmoothForces(stage);
}

absl::Status Dynamics::FinishInverse(Stage& stage, std::span<const Var> qacc,
                                     bool actuation,
                                     std::span<Var> qfrc_inverse) {
  const mjData* d = stage.d();
  qacc_.assign(qacc.begin(), qacc.end());
  MJGRAD_RETURN_IF_ERROR(AddReactions(stage));
  const std::span<Sum> net = forces_.Project();
  for (int dof = 0; dof < stage.m()->nv; ++dof) {
    const double applied = d->qfrc_smooth[dof] + d->qfrc_bias[dof] -
                           d->qfrc_passive[dof] -
                           (actuation ? d->qfrc_actuator[dof] : 0);
    if (actuation) net[dof].Add(actuation_.joint_forces()[dof]);
    qfrc_inverse[dof] = -net[dof].Total();
    ExpectNetForce(stage, dof, qfrc_inverse[dof],
                   applied - stage.simulator().imbalance()[dof]);
  }
  return stage.status();
}

std::span<const Var> Dynamics::RowForces(const Stage& stage) {
  if (!std::exchange(rows_follow_qacc_, true)) {
    hessian_.AddForceResponse(stage.d(), qacc_, constraints_.rows());
  }
  return constraints_.rows();
}

void Dynamics::AddForceTangents(const ConstraintHessian& hessian,
                                std::span<Sum> forces) {
  added_qacc_.resize(qacc_.size());
  hessian.solver().Solve(forces, added_qacc_);
  for (std::size_t dof = 0; dof < qacc_.size(); ++dof)
    qacc_[dof] += added_qacc_[dof];
}

}  // namespace mjgrad
