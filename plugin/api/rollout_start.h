// The mjData that a rollout starts from.

#ifndef MJGRAD_PLUGIN_API_ROLLOUT_START_H_
#define MJGRAD_PLUGIN_API_ROLLOUT_START_H_

#include <mujoco/mujoco.h>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad {

class RolloutStart {
 public:
  // Checks `start`, and may replace it with a copy: one with the problem's
  // initial state, if it has one. `slopes` is as for CallbackWatch.
  absl::Status Choose(const mjModel* m, const RolloutProblem& problem,
                      bool slopes, const mjData*& start);

  // Keep this while simulating from that start.
  CallbackProbe::Scope ProbeCallbacks() { return {probe_, watch_}; }

 private:
  CallbackWatch watch_;
  CallbackProbe probe_;
  ScratchData moved_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_ROLLOUT_START_H_
