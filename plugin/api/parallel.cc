#include "plugin/api/parallel.h"

#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/data_lock.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/soft/thread_pool.h"

namespace mjgrad {
namespace {

// The threads of a batch's first workspace. They sleep between batches.
class LastingThreads {
 public:
  LastingThreads() = default;
  ~LastingThreads() { AbandonIfForked(); }
  LastingThreads(const LastingThreads&) = delete;
  LastingThreads& operator=(const LastingThreads&) = delete;

  // Runs `task` on ranges of at most one entry that cover [0, count).
  void Run(int count, soft::ThreadPool::Task task) {
    if (count == 1) {
      task(0, 1);
      return;
    }
    AbandonIfForked();
    // Taken out while in use, so that a batch in a callback cannot wait for it.
    std::unique_ptr<soft::ThreadPool> pool = std::move(pool_);
    const int size = pool != nullptr ? std::max(size_, count) : count;
    if (pool == nullptr || size > size_)
      pool = std::make_unique<soft::ThreadPool>(size);
    pool->ForRanges(count, task);
    pool_ = std::move(pool);
    size_ = size;
    process_ = getpid();
  }

 private:
  // A child process has none of the threads, so it can neither use nor join
  // them.
  void AbandonIfForked() {
    if (process_ != getpid()) std::ignore = pool_.release();
  }

  std::unique_ptr<soft::ThreadPool> pool_;
  int size_ = 0;
  pid_t process_ = 0;
};

struct BatchBuffers {
  ReportWriter notes;  // Of all the items that this workspace ran.
  std::size_t failed_item = 0;
  absl::Status failure;
};

// Takes items until none is left. It runs on its own thread, so must not throw.
void Work(std::atomic<std::size_t>& next, std::size_t count, BatchItem run,
          Workspace& workspace) {
  auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
  for (std::size_t item = next++; item < count; item = next++) {
    absl::Status failure = TrapExceptions([&] {
      const Status status = run(item, workspace);
      buffers.notes.AddNotesOf(workspace.report());
      return status.ok() ? absl::OkStatus()
                         : absl::AbortedError(status.message());
    });
    if (failure.ok() || buffers.failed_item < count) continue;
    buffers.failed_item = item;
    buffers.failure = std::move(failure);
  }
}

// Each item depends on its own inputs alone, so the schedule cannot show.
absl::Status RunItems(const char* noun, std::size_t count,
                      std::span<Workspace> workspaces, BatchItem run) {
  for (Workspace& workspace : workspaces) {
    auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
    buffers.notes.Clear();
    buffers.failed_item = count;
  }
  std::atomic<std::size_t> next = 0;
  WorkspaceAccess::Get<LastingThreads>(workspaces[0])
      .Run(static_cast<int>(workspaces.size()), [&](int begin, int end) {
        for (int i = begin; i < end; ++i) Work(next, count, run, workspaces[i]);
      });

  ReportWriter& reporter = WorkspaceAccess::Reporter(workspaces[0]);
  reporter.Clear();
  const BatchBuffers* first = nullptr;
  for (Workspace& workspace : workspaces) {
    const auto& buffers = WorkspaceAccess::Get<BatchBuffers>(workspace);
    reporter.AddNotesOf(buffers.notes.report());
    if (first == nullptr || buffers.failed_item < first->failed_item)
      first = &buffers;
  }
  if (first->failed_item == count) return absl::OkStatus();
  return absl::AbortedError(absl::StrFormat(
      "%s %d: %s", noun, first->failed_item, first->failure.message()));
}

}  // namespace

Status RunBatch(const char* noun, std::size_t count,
                std::span<Workspace> workspaces, BatchItem run) {
  if (workspaces.empty()) return Status("a batch needs at least one Workspace");
  workspaces =
      workspaces.first(std::clamp<std::size_t>(count, 1, workspaces.size()));
  // If a loss runs this batch, its threads may borrow the data that it reads.
  const DataLock pause(nullptr, DataLock::Use::kRead);
  const absl::Status status =
      TrapExceptions([&] { return RunItems(noun, count, workspaces, run); });
  return status.ok() ? Status() : Status(std::string(status.message()));
}

}  // namespace mjgrad
