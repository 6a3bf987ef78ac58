#include "plugin/linearization/linearizer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/split_step.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

using Function = LinearizationRequest::Function;

mjtSize OutputCount(const mjModel* m, const LinearizationRequest& request) {
  switch (request.function) {
    case Function::kStep:
      return TangentSize(m);
    case Function::kForward:
      return m->nv + m->na;
    case Function::kInverse:
      break;
  }
  return m->nv + (request.inertia ? m->nC : 0);
}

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

}  // namespace

absl::Status Linearizer::Begin(const mjModel* m, const mjData* d,
                               const LinearizationRequest& request,
                               ReportWriter& reporter) {
  request_ = request;
  request_.time_of_impact =
      request.function == Function::kStep &&
      (request.time_of_impact || FindImpactPlugin(m) >= 0);
  MJGRAD_RETURN_IF_ERROR(RefuseDelays(m, /*sensors=*/true));
  if (request_.time_of_impact) {
    const absl::StatusOr<ImpactSettings> settings = ImpactSettings::Of(m);
    MJGRAD_RETURN_IF_ERROR(settings.status());
    settings_ = *settings;
  }
  return simulator_.Bind(m, d, reporter);
}

void Linearizer::ResetResult(const mjModel* m, const mjData* d,
                             Linearization& result) const {
  result.inputs.Reset(m, d, request_.active);
  result.tape.Reset(result.inputs.size() + (request_.model_inputs != nullptr
                                                ? request_.model_inputs->size()
                                                : 0));
  result.outputs.assign(OutputCount(m, request_), Var());
  result.sensors.assign(request_.sensors ? m->nsensordata : 0, Var());
}

absl::Status Linearizer::TraceStep(const mjData* d, Linearization& result) {
  const mjModel* m = simulator_.m();
  if (request_.time_of_impact) {
    MJGRAD_RETURN_IF_ERROR(split_.Run(simulator_, settings_, &tracer_,
                                      SplitStep::TieOrder::kFirst, result.end));
  } else {
    MJGRAD_RETURN_IF_ERROR(tracer_.Advance(m->opt.timestep, result.end));
  }
  std::ranges::copy(tracer_.state(), result.outputs.begin());
  if (!request_.time_of_impact || !split_.met_tie()) return absl::OkStatus();

  // For two events this mean is the limit of central differences.
  ReportWriter& reporter = simulator_.reporter();
  reporter.Add(Note::Kind::kKink,
               "events coincide; the slope is the mean over their order and "
               "its reverse");
  const std::size_t num_events = reporter.report().events().size();
  simulator_.Restart(d);
  MJGRAD_RETURN_IF_ERROR(simulator_.Forward(/*sensors=*/false));
  tracer_.Reset(simulator_, result.inputs, request_.model_inputs,
                request_.scheme);
  MJGRAD_RETURN_IF_ERROR(split_.Run(simulator_, settings_, &tracer_,
                                    SplitStep::TieOrder::kLast, nudged_end_));
  reporter.KeepEvents(num_events);
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    Var& output = result.outputs[i];
    output = Chain(output.value, 0.5, output, 0.5, tracer_.state()[i]);
  }
  return absl::OkStatus();
}

absl::Status Linearizer::TraceInverse(Linearization& result) {
  const mjModel* m = simulator_.m();
  if (Enabled(m, mjENBL_INVDISCRETE)) {
    return absl::UnimplementedError("<flag invdiscrete> has no analytic form");
  }
  MJGRAD_RETURN_IF_ERROR(simulator_.ForwardAtAcceleration(request_.sensors));
  Stage& stage = tracer_.BeginStage();
  Dynamics& dynamics = tracer_.dynamics();
  MJGRAD_RETURN_IF_ERROR(dynamics.TraceInverse(
      stage, request_.subtract_actuation, result.outputs));
  // Row i of M is M eᵢ.
  for (int i = 0; request_.inertia && i < m->nv; ++i) {
    scratch_.assign(m->nv, Var());
    scratch_[i] = 1;
    dynamics.forces().Reset(stage.kinematics());
    dynamics.inertia().AddProduct(1, stage, scratch_, dynamics.forces());
    const std::span<Sum> row = dynamics.forces().Project();
    for (int k = m->M_rowadr[i]; k < m->M_rowadr[i] + m->M_rownnz[i]; ++k) {
      result.outputs[m->nv + k] = row[m->M_colind[k]].Total();
    }
  }
  if (!request_.sensors) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(sensor_tracer_.Trace(stage, dynamics, result.sensors));
  if (!request_.subtract_actuation) FreezeActuatorForces(m, result.sensors);
  return absl::OkStatus();
}

absl::Status Linearizer::Trace(const mjData* d, Linearization& result) {
  tracer_.Reset(simulator_, result.inputs, request_.model_inputs,
                request_.scheme);
  if (request_.function == Function::kInverse) return TraceInverse(result);
  MJGRAD_RETURN_IF_ERROR(simulator_.Forward(request_.sensors));
  if (request_.sensors || request_.function == Function::kForward) {
    MJGRAD_RETURN_IF_ERROR(tracer_.TraceDynamics());
  }
  Dynamics& dynamics = tracer_.dynamics();
  if (request_.sensors) {
    MJGRAD_RETURN_IF_ERROR(
        sensor_tracer_.Trace(tracer_.stage(), dynamics, result.sensors));
  }
  if (request_.function == Function::kStep) {
    return request_.outputs ? TraceStep(d, result) : absl::OkStatus();
  }
  std::ranges::copy(
      dynamics.actuation().act_dot(),
      std::ranges::copy(dynamics.qacc(), result.outputs.begin()).out);
  return absl::OkStatus();
}

