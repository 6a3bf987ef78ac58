#include "plugin/linearization/inverse_linearizer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/linearization/linearization.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/soft_forces.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// mj_inverse does not run the actuators, so their force sensors do not move.
void FreezeActuatorForces(const mjModel* m, std::span<Var> sensors) {
  for (int id = 0; id < m->nsensor; ++id) {
    const int type = m->sensor_type[id];
    if (type != mjSENS_ACTUATORFRC && type != mjSENS_JOINTACTFRC &&
        type != mjSENS_TENDONACTFRC)
      continue;
    for (Var& entry : sensors.subspan(m->sensor_adr[id], m->sensor_dim[id]))
      entry = entry.value;
  }
}

// The acceleration stage of mj_inverse. That works out the bias force again,
// which is a fifth of a small model's time.
void FinishInverse(const mjModel* m, mjData* d, bool sensors) {
  if (Enabled(m, mjENBL_INVDISCRETE) || d->efm_active != 0) {
    mj_inverseSkip(m, d, mjSTAGE_VEL, sensors ? 0 : 1);
    return;
  }
  mj_invConstraint(m, d);
  mj_mulM(m, d, d->qfrc_inverse, d->qacc);
  for (int i = 0; i < m->nv; ++i) {
    d->qfrc_inverse[i] +=
        d->qfrc_bias[i] - d->qfrc_passive[i] - d->qfrc_constraint[i];
  }
  d->flg_rnepost = false;
  if (sensors) mj_sensorAcc(m, d);
}

}  // namespace

void InverseLinearizer::Restart(const mjData* d, Linearization& result) {
  const mjModel* m = simulator_.m();
  simulator_.Restart(d);
  std::copy_n(d->qacc, m->nv, simulator_.d()->qacc);
  result.inputs.Reset(m, d, {.state = true, .acceleration = true});
  using enum InputGroup;
  for (const auto& [group, wanted] :
       {std::pair(kPosition, request_.by_position),
        std::pair(kVelocity, request_.by_velocity), std::pair(kAct, false),
        std::pair(kAcceleration, request_.by_acceleration)}) {
    if (wanted) continue;
    for (Var& input : result.inputs[group]) input = input.value;
  }
  result.tape.Reset(result.inputs.size());
  result.outputs.assign(m->nv + (request_.inertia ? m->nC : 0), Var());
  result.sensors.assign(request_.sensors ? m->nsensordata : 0, Var());
}

absl::Status InverseLinearizer::Trace(Linearization& result) {
  const mjModel* m = simulator_.m();
  MJGRAD_RETURN_IF_ERROR(CheckFlexesAreSoft(m, simulator_.d()));
  const bool discrete = Enabled(m, mjENBL_INVDISCRETE);
  MJGRAD_RETURN_IF_ERROR(
      simulator_.SmoothForces(mjSTAGE_NONE, request_.sensors));
  if (discrete) MJGRAD_RETURN_IF_ERROR(discrete_.Convert(simulator_));
  MJGRAD_RETURN_IF_ERROR(simulator_.UpdateRows());
  if (request_.sensors) MJGRAD_RETURN_IF_ERROR(simulator_.SenseAcceleration());

  tracer_.Reset(simulator_, result.inputs, /*model_inputs=*/nullptr,
                {.eps = request_.eps, .frugal = true});
  Stage& stage = tracer_.BeginStage();
  Dynamics& dynamics = tracer_.dynamics();
  MJGRAD_RETURN_IF_ERROR(dynamics.BeginInverse(stage));
  const std::span<const Var> given = result.inputs[InputGroup::kAcceleration];
  traced_.assign(given.begin(), given.end());
  if (discrete) discrete_.Trace(stage, dynamics, traced_);
  MJGRAD_RETURN_IF_ERROR(dynamics.FinishInverse(
      stage, traced_, request_.subtract_actuation, result.outputs));
  if (request_.inertia) {
    inertia_.Trace(stage, dynamics.inertia());
    for (int i = 0; i < m->nv; ++i) {
      for (int k = m->M_rowadr[i]; k < m->M_rowadr[i] + m->M_rownnz[i]; ++k)
        result.outputs[m->nv + k] = inertia_.At(i, m->M_colind[k]);
    }
  }
  if (!request_.sensors) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(sensor_tracer_.Trace(stage, dynamics, result.sensors));
  if (!request_.subtract_actuation) FreezeActuatorForces(m, result.sensors);
  return absl::OkStatus();
}

