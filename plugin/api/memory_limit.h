// Refuses dense results that the machine cannot hold.

#ifndef MJGRAD_PLUGIN_API_MEMORY_LIMIT_H_
#define MJGRAD_PLUGIN_API_MEMORY_LIMIT_H_

#include <cstddef>

#include "absl/status/status.h"

namespace mjgrad {

// Fails if `count` doubles exceed the physical memory. Allocators hand out such
// arrays lazily, and the system kills the process that writes them. So after
// this failure they must not be touched, even to fill them with NaN.
absl::Status CheckFitsInMemory(std::size_t count);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_MEMORY_LIMIT_H_