absl::Status Linearizer::EvaluateStep(State& end,
                                      std::span<double> sensordata) {
  simulator_.Release();
  MJGRAD_RETURN_IF_ERROR(simulator_.Forward(!sensordata.empty()));
  std::copy_n(simulator_.d()->sensordata, sensordata.size(),
              sensordata.begin());
  if (request_.function != Function::kStep || !request_.outputs)
    return absl::OkStatus();
  if (!request_.time_of_impact)
    return simulator_.Advance(simulator_.m()->opt.timestep, end);
  return split_.Run(simulator_, settings_, nullptr, SplitStep::TieOrder::kFirst,
                    end);
}

absl::Status Linearizer::EvaluateInverse(std::span<double> outputs) {
  const mjModel* m = simulator_.m();
  mjData* d = simulator_.d();
  MJGRAD_RETURN_IF_ERROR(simulator_.Position());
  return TrapErrors(d, [&] {
    if (request_.sensors) mj_sensorPos(m, d);
    if (request_.subtract_actuation) {
      mj_fwdVelocity(m, d);
      mj_fwdActuation(m, d);
    }
    mj_inverseSkip(m, d, mjSTAGE_POS, request_.sensors ? 0 : 1);
    for (int i = 0; i < m->nv; ++i) {
      outputs[i] = d->qfrc_inverse[i] -
                   (request_.subtract_actuation ? d->qfrc_actuator[i] : 0);
    }
    double* next = outputs.data() + m->nv;
    if (request_.inertia) next = std::copy_n(d->M, m->nC, next);
    if (request_.sensors) std::copy_n(d->sensordata, m->nsensordata, next);
  });
}

absl::Status Linearizer::Difference(const mjData* d, Linearization& result) {
  const mjModel* m = simulator_.m();
  ReportWriter& reporter = simulator_.reporter();
  const std::size_t count = result.outputs.size();
  const auto evaluate = [&](int index, double, std::span<double> values) {
    // Only the nominal step's events and notes are the caller's concern.
    nudged_reporter_.Clear();
    simulator_.set_reporter(index < 0 ? reporter : nudged_reporter_);
    if (request_.function == Function::kInverse) return EvaluateInverse(values);
    State& end = index < 0 ? result.end : nudged_end_;
    MJGRAD_RETURN_IF_ERROR(EvaluateStep(end, values.subspan(count)));
    if (request_.function == Function::kForward) {
      const mjData* data = simulator_.d();
      std::copy_n(data->act_dot, m->na,
                  std::copy_n(data->qacc, m->nv, values.begin()));
    } else if (request_.outputs) {
      StateDifference(m, result.end, end, values);
    }
    for (std::size_t i = 0; index < 0 && i < result.sensors.size(); ++i) {
      scratch_[count + i] = values[count + i];
    }
    return absl::OkStatus();
  };
  scratch_.assign(count + result.sensors.size(), Var());
  MJGRAD_RETURN_IF_ERROR(differencer_.Trace(m, d, simulator_.d(), result.inputs,
                                            request_.scheme, evaluate,
                                            scratch_));
  std::copy_n(scratch_.begin(), count, result.outputs.begin());
  std::ranges::copy(std::span(scratch_).subspan(count), result.sensors.begin());
  return absl::OkStatus();
}

absl::Status Linearizer::Linearize(const mjModel* m, const mjData* d,
                                   const LinearizationRequest& request,
                                   ReportWriter& reporter,
                                   Linearization& result) {
  if (!(request.scheme.eps > 0 && std::isfinite(request.scheme.eps))) {
    return absl::InvalidArgumentError(
        absl::StrFormat("eps is %g; it must be positive", request.scheme.eps));
  }
  MJGRAD_RETURN_IF_ERROR(Begin(m, d, request, reporter));
  const Tape::Recording recording(result.tape);
  const std::size_t num_events = reporter.report().events().size();
  absl::Status status;
  if (!request.by_differences) {
    ResetResult(m, d, result);
    std::copy_n(d->qacc, m->nv, simulator_.d()->qacc);
    status = Trace(d, result);
    if (!absl::IsUnimplemented(status)) return status;
  }
  const std::string_view reason =
      status.ok() ? "finite differences were asked for" : status.message();
  if (request.model_inputs != nullptr && request.model_inputs->size() > 0) {
    return RefuseWithParameters(reason);
  }
  reporter.KeepEvents(num_events);
  reporter.Add(Note::Kind::kFallback, "%s, so the whole step was differenced",
               reason);
  ResetResult(m, d, result);
  simulator_.Restart(d);
  return Difference(d, result);
}

absl::Status Linearizer::Step(const mjModel* m, const mjData* d,
                              bool time_of_impact, ReportWriter& reporter,
                              State& end, std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(
      Begin(m, d, {.time_of_impact = time_of_impact}, reporter));
  return EvaluateStep(end, sensordata);
}

absl::Status Linearizer::Sense(const mjModel* m, const mjData* d,
                               ReportWriter& reporter,
                               std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(Begin(m, d, {.outputs = false}, reporter));
  return EvaluateStep(nudged_end_, sensordata);
}

}  // namespace mjgrad
