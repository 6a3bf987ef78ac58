// For calls whose mjData is const, and so cannot be lent to callbacks (see
// caller.h): finds a callback that acts on that data but not on a private copy.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "absl/status/status.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class CallbackProbe {
 public:
  // Fails, naming the callback, if there is one. A callback that does nothing
  // on either cannot be judged, and gets a note. mjcb_sensor counts if
  // `sensors`.
  // The private simulation will use `view`, which is `m` or a shallow copy of
  // it.
  absl::Status Check(const mjModel* m, const mjModel* view, const mjData* d,
                     bool sensors, ReportWriter& reporter);

 private:
  ScratchData copy_;
  std::vector<double> saved_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
