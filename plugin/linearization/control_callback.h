// Calls mjcb_control once, as mj_step would, and holds what it writes fixed.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_CONTROL_CALLBACK_H_
#define MJGRAD_PLUGIN_LINEARIZATION_CONTROL_CALLBACK_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class ControlCallback {
 public:
  // Runs `body` with the callback's results in `d`, and then puts the state and
  // inputs in `d` back.
  absl::Status With(const mjModel* m, mjData* d, ReportWriter& reporter,
                    absl::FunctionRef<absl::Status()> body);

 private:
  std::vector<double> before_;
  std::vector<double> after_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_CONTROL_CALLBACK_H_
