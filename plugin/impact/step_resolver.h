// Turns a step that MuJoCo has just taken into the time-of-impact step. Both
// StepToi and the plugin work this way, so a step without events is untouched.

#ifndef MJGRAD_PLUGIN_IMPACT_STEP_RESOLVER_H_
#define MJGRAD_PLUGIN_IMPACT_STEP_RESOLVER_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/split_step.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class StepResolver {
 public:
  // `d` holds the result of a step from `start`, and that step's inputs and
  // derived fields. Only its qpos, qvel and act may change, and only on
  // success. `history` is the start's, or empty if no control was read from it.
  absl::Status Resolve(const mjModel* m, mjData* d, const State& start,
                       std::span<const double> history, ReportWriter& reporter);

 private:
  void KeepSleepers(const mjModel* m, const mjData* d);

  State stock_end_;
  std::vector<double> stock_history_;
  State end_;
  Simulator simulator_;
  SplitStep split_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_STEP_RESOLVER_H_
