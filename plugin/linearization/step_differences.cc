#include "plugin/linearization/step_differences.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/finite_difference/parameter_inputs.h"
#include "plugin/linearization/linearization.h"
#include "plugin/linearization/stepper.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/model_variant.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

// Row `index` of the outputs and then the sensors.
template <typename Result>
auto& RowOf(Result& result, std::size_t index) {
  const std::size_t count = result.outputs.size();
  return index < count ? result.outputs[index] : result.sensors[index - count];
}

}  // namespace

void StepDifferences::Begin(const LinearizationRequest& request,
                            const Linearization& result) {
  request_ = &request;
  result_ = &result;
  values_.resize(result.outputs.size() + result.sensors.size());
  other_values_.resize(values_.size());
}

bool StepDifferences::advances() const {
  return request_->function == LinearizationRequest::Function::kStep &&
         request_->outputs;
}

void StepDifferences::ReadRates(const Simulator& simulator,
                                std::span<double> values) const {
  const mjModel* m = simulator.m();
  const mjData* d = simulator.d();
  if (request_->function == LinearizationRequest::Function::kForward) {
    std::copy_n(d->act_dot, m->na, std::copy_n(d->qacc, m->nv, values.begin()));
  } else {
    std::fill_n(values.begin(), result_->outputs.size(), 0);
  }
}

absl::Status StepDifferences::Evaluate(Stepper& stepper, State& end,
                                       std::span<double> values) {
  MJGRAD_RETURN_IF_ERROR(stepper.Forward(values.last(result_->sensors.size())));
  ReadRates(stepper.simulator(), values);
  if (!advances()) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(stepper.Advance(end));
  StateDifference(stepper.simulator().m(), result_->end, end, values);
  stepper.SumImpulses(values.first(result_->outputs.size())
                          .subspan(TangentSize(stepper.simulator().m())));
  return absl::OkStatus();
}

absl::Status StepDifferences::EvaluateNearby(Simulator& simulator,
                                             mjtStage kept,
                                             std::span<double> values) {
  const std::span<double> sensors = values.last(result_->sensors.size());
  MJGRAD_RETURN_IF_ERROR(nearby_.Forward(simulator, kept, !sensors.empty()));
  std::copy_n(simulator.d()->sensordata, sensors.size(), sensors.begin());
  ReadRates(simulator, values);
  if (!advances()) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(
      simulator.Advance(simulator.m()->opt.timestep, nudged_end_));
  StateDifference(simulator.m(), result_->end, nudged_end_, values);
  return absl::OkStatus();
}

absl::Status StepDifferences::TraceInputs(Stepper& stepper, const mjData* d,
                                          const LinearizationRequest& request,
                                          Linearization& result) {
  Begin(request, result);
  Simulator& simulator = stepper.simulator();
  const mjModel* m = simulator.m();
  double* warm_start = simulator.d()->qacc_warmstart;
  ReportWriter& reporter = simulator.reporter();
  const absl::Cleanup finish = [&] {
    simulator.carried().Stop();
    simulator.set_reporter(reporter);
  };
  simulator.carried().Record();
  MJGRAD_RETURN_IF_ERROR(Evaluate(stepper, result.end, values_));
  warm_start_.assign(warm_start, warm_start + m->nv);
  traced_.assign(values_.begin(), values_.end());

  // The reference takes no short cut. Nor does a product, which needs too few
  // steps to gain, or a step that evaluates the dynamics more than once.
  const bool nearby =
      !request.by_differences && request.scheme.direction.empty() &&
      !(advances() && (stepper.was_split() || m->opt.integrator == mjINT_RK4));
  if (nearby) simulator.Restart(d);
  simulator.set_reporter(unread_);
  const bool precise = request.scheme.side == DifferenceScheme::Side::kCentered;
  bool nominal = true;
  MJGRAD_RETURN_IF_ERROR(differencer_.TraceStaged(
      m, d, simulator.d(), result.inputs, request.scheme,
      [&](mjtStage kept, std::span<double> values) {
        unread_.Clear();
        simulator.carried().Replay();
        if (!request.by_differences && advances())
          std::ranges::copy(warm_start_, warm_start);
        if (!nearby) return Evaluate(stepper, nudged_end_, values);
        if (std::exchange(nominal, false)) {
          MJGRAD_RETURN_IF_ERROR(
              nearby_.Reset(simulator, precise, !result.sensors.empty()));
          RestoreInputs(m, d, simulator.d());  // A callback may add to them.
          kept = mjSTAGE_VEL;
        }
        return EvaluateNearby(simulator, kept, values);
      },
      traced_));
  for (std::size_t i = 0; i < traced_.size(); ++i)
    RowOf(result, i) = traced_[i];
  std::ranges::copy(warm_start_, warm_start);
  return absl::OkStatus();
}

absl::Status StepDifferences::EvaluateModel(const mjModel* m, const mjData* d,
                                            std::vector<double>& values) {
  unread_.Clear();
  MJGRAD_RETURN_IF_ERROR(
      nudged_model_stepper_.Bind(m, d, request_->time_of_impact, unread_));
  return Evaluate(nudged_model_stepper_, nudged_end_, values);
}

absl::Status StepDifferences::AddParameters(const mjModel* m, const mjData* d,
                                            const LinearizationRequest& request,
                                            bool all, Linearization& result) {
  Begin(request, result);
  if (!request.model_inputs->nudged_models) {
    return absl::FailedPreconditionError(
        "derivatives by these model entries need an analytic step");
  }
  const absl::StatusOr<std::span<const NudgedModels>> models =
      request.model_inputs->nudged_models();
  MJGRAD_RETURN_IF_ERROR(models.status());
  CarriedContacts& carried = nudged_model_stepper_.simulator().carried();
  const auto evaluate = [&](const ModelVariant& variant,
                            std::vector<double>& values) {
    mjModel view = *variant.get();
    view.sensor_history = m->sensor_history;  // A rollout may have its own.
    return EvaluateModel(&view, d, values);
  };
  // A callback may know the caller's mjModel*, and replayed runs go unchecked.
  if (CallbackProbe::IsWatching() && !models->empty()) {
    carried.Stop();
    MJGRAD_RETURN_IF_ERROR(evaluate(models->front().ahead, values_));
  }
  carried.Record();
  MJGRAD_RETURN_IF_ERROR(EvaluateModel(m, d, values_));
  sums_.resize(values_.size());
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    sums_[i].Clear();
    sums_[i].Add(RowOf(result, i));
  }
  for (const NudgedModels& pair : *models) {
    if (!all && !request.model_inputs->always_differenced.contains(pair.input))
      continue;
    carried.Replay();
    MJGRAD_RETURN_IF_ERROR(evaluate(pair.ahead, values_));
    carried.Replay();
    MJGRAD_RETURN_IF_ERROR(evaluate(pair.behind, other_values_));
    const Var coordinate = Var::Input(0, result.inputs.size() + pair.input);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      sums_[i].AddTangent((values_[i] - other_values_[i]) / pair.width,
                          coordinate);
    }
  }
  for (std::size_t i = 0; i < sums_.size(); ++i)
    RowOf(result, i) = sums_[i].Total();
  return absl::OkStatus();
}

}  // namespace mjgrad
