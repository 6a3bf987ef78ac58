// The boundary that every call crosses: it lends workspaces, releases the GIL,
// keeps the report and turns a failure into an exception.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_CALL_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_CALL_H_

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad::python {

namespace nb = nanobind;

// Reaches Python as mjgrad.Error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Raises the exception that a MuJoCo callback left, or else a failed `status`.
void Raise(const Status& status);

// The `mujoco` package can pass only its own MjData to a Python callback, and
// rollouts and batches simulate on private ones. Raises Error if that would
// happen with `m`. mjcb_control counts only if `private_control`.
void RefusePythonCallbacks(const mjModel* m, bool private_control = false);

// Borrows workspaces of this thread. Calls may nest, through callbacks.
class Call {
 public:
  explicit Call(std::size_t threads = 1);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  std::span<Workspace> workspaces() const { return workspaces_; }

  // Makes these the report, in place of the first workspace's.
  void ReportInstead(std::vector<Report> reports);

 private:
  std::span<Workspace> workspaces_;
  std::vector<Report> reports_;
};

template <typename Body>
Status WithoutGil(const Body& body) {
  const nb::gil_scoped_release release;
  return body();
}

// Runs `body(workspace)`, which returns a Status.
template <typename Body>
void Run(const Body& body) {
  const Call call;
  Raise(WithoutGil([&] { return body(call.workspaces()[0]); }));
}

// The threads to use for `items` pieces of work. Raises ValueError below one.
std::size_t CountThreads(nb::handle nthread, mjtSize items);

// Those of this thread's last call: one, or one for each rollout of a batch.
std::span<const Report> LastReports();

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_CALL_H_
