// The boundary that every C function crosses.

#ifndef MJGRAD_PLUGIN_API_C_CALL_H_
#define MJGRAD_PLUGIN_API_C_CALL_H_

#include <mujoco/mujoco.h>

#include <span>

#include "absl/functional/function_ref.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

// Runs `call` on this thread's workspace, keeps its error and its report, and
// warns if it fails. A call from inside a callback gets a workspace of its own.
int CallFromC(const char* function, absl::FunctionRef<Status(Workspace&)> call);

// A C array as a span; empty if it is null.
inline std::span<double> OptionalArray(mjtNum* values, mjtSize size) {
  if (values == nullptr) return {};
  return {values, values + size};
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_C_CALL_H_
