// What has no analytic form in a model, and what happens instead.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_COVERAGE_H_
#define MJGRAD_PLUGIN_TRACED_STEP_COVERAGE_H_

#include <mujoco/mujoco.h>

#include <string_view>

#include "absl/status/status.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// Fails, naming the element, for delays: their history is state that the
// Jacobians have no place for. Sensor delays count only if `sensors`.
absl::Status RefuseDelays(const mjModel* m, bool sensors);

// Unimplemented, naming the cause, if the whole step must be differenced.
absl::Status CheckAnalytic(const mjModel* m, const mjData* d);

// Each reports, and returns true, if code other than MuJoCo's takes part. Those
// forces alone are then differenced.
bool ReportForeignPassiveForces(const mjModel* m, ReportWriter& reporter);
bool ReportForeignActuators(const mjModel* m, ReportWriter& reporter);

inline constexpr std::string_view kImpactPluginName = "mjgrad.impact";

bool IsLastImpactSensor(const mjModel* m, int sensor);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_COVERAGE_H_
