// Turns C++ exceptions into statuses, so that none reaches a caller or MuJoCo.

#ifndef MJGRAD_PLUGIN_REPORTING_EXCEPTION_TRAP_H_
#define MJGRAD_PLUGIN_REPORTING_EXCEPTION_TRAP_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mjgrad {

// Returns the status of `body`, or one that describes what it threw.
absl::Status TrapExceptions(absl::FunctionRef<absl::Status()> body);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_EXCEPTION_TRAP_H_
