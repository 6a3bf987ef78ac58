#include "plugin/trajectory/rollout_runner.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

void NoteGrowth(double growth, ReportWriter& reporter) {
  // A gradient that grew more holds only for changes too small to be of use.
  constexpr double kUsefulGrowth = 1e5;
  if (growth > kUsefulGrowth) {
    reporter.Add(Note::Kind::kInfo,
                 "the gradient grew by %.1e on its way back; it holds only for "
                 "tiny changes, so differentiate a shorter motion",
                 growth);
  }
}

absl::Status RolloutRunner::CheckPolicy(const Policy& policy) const {
  if (!policy.control) return absl::OkStatus();
  if (sensitivity_.wanted()) {
    return absl::InvalidArgumentError(
        "a motion's Jacobians hold the controls fixed, so they allow no "
        "policy");
  }
  if (adjoint_.wanted() && !policy.backward) {
    return absl::InvalidArgumentError(
        "a gradient through policy.control needs policy.backward");
  }
  return absl::OkStatus();
}

absl::Status RolloutRunner::PassForward(int point,
                                        const RolloutResult& result) {
  const mjModel* m = motion_.m();
  MJGRAD_RETURN_IF_ERROR(motion_.Arrive(point));
  LinearizedPoint* step = adjoint_.wanted() ? record_.Save(motion_) : nullptr;
  if (step == nullptr && sensitivity_.wanted()) step = &unkept_;
  MJGRAD_RETURN_IF_ERROR(step != nullptr ? motion_.Linearize(*step)
                                         : motion_.Simulate());
  if (sensitivity_.wanted())
    MJGRAD_RETURN_IF_ERROR(sensitivity_.Pass(point, *step));
  if (!adjoint_.wanted()) MJGRAD_RETURN_IF_ERROR(loss_.Add(motion_));
  if (!result.states.empty()) {
    mj_getState(m, motion_.d(), &result.states[point * (m->nq + m->nv + m->na)],
                mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
  }
  if (!result.sensors.empty()) {
    std::ranges::copy(motion_.sensors(),
                      &result.sensors[point * m->nsensordata]);
  }
  if (!motion_.at_end()) motion_.Advance();
  return absl::OkStatus();
}

absl::Status RolloutRunner::PassBackward(int point) {
  const absl::StatusOr<const LinearizedPoint*> step =
      record_.Revisit(point, motion_);
  MJGRAD_RETURN_IF_ERROR(step.status());
  MJGRAD_RETURN_IF_ERROR(loss_.Add(motion_));
  return adjoint_.Pass(motion_, **step, loss_.gradient());
}

absl::Status RolloutRunner::Run(const mjModel* m, const mjData* start,
                                const RolloutProblem& problem,
                                const TangentMap* tangents,
                                const SensorCalibration& calibration,
                                ReportWriter& reporter, RolloutResult& result) {
  result.loss = result.growth = 0;
  loss_.Reset(problem);
  adjoint_.Reset(problem.policy, tangents, result);
  sensitivity_.Reset(m, tangents, result.jacobians);
  MJGRAD_RETURN_IF_ERROR(CheckPolicy(problem.policy));
  LinearizationRequest request = RequestFor(problem.options);
  request.active = adjoint_.active_inputs();
  request.model_inputs = tangents != nullptr ? &tangents->inputs : nullptr;
  request.sensors = problem.uses_sensors || sensitivity_.wants_sensors();
  MJGRAD_RETURN_IF_ERROR(motion_.Begin(m, start, problem, request,
                                       !result.sensors.empty(), calibration,
                                       reporter));
  if (adjoint_.wanted()) record_.Reset(m, problem.steps, problem.memory_budget);

  std::size_t num_events = 0;
  for (int point = 0; point <= problem.steps; ++point) {
    // A plain motion calls the callbacks as mj_step does, so one may advance a
    // state of its own. Extra calls in the last step come too late to matter.
    const CallbackProbe::Pause pause(point + 1 < problem.steps);
    MJGRAD_RETURN_IF_ERROR(AtStep(point, PassForward(point, result)));
    num_events =
        std::min(reporter.report().events().size(), kMaxReportedEvents);
    reporter.KeepEvents(num_events);
  }
  motion_.SenseOnlyIfTraced();
  for (int point = problem.steps; adjoint_.wanted() && point >= 0; --point) {
    MJGRAD_RETURN_IF_ERROR(AtStep(point, PassBackward(point)));
    reporter.KeepEvents(num_events);  // A redone step finds its events again.
  }

  result.loss = loss_.total();
  result.growth = adjoint_.largest_slope();
  if (loss_.largest_slope() > 0) result.growth /= loss_.largest_slope();
  NoteGrowth(result.growth, reporter);
  return absl::OkStatus();
}

}  // namespace mjgrad
