#include "plugin/linearization/stock_step.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/linearization/linearization.h"
#include "plugin/linearization/stepper.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

absl::Status RefuseWithoutFallback(const absl::Status& reason,
                                   const char* feature) {
  return absl::FailedPreconditionError(absl::StrCat(
      reason.message(), ", and mj_step cannot stand in with ", feature));
}

}  // namespace

mjModel ConvergingView(const mjModel* m) {
  mjModel view = *m;
  mjOption& option = view.opt;
  option.enableflags &= ~mjENBL_SLEEP;
  option.disableflags |= mjDSBL_AUTORESET;
  // These share Newton's optimum, unless CG brings the flex metric.
  const bool newton = !MayUseFlexMetric(m) && (option.solver == mjSOL_PGS ||
                                               option.solver == mjSOL_CG ||
                                               option.solver == mjSOL_NEWTON);
  if (newton) option.solver = mjSOL_NEWTON;
  // Newton's bounds the cost, which is quadratic in the error.
  option.tolerance = newton ? 1e-24 : 1e-14;
  option.ls_tolerance = newton ? 1e12 : option.ls_tolerance;
  option.iterations = newton ? 200 : 5000;
  option.ls_iterations = std::max(option.ls_iterations, 50);
  return view;
}

absl::Status StockStep::Begin(const absl::Status& reason, const mjModel* m,
                              Stepper& stepper, bool sensors) {
  if (stepper.time_of_impact())
    return RefuseWithoutFallback(reason, "time of impact");
  if (m->nhistory > 0) return RefuseWithoutFallback(reason, "delays");
  // A callback must see the caller's model, so the solver stays as it is.
  const bool callbacks = UsesForceCallback(m) || UsesSensorCallback(m);
  if (callbacks && Enabled(m, mjENBL_SLEEP))
    return RefuseWithoutFallback(reason, "both callbacks and sleep");
  view_ = ConvergingView(m);
  m_ = callbacks ? m : &view_;
  work_ = stepper.simulator().d();
  stepper.simulator().reporter().Add(
      Note::Kind::kFallback, "%s, so mj_step itself was used and differenced%s",
      reason.message(),
      mjcb_control != nullptr ? ", with its calls of mjcb_control" : "");
  return CallbackProbe::CheckState(m_, work_, sensors);
}

absl::Status StockStep::Run(State* end, std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(
      Caller::Run(m_, work_, end != nullptr ? mj_step : mj_forward));
  for (const int warning : {mjWARN_CONTACTFULL, mjWARN_CNSTRFULL,
                            mjWARN_BADQPOS, mjWARN_BADQVEL, mjWARN_BADQACC}) {
    const mjWarningStat& stat = work_->warning[warning];
    if (stat.number > 0)
      return absl::OutOfRangeError(mju_warningText(warning, stat.lastinfo));
  }
  if (end != nullptr) end->ReadFrom(m_, work_);
  std::copy_n(work_->sensordata, sensordata.size(), sensordata.begin());
  return absl::OkStatus();
}

absl::Status StockStep::Take(const absl::Status& reason, const mjModel* m,
                             Stepper& stepper, State* end,
                             std::span<double> sensordata) {
  MJGRAD_RETURN_IF_ERROR(Begin(reason, m, stepper, !sensordata.empty()));
  return Run(end, sensordata);
}

absl::Status StockStep::Trace(const absl::Status& reason, const mjModel* m,
                              const mjData* d, Stepper& stepper,
                              const LinearizationRequest& request,
                              Linearization& result) {
  if (request.model_inputs != nullptr && request.model_inputs->size() > 0)
    return RefuseWithoutFallback(reason, "model parameters");
  MJGRAD_RETURN_IF_ERROR(Begin(reason, m, stepper, request.sensors));
  if (request.smooth) {
    stepper.simulator().reporter().Add(Note::Kind::kFallback,
                                       "what was differenced is not smoothed");
  }
  const bool steps = request.function == LinearizationRequest::Function::kStep;
  const std::size_t count = result.outputs.size();
  const auto evaluate = [&](State& end, std::span<double> values) {
    MJGRAD_RETURN_IF_ERROR(Run(steps ? &end : nullptr, values.subspan(count)));
    if (steps) {
      StateDifference(m, result.end, end, values);
    } else {
      std::copy_n(work_->act_dot, m->na,
                  std::copy_n(work_->qacc, m->nv, values.begin()));
    }
    return absl::OkStatus();
  };
  values_.resize(count + result.sensors.size());
  MJGRAD_RETURN_IF_ERROR(evaluate(result.end, values_));
  traced_.assign(values_.begin(), values_.end());
  MJGRAD_RETURN_IF_ERROR(differencer_.TraceStaged(
      m, d, work_, result.inputs, request.scheme,
      [&](mjtStage, std::span<double> values) {
        return evaluate(nudged_end_, values);
      },
      traced_));
  std::copy_n(traced_.begin(), count, result.outputs.begin());
  std::ranges::copy(std::span(traced_).subspan(count), result.sensors.begin());
  return absl::OkStatus();
}

}  // namespace mjgrad
