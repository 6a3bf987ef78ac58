// A rollout in two passes. The way forward simulates the Motion, with its
// ForwardSensitivity if that is wanted. For gradients it fills a MotionRecord,
// which the Adjoint then reads backward.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_ROLLOUT_RUNNER_H_
#define MJGRAD_PLUGIN_TRAJECTORY_ROLLOUT_RUNNER_H_

#include <mujoco/mujoco.h>

#include <cstddef>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/adjoint.h"
#include "plugin/trajectory/forward_sensitivity.h"
#include "plugin/trajectory/loss_sum.h"
#include "plugin/trajectory/motion.h"
#include "plugin/trajectory/motion_record.h"

namespace mjgrad {

inline constexpr std::size_t kMaxReportedEvents = 4096;  // For each motion.

// Adds a note if a gradient grew too much on its way back to be of use.
void NoteGrowth(double growth, ReportWriter& reporter);

class RolloutRunner {
 public:
  // The arguments' sizes must have been checked. `tangents` is null unless
  // the result has derivatives by parameters.
  absl::Status Run(const mjModel* m, const mjData* start,
                   const RolloutProblem& problem, const TangentMap* tangents,
                   const SensorCalibration& calibration, ReportWriter& reporter,
                   RolloutResult& result);

 private:
  absl::Status CheckPolicy(const Policy& policy) const;
  absl::Status PassForward(int point, const RolloutResult& result);
  absl::Status PassBackward(int point);

  Motion motion_;
  LossSum loss_;
  MotionRecord record_;
  Adjoint adjoint_;
  ForwardSensitivity sensitivity_;
  LinearizedPoint unkept_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_ROLLOUT_RUNNER_H_
