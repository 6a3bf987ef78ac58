// The states F(x, u, t) that steps of any length t reach from one start. Each
// is posed on data of its own, so that looking changes no simulation.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_STEP_PATH_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_STEP_PATH_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

class StepPath {
 public:
  // Takes the mocap poses from `source`.
  absl::Status Bind(const mjModel* m, const mjData* source);

  // Poses `state`, as far as any boundary needs. That is the one that the path
  // reaches at these `times`, one for each clock.
  absl::Status Place(const State& state, std::span<const double> times);

  // The same, with the state from `simulator`. That needs Forward at the path's
  // start, and is left so.
  absl::Status MoveTo(Simulator& simulator, std::span<const double> times);

  bool IsAt(std::span<const double> times) const {
    return std::ranges::equal(times, times_);
  }

  // MuJoCo's contacts at this pose.
  absl::Status Collide();

  // Whether any geoms can collide. If not, they are not posed.
  bool collides() const { return collides_; }

  mjData* d() const { return scratch_.get(); }

 private:
  const mjModel* m_ = nullptr;
  bool collides_ = false;
  bool limits_tendons_ = false;
  ScratchData scratch_;
  State state_;
  std::vector<double> times_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_STEP_PATH_H_
