#include "tools/python/binding/call.h"

#include <dlfcn.h>
#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tools/python/binding/scalars.h"

namespace mjgrad::python {
namespace {

constexpr const char* kPrivateData =
    " is a Python function, which the mujoco package cannot call on mjgrad's "
    "private MjData; use transition or step_toi, set it to None for this call, "
    "or set it to a C function through ctypes";

struct ThreadState {
  std::deque<std::vector<Workspace>> levels;  // One for each level of nesting.
  std::size_t depth = 0;
  std::size_t last_level = 0;
  std::vector<Report> last_reports;  // If empty, that of the last level.
};

thread_local ThreadState state;

// For a Python function, the package installs a trampoline from this module.
template <typename Function>
bool IsPython(Function* callback) {
  Dl_info origin;
  return callback != nullptr &&
         dladdr(reinterpret_cast<void*>(callback), &origin) != 0 &&
         std::string_view(origin.dli_fname).find("/_callbacks.") !=
             std::string_view::npos;
}

template <typename Function>
void Refuse(const char* name, Function* callback) {
  if (IsPython(callback)) throw Error(std::string(name) + kPrivateData);
}

// For a callback that serves only the elements whose type is `user`.
template <typename Function>
void Refuse(const char* name, Function* callback, const int* types,
            mjtSize count, int user) {
  if (callback != nullptr && std::count(types, types + count, user) > 0) {
    Refuse(name, callback);
  }
}

}  // namespace

void Raise(const Status& status) {
  if (PyErr_Occurred() != nullptr) {
    nb::python_error error;
    if (!error.matches(
            nb::module_::import_("mujoco").attr("UnexpectedError"))) {
      throw error;
    }
    throw Error(std::string("a MuJoCo callback") + kPrivateData);
  }
  if (!status.ok()) throw Error(status.message());
}

void RefusePythonCallbacks(const mjModel* m, bool private_control) {
  if (private_control) Refuse("mjcb_control", mjcb_control);
  Refuse("mjcb_passive", mjcb_passive);
  Refuse("mjcb_contactfilter", mjcb_contactfilter);
  Refuse("mjcb_sensor", mjcb_sensor, m->sensor_type, m->nsensor, mjSENS_USER);
  Refuse("mjcb_act_dyn", mjcb_act_dyn, m->actuator_dyntype, m->nactuator,
         mjDYN_USER);
  Refuse("mjcb_act_gain", mjcb_act_gain, m->actuator_gaintype, m->nactuator,
         mjGAIN_USER);
  Refuse("mjcb_act_bias", mjcb_act_bias, m->actuator_biastype, m->nactuator,
         mjBIAS_USER);
}

Call::Call(std::size_t threads) {
  if (state.levels.size() == state.depth) state.levels.emplace_back();
  std::vector<Workspace>& level = state.levels[state.depth];
  if (level.size() < threads) level.resize(threads);
  workspaces_ = std::span(level).first(threads);
  ++state.depth;
}

Call::~Call() {
  state.last_level = --state.depth;
  state.last_reports = std::move(reports_);
}

void Call::ReportInstead(std::vector<Report> reports) {
  reports_ = std::move(reports);
}

std::size_t CountThreads(nb::handle nthread, mjtSize items) {
  const int most = NumberOf<int>("nthread", nthread);
  if (most < 1) throw std::invalid_argument("nthread must be at least 1");
  return std::clamp<mjtSize>(items, 1, most);
}

std::span<const Report> LastReports() {
  if (!state.last_reports.empty() || state.levels.empty()) {
    return state.last_reports;
  }
  return {&state.levels[state.last_level][0].report(), 1};
}

}  // namespace mjgrad::python
