// The mjData that a rollout starts from.

#ifndef MJGRAD_PLUGIN_API_ROLLOUT_START_H_
#define MJGRAD_PLUGIN_API_ROLLOUT_START_H_

#include <mujoco/mujoco.h>

#include <span>

#include "absl/status/status.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad {

class RolloutStart {
 public:
  // Checks `start`, and may replace it with a copy: one with `initial_state`,
  // if that is not empty.
  absl::Status Choose(const mjModel* m, std::span<const double> initial_state,
                      const mjData*& start);

  // It watches the caller's own data.
  CallbackProbe& probe() { return probe_; }

 private:
  CallbackProbe probe_;
  ScratchData moved_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_ROLLOUT_START_H_
