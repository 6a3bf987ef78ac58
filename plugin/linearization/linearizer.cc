#include "plugin/linearization/linearizer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/impact/schedule.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/event_notes.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/sensors/wanted_sensors.h"
#include "plugin/smoothing/smoother.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/soft_forces.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

namespace {

using Function = LinearizationRequest::Function;

}  // namespace

absl::Status Linearizer::Distrust(const mjModel* m, const mjData* d,
                                  ReportWriter& reporter) {
  return under_audit_ ? absl::OkStatus() : audit_.Check(m, d, reporter);
}

absl::Status Linearizer::CheckDelays(const mjModel* m, bool sensors) const {
  return carries_history_ ? absl::OkStatus() : RefuseDelays(m, sensors);
}

absl::Status Linearizer::ChooseSmoothing(const mjModel* m) {
  if (!(request_.reach >= 0 && std::isfinite(request_.reach))) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "reach is %g; it must be a distance of 0 m or more", request_.reach));
  }
  if (request_.reach > 0 && !request_.smooth) {
    return absl::InvalidArgumentError(
        "reach widens the smoothed derivative; set smooth too");
  }
  SmoothingSettings settings = {m->opt.timestep, request_.reach};
  if (stepper_.time_of_impact()) {
    settings.timestep /= stepper_.settings().substeps;
    settings.event_speed = stepper_.settings().min_speed;
  }
  smoother_.set_settings(settings);
  tracer_.set_correction(request_.smooth ? &smoother_ : nullptr);
  return absl::OkStatus();
}

void Linearizer::ResetResult(const mjData* d, Linearization& result) const {
  const mjModel* m = stepper_.simulator().m();
  result.inputs.Reset(m, d, request_.active);
  result.tape.Reset(result.inputs.size() + (request_.model_inputs != nullptr
                                                ? request_.model_inputs->size()
                                                : 0));
  const mjtSize impulses =
      request_.impulses && stepper_.time_of_impact() ? 3 * m->nbody : 0;
  result.outputs.assign(request_.function == Function::kStep
                            ? TangentSize(m) + impulses
                            : m->nv + m->na,
                        Var());
  result.sensors.assign(request_.sensors ? m->nsensordata : 0, Var());
}

absl::Status Linearizer::TraceStep(const mjData* d,
                                   const ModelInputs* model_inputs,
                                   Linearization& result) {
  const auto read = [&](std::span<Var> outputs) {
    std::ranges::copy(tracer_.state(), outputs.begin());
    stepper_.SumImpulses(outputs.subspan(tracer_.state().size()));
  };
  MJGRAD_RETURN_IF_ERROR(stepper_.Advance(result.end, &tracer_));
  read(result.outputs);
  if (!stepper_.met_tie()) return absl::OkStatus();

  // For two events this mean is the limit of central differences.
  Simulator& simulator = stepper_.simulator();
  ReportWriter& reporter = simulator.reporter();
  reporter.Add(Note::Kind::kKink,
               "events coincide; the slope is the mean over their order and "
               "its reverse");
  const std::size_t num_events = reporter.report().events().size();
  first_warm_start_.assign(warm_start().begin(), warm_start().end());
  simulator.Restart(d);
  MJGRAD_RETURN_IF_ERROR(simulator.Forward(/*sensors=*/false));
  tracer_.Reset(simulator, result.inputs, model_inputs, request_.scheme);
  MJGRAD_RETURN_IF_ERROR(
      stepper_.Advance(other_end_, &tracer_, TieOrder::kLast));
  reporter.KeepEvents(num_events);
  std::ranges::copy(first_warm_start_, simulator.d()->qacc_warmstart);
  other_outputs_.resize(result.outputs.size());
  read(other_outputs_);
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    Var& output = result.outputs[i];
    output = Chain(output.value, 0.5, output, 0.5, other_outputs_[i]);
  }
  return absl::OkStatus();
}

absl::Status Linearizer::Trace(const mjData* d, const ModelInputs* model_inputs,
                               Linearization& result) {
  if (request_.by_differences)
    return absl::UnimplementedError("finite differences were asked for");
  Simulator& simulator = stepper_.simulator();
  MJGRAD_RETURN_IF_ERROR(CheckFlexesAreSoft(simulator.m(), simulator.d()));
  ResetResult(d, result);
  std::copy_n(d->qacc, simulator.m()->nv, simulator.d()->qacc);
  tracer_.Reset(simulator, result.inputs, model_inputs, request_.scheme);
  const bool only_motion = request_.function == Function::kStep &&
                           request_.sensors && !request_.outputs &&
                           SensesOnlyMotion(simulator.m());
  MJGRAD_RETURN_IF_ERROR(only_motion ? simulator.SenseMotion()
                                     : simulator.Forward(request_.sensors));
  const auto trace_dynamics = [&] {
    return only_motion ? absl::UnimplementedError(
                             "a sensor's formula missed MuJoCo's value")
                       : tracer_.TraceDynamics();
  };
  if (request_.function == Function::kForward) {
    MJGRAD_RETURN_IF_ERROR(trace_dynamics());
  } else if (request_.sensors) {
    tracer_.BeginSharedStage();  // Most sensors need no dynamics.
  }
  Dynamics& dynamics = tracer_.dynamics();
  if (request_.sensors) {
    MJGRAD_RETURN_IF_ERROR(
        sensor_tracer_.Trace(tracer_.stage(), dynamics, result.sensors,
                             request_.sensor_options, trace_dynamics));
  }
  if (request_.function == Function::kStep) {
    return request_.outputs ? TraceStep(d, model_inputs, result)
                            : absl::OkStatus();
  }
  std::ranges::copy(
      dynamics.actuation().act_dot(),
      std::ranges::copy(dynamics.qacc(), result.outputs.begin()).out);
  return absl::OkStatus();
}

