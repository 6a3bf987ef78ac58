// The inside of a Workspace, and the boundary that every public call crosses.

#ifndef MJGRAD_PLUGIN_API_WORKSPACE_ACCESS_H_
#define MJGRAD_PLUGIN_API_WORKSPACE_ACCESS_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// An array that a caller passed, and the size that it must have unless it is
// empty.
struct OutputArray {
  const char* name;
  std::span<double> values;
  std::size_t size;
};

// Fails, naming the array, unless it is empty or has `size` entries.
absl::Status CheckSize(const char* name, std::span<const double> values,
                       std::size_t size);

// False if the model's sizes cannot be read. Outputs then go unsized, so that
// the error names the cause and not a buffer.
bool HasSizes(const mjModel* m);

class WorkspaceAccess {
 public:
  // Runs the body of a public call: clears the report, checks the outputs'
  // sizes and catches exceptions. If anything fails, or an output is not
  // finite, it fills the outputs with NaN.
  static Status Call(Workspace& workspace, std::span<const OutputArray> outputs,
                     absl::FunctionRef<absl::Status()> body);

  static ReportWriter& Reporter(Workspace& workspace);

  // The workspace's one object of this type, made on first use. A feature keeps
  // its buffers here, so that a caller pays only for the features it uses.
  template <typename Part>
  static Part& Get(Workspace& workspace) {
    static constexpr char kKey = 0;
    std::shared_ptr<void>& part = Slot(workspace, &kKey);
    if (part == nullptr) part = std::make_shared<Part>();
    return *static_cast<Part*>(part.get());
  }

 private:
  static std::shared_ptr<void>& Slot(Workspace& workspace, const void* key);
  static Workspace::Impl& Inside(Workspace& workspace);
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_WORKSPACE_ACCESS_H_
