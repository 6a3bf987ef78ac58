// Turns MuJoCo's fatal errors into statuses, and passes statuses on.

#ifndef MJGRAD_PLUGIN_REPORTING_ERROR_TRAP_H_
#define MJGRAD_PLUGIN_REPORTING_ERROR_TRAP_H_

#include <mujoco/mujoco.h>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

#define MJGRAD_RETURN_IF_ERROR(expression)                    \
  do {                                                        \
    if (absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                         \
    }                                                         \
  } while (false)

namespace mjgrad {

// Runs `calls`, and returns the text of any mju_error that they raise in this
// thread. The stack of `d`, which may be null, is then unwound. An error leaves
// by longjmp, so `calls` must hold nothing that has a destructor. Nothing could
// catch an error in a thread pool, so that of `d` stays idle meanwhile.
absl::Status TrapErrors(mjData* d, absl::FunctionRef<void()> calls);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_ERROR_TRAP_H_
