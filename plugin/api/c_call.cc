#include "plugin/api/c_call.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

struct ThreadState {
  // One for each level of nesting. Deeper calls find the last one in use.
  std::array<Workspace, 8> workspaces;
  std::size_t depth = 0;
  Status last_status;
  const Workspace* last_workspace = nullptr;
  std::string report_text;
};

ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

}  // namespace

int CallFromC(const char* function,
              absl::FunctionRef<Status(Workspace&)> call) {
  ThreadState& state = ThisThread();
  Workspace& workspace =
      state.workspaces[std::min(state.depth++, state.workspaces.size() - 1)];
  state.last_status = call(workspace);
  state.last_workspace = &workspace;
  --state.depth;
  if (state.last_status.ok()) return 0;
  mju_warning("%s: %s", function, state.last_status.message().c_str());
  return 1;
}

}  // namespace mjgrad

const char* mjgrad_lastError() {
  return mjgrad::ThisThread().last_status.message().c_str();
}

const char* mjgrad_lastReport() {
  mjgrad::ThreadState& state = mjgrad::ThisThread();
  if (state.last_workspace == nullptr || !state.last_status.ok()) return "";
  const absl::Status status = mjgrad::TrapExceptions([&] {
    mjgrad::ReportWriter::Print(state.last_workspace->report(),
                                state.report_text);
    return absl::OkStatus();
  });
  return status.ok() ? state.report_text.c_str() : "out of memory";
}
