#include "plugin/trajectory/loss_sum.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

absl::Status RefuseLossOnLastImpact(const mjModel* m,
                                    std::span<const double> by_sensors) {
  for (int id = 0; id < m->nsensor; ++id) {
    if (!IsLastImpactSensor(m, id) ||
        LargestEntry(
            by_sensors.subspan(m->sensor_adr[id], m->sensor_dim[id])) == 0)
      continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%v gives the last impact, which has no gradient; "
        "write the loss on the state, or on the point's impulse",
        Element{m, mjOBJ_SENSOR, id}));
  }
  return absl::OkStatus();
}

void LossSum::Reset(const RolloutProblem& problem) {
  problem_ = &problem;
  total_ = largest_slope_ = 0;
}

absl::Status LossSum::Add(const Motion& motion) {
  const mjModel* m = motion.m();
  by_state_.assign(TangentSize(m), 0);
  by_ctrl_.assign(m->nu, 0);
  by_sensors_.assign(problem_->uses_sensors ? m->nsensordata : 0, 0);
  by_impulse_.assign(3 * m->nbody, 0);
  const Loss& loss =
      motion.at_end() ? problem_->final_loss : problem_->running_loss;
  if (!loss) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(CallbackProbe::RunUserCode(
      [&] { total_ += loss(motion.View(), gradient()); }));
  if (!by_sensors_.empty())
    MJGRAD_RETURN_IF_ERROR(RefuseLossOnLastImpact(m, by_sensors_));
  largest_slope_ =
      std::max({largest_slope_, LargestEntry(by_state_), LargestEntry(by_ctrl_),
                LargestEntry(by_sensors_), LargestEntry(by_impulse_)});
  if (std::isfinite(total_) && std::isfinite(largest_slope_))
    return absl::OkStatus();
  return absl::OutOfRangeError("the loss or its gradient is not finite");
}

double LargestEntry(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace mjgrad
