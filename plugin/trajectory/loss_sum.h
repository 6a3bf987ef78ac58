// Adds up a rollout's loss, one point at a time.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_LOSS_SUM_H_
#define MJGRAD_PLUGIN_TRAJECTORY_LOSS_SUM_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

class LossSum {
 public:
  // `problem` must outlive the use of this object.
  void Reset(const RolloutProblem& problem);

  // Adds the loss at the motion's point, whose sensors must be known.
  absl::Status Add(const Motion& motion);

  double total() const { return total_; }

  // The gradient of the last point's own loss.
  PointGradient gradient() {
    return {by_state_, by_ctrl_, by_sensors_, by_impulse_};
  }

  // The largest entry of any point's.
  double largest_slope() const { return largest_slope_; }

 private:
  const RolloutProblem* problem_ = nullptr;
  double total_ = 0;
  double largest_slope_ = 0;
  std::vector<double> by_state_;
  std::vector<double> by_ctrl_;
  std::vector<double> by_sensors_;
  std::vector<double> by_impulse_;
};

// The last-impact sensor remembers earlier steps, and that memory is no part of
// the state that a rollout carries.
absl::Status RefuseLossOnLastImpact(const mjModel* m,
                                    std::span<const double> by_sensors);

// The largest size of an entry. Infinite if one is not finite.
double LargestEntry(std::span<const double> values);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_LOSS_SUM_H_
