// Spreads the items of a batch over threads.

#ifndef MJGRAD_PLUGIN_API_PARALLEL_H_
#define MJGRAD_PLUGIN_API_PARALLEL_H_

#include <cstddef>
#include <span>

#include "absl/functional/function_ref.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

using BatchItem = absl::FunctionRef<Status(std::size_t, Workspace&)>;

// Runs each item once, as rollout.h says of batches. An error names its item by
// `noun`.
Status RunBatch(const char* noun, std::size_t count,
                std::span<Workspace> workspaces, BatchItem run);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_PARALLEL_H_
