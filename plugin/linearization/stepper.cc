#include "plugin/linearization/stepper.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/schedule.h"
#include "plugin/impact/split_step.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {

absl::Status Stepper::BindDynamics(const mjModel* m, const mjData* d,
                                   ReportWriter& reporter) {
  time_of_impact_ = false;
  return simulator_.Bind(m, d, reporter);
}

absl::Status Stepper::Bind(const mjModel* m, const mjData* d,
                           bool time_of_impact, ReportWriter& reporter) {
  MJGRAD_RETURN_IF_ERROR(BindDynamics(m, d, reporter));
  time_of_impact_ = time_of_impact || FindImpactPlugin(m) >= 0;
  if (!time_of_impact_) return absl::OkStatus();
  const absl::StatusOr<ImpactSettings> settings = ImpactSettings::Of(m);
  MJGRAD_RETURN_IF_ERROR(settings.status());
  settings_ = *settings;
  return absl::OkStatus();
}

absl::Status Stepper::Forward(std::span<double> sensordata) {
  simulator_.Release();
  MJGRAD_RETURN_IF_ERROR(simulator_.Forward(!sensordata.empty()));
  std::copy_n(simulator_.d()->sensordata, sensordata.size(),
              sensordata.begin());
  return absl::OkStatus();
}

absl::Status Stepper::Advance(State& end, StepTracer* tracer, TieOrder order) {
  if (time_of_impact_)
    return split_.Run(simulator_, settings_, tracer, order, end);
  const double duration = simulator_.m()->opt.timestep;
  return tracer != nullptr ? tracer->Advance(duration, end)
                           : simulator_.Advance(duration, end);
}

}  // namespace mjgrad
