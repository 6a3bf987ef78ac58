#include "plugin/adapters/c_call.h"

#include <mujoco/mujoco.h>

#include <cstddef>
#include <deque>
#include <string>

#include "absl/functional/function_ref.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/engine/report_writer.h"

namespace mjgrad {
namespace {

struct ThreadState {
  std::deque<Workspace> workspaces;  // One for each level of nesting.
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
  if (state.depth == state.workspaces.size()) state.workspaces.emplace_back();
  Workspace& workspace = state.workspaces[state.depth++];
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
  mjgrad::ReportWriter::Print(state.last_workspace->report(),
                              state.report_text);
  return state.report_text.c_str();
}