absl::Status InverseLinearizer::Evaluate(mjtStage kept,
                                         std::span<double> values) {
  const bool sensors = request_.sensors;
  kept = KeptForPassiveForces(simulator_.m(), kept);
  if (kept < mjSTAGE_POS) MJGRAD_RETURN_IF_ERROR(simulator_.Position());
  const auto stages = [&](const mjModel* m, mjData* d) {
    const mjtStage first_sensed = FirstStageToSense(m, kept, sensors);
    if (kept < mjSTAGE_VEL) d->flg_energyvel = false;
    if (first_sensed <= mjSTAGE_POS) mj_sensorPos(m, d);
    if (kept < mjSTAGE_VEL) mj_fwdVelocity(m, d);
    if (first_sensed <= mjSTAGE_VEL) mj_sensorVel(m, d);
    if (kept < mjSTAGE_VEL && request_.subtract_actuation)
      mj_fwdActuation(m, d);
    FinishInverse(m, d, sensors);
    for (int i = 0; i < m->nv; ++i) {
      values[i] = d->qfrc_inverse[i] -
                  (request_.subtract_actuation ? d->qfrc_actuator[i] : 0);
    }
    double* next = values.data() + m->nv;
    if (request_.inertia) next = std::copy_n(d->M, m->nC, next);
    if (sensors) std::copy_n(d->sensordata, m->nsensordata, next);
  };
  return Caller::Run(simulator_.m(), simulator_.d(), stages);
}

absl::Status InverseLinearizer::Difference(const mjData* d,
                                           Linearization& result) {
  traced_.assign(result.outputs.size() + result.sensors.size(), Var());
  const absl::Cleanup stop = [&] { simulator_.carried().Stop(); };
  bool nominal = true;
  MJGRAD_RETURN_IF_ERROR(differencer_.TraceStaged(
      simulator_.m(), d, simulator_.d(), result.inputs,
      {request_.eps, DifferenceScheme::Side::kForward},
      [&](mjtStage kept, std::span<double> values) {
        if (std::exchange(nominal, false)) {
          simulator_.carried().Record();
        } else {
          simulator_.carried().Replay();
        }
        return Evaluate(kept, values);
      },
      traced_));
  std::copy_n(traced_.begin(), result.outputs.size(), result.outputs.begin());
  std::ranges::copy(std::span(traced_).last(result.sensors.size()),
                    result.sensors.begin());
  return absl::OkStatus();
}

absl::Status InverseLinearizer::Linearize(const mjModel* m, const mjData* d,
                                          const InverseRequest& request,
                                          ReportWriter& reporter,
                                          Linearization& result) {
  MJGRAD_RETURN_IF_ERROR(CheckScheme({.eps = request.eps}));
  MJGRAD_RETURN_IF_ERROR(RefuseDelays(m, request.sensors));
  MJGRAD_RETURN_IF_ERROR(simulator_.Bind(m, d, reporter));
  request_ = request;
  const Tape::Recording recording(result.tape);
  Restart(d, result);
  absl::Status status = Trace(result);
  if (!absl::IsUnimplemented(status)) return status;
  reporter.Add(Note::Kind::kFallback, "%s, so the whole step was differenced",
               status.message());
  Restart(d, result);
  return Difference(d, result);
}

}  // namespace mjgrad
