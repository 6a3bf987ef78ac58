// Delays in a motion. The history buffers are further state, which a step reads
// and then overwrites in a few entries. Both go onto the step's tape, so
// derivatives pass through the history as they do through the state.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_DELAYS_H_
#define MJGRAD_PLUGIN_TRAJECTORY_DELAYS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

// An entry of mjData::history, and its value after a step.
struct HistoryChange {
  int entry;
  Var value;
};

// Fails for delays that a motion from `start` cannot follow.
absl::Status CheckDelays(const mjModel* m, const mjData* start,
                         ReportWriter& reporter);

// Lists what the step from `d` writes into the history, as mj_step would, and
// turns what the sensors feel now into what they read. `sensors` may be empty,
// and `inputs` is null unless the step is being traced.
void ApplyDelays(const TracedModel& model, const mjData* d,
                 const TracedInputs* inputs, std::span<Var> sensors,
                 std::vector<HistoryChange>& changes);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_DELAYS_H_
