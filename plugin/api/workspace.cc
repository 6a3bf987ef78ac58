#include "mjgrad/workspace.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "plugin/api/memory_limit.h"
#include "plugin/api/workspace_access.h"
#include "plugin/math/lanes.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class Workspace::Impl {
 public:
  ReportWriter reporter;
  std::map<const void*, std::shared_ptr<void>> parts;
  bool busy = false;
};

namespace {

// Integer arithmetic lets this vectorise: adding one to an exponent of all ones
// carries into the sign bit.
bool AllFinite(std::span<const double> values) {
  constexpr std::uint64_t kExponent = 0x7ffULL << 52;
  std::uint64_t carries = 0;
  RunWide([&] {
    std::uint64_t bits = 0;
    for (const double value : values)
      bits |= (std::bit_cast<std::uint64_t>(value) & kExponent) + (1ULL << 52);
    carries = bits;
  });
  return carries >> 63 == 0;
}

absl::Status RunChecked(std::span<const OutputArray> outputs,
                        absl::FunctionRef<absl::Status()> body) {
  for (const auto& [name, values, size] : outputs) {
    if (!values.empty()) MJGRAD_RETURN_IF_ERROR(CheckSize(name, values, size));
  }
  MJGRAD_RETURN_IF_ERROR(body());
  for (const OutputArray& output : outputs) {
    if (output.values.empty() || AllFinite(output.values)) continue;
    return absl::OutOfRangeError(absl::StrCat(
        output.name, " is not finite; check the model and any callbacks"));
  }
  return absl::OkStatus();
}

}  // namespace

Workspace::Workspace() = default;
Workspace::~Workspace() = default;
Workspace::Workspace(Workspace&&) noexcept = default;
Workspace& Workspace::operator=(Workspace&&) noexcept = default;

const Report& Workspace::report() const {
  static const Report* const kEmpty = new Report();
  return impl_ != nullptr ? impl_->reporter.report() : *kEmpty;
}

absl::Status CheckSize(const char* name, std::span<const double> values,
                       std::size_t size) {
  if (values.empty()) return absl::OkStatus();
  if (values.data() == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(name, " is null"));
  }
  if (values.size() == size) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s has %d entries, but this model needs %d", name, values.size(), size));
}

bool HasSizes(const mjModel* m) {
  return m != nullptr && CheckMujocoVersion().ok();
}

Status WorkspaceAccess::Call(Workspace& workspace,
                             std::span<const OutputArray> outputs,
                             absl::FunctionRef<absl::Status()> body) {
  std::size_t count = 0;
  for (const OutputArray& output : outputs) count += output.values.size();
  absl::Status status = CheckFitsInMemory(count);
  if (!status.ok()) return Status(std::string(status.message()));

  status = TrapExceptions([&] {
    Workspace::Impl& inside = Inside(workspace);
    if (inside.busy) {
      return absl::FailedPreconditionError(
          "this Workspace is in use; give a callback its own");
    }
    inside.busy = true;
    const absl::Cleanup release = [&] { inside.busy = false; };
    inside.reporter.Clear();
    return RunChecked(outputs, body);
  });
  if (status.ok()) return {};
  for (const OutputArray& output : outputs) {
    if (output.values.data() == nullptr) continue;
    std::ranges::fill(output.values, std::numeric_limits<double>::quiet_NaN());
  }
  return Status(std::string(status.message()));
}

ReportWriter& WorkspaceAccess::Reporter(Workspace& workspace) {
  return Inside(workspace).reporter;
}

std::shared_ptr<void>& WorkspaceAccess::Slot(Workspace& workspace,
                                             const void* key) {
  return Inside(workspace).parts[key];
}

Workspace::Impl& WorkspaceAccess::Inside(Workspace& workspace) {
  if (workspace.impl_ == nullptr) {
    workspace.impl_ = std::make_unique<Workspace::Impl>();
  }
  return *workspace.impl_;
}

}  // namespace mjgrad