absl::Status Linearizer::Linearize(const mjModel* m, const mjData* d,
                                   const LinearizationRequest& request,
                                   ReportWriter& reporter,
                                   Linearization& result) {
  MJGRAD_RETURN_IF_ERROR(CheckScheme(request.scheme));
  MJGRAD_RETURN_IF_ERROR(CheckWantedSensors(m, request.sensor_options));
  request_ = request;
  MJGRAD_RETURN_IF_ERROR(
      request.function == Function::kStep && !under_audit_
          ? stepper_.Bind(m, d, request.time_of_impact, reporter)
          : stepper_.BindDynamics(m, d, reporter));
  MJGRAD_RETURN_IF_ERROR(CheckDelays(m, request.sensors));
  MJGRAD_RETURN_IF_ERROR(ChooseSmoothing(m));
  // RK4's later stages move with an event's time, which is found only later.
  if (stepper_.time_of_impact() && m->opt.integrator == mjINT_RK4)
    request_.scheme.direction = {};
  const absl::Status distrust = Distrust(m, d, reporter);
  const Tape::Recording recording(result.tape);
  if (!distrust.ok()) {
    ResetResult(d, result);
    return stock_.Trace(distrust, m, d, stepper_, request, result);
  }
  const std::size_t num_events = reporter.report().events().size();
  const auto restart = [&] {
    reporter.KeepEvents(num_events);
    stepper_.simulator().Restart(d);
  };

  absl::Status status = Trace(d, request.model_inputs, result);
  const bool differences_custom =
      request.model_inputs != nullptr &&
      !request.model_inputs->always_differenced.empty();
  if (differences_custom) {
    for (const auto& [input, reason] : request.model_inputs->always_differenced)
      reporter.AddJoined(Note::Kind::kFallback, reason);
  }
  if ((absl::IsUnimplemented(status) || differences_custom) && request.smooth) {
    reporter.Add(Note::Kind::kFallback, "what was differenced is not smoothed");
  }
  const bool differences_parameters = absl::IsUnimplemented(status) &&
                                      request.model_inputs != nullptr &&
                                      request.model_inputs->size() > 0;
  if (differences_parameters) {
    reporter.Add(Note::Kind::kFallback,
                 "%s, so the slopes by parameters were differenced",
                 status.message());
    restart();
    status = Trace(d, /*model_inputs=*/nullptr, result);
  }
  if (absl::IsUnimplemented(status)) {
    reporter.Add(Note::Kind::kFallback, "%s, so the whole step was differenced",
                 status.message());
    restart();
    ResetResult(d, result);
    status = differences_.TraceInputs(stepper_, d, request, result);
  }
  if (request.sensors) NoteBlindSensors(m, num_events, reporter);
  if (status.ok() && (differences_parameters || differences_custom)) {
    status = differences_.AddParameters(m, d, request,
                                        /*all=*/differences_parameters, result);
  }
  if (status.ok())
    FreezeUnwantedSensors(m, request.sensor_options, result.sensors);
  return status;
}

absl::Status Linearizer::Step(const mjModel* m, const mjData* d,
                              bool time_of_impact, ReportWriter& reporter,
                              State& end, std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(stepper_.Bind(m, d, time_of_impact, reporter));
  MJGRAD_RETURN_IF_ERROR(CheckDelays(m, !sensordata.empty()));
  if (const absl::Status distrust = Distrust(m, d, reporter); !distrust.ok())
    return stock_.Take(distrust, m, stepper_, &end, sensordata);
  MJGRAD_RETURN_IF_ERROR(stepper_.Forward(sensordata));
  const std::size_t num_events = reporter.report().events().size();
  MJGRAD_RETURN_IF_ERROR(stepper_.Advance(end));
  if (!sensordata.empty()) NoteBlindSensors(m, num_events, reporter);
  return absl::OkStatus();
}

absl::Status Linearizer::Sense(const mjModel* m, const mjData* d,
                               ReportWriter& reporter,
                               std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(stepper_.BindDynamics(m, d, reporter));
  MJGRAD_RETURN_IF_ERROR(CheckDelays(m, !sensordata.empty()));
  if (const absl::Status distrust = Distrust(m, d, reporter); !distrust.ok())
    return stock_.Take(distrust, m, stepper_, nullptr, sensordata);
  if (!SensesOnlyMotion(m)) return stepper_.Forward(sensordata);
  Simulator& simulator = stepper_.simulator();
  MJGRAD_RETURN_IF_ERROR(simulator.SenseMotion());
  std::copy_n(simulator.d()->sensordata, sensordata.size(), sensordata.begin());
  return absl::OkStatus();
}

}  // namespace mjgrad
