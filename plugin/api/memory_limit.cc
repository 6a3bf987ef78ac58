#include "plugin/api/memory_limit.h"

#include <unistd.h>

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace mjgrad {

absl::Status CheckFitsInMemory(std::size_t count) {
  // Negative if the system does not say.
  static const double kPhysical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                                  static_cast<double>(sysconf(_SC_PAGESIZE));
  const double bytes = static_cast<double>(count) * sizeof(double);
  if (bytes <= kPhysical || kPhysical <= 0) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "the dense results need %.1f GB, and this machine has %.1f GB of memory; "
      "TransitionJvp, TransitionVjp and Rollout's gradients form no matrices",
      bytes / 1e9, kPhysical / 1e9));
}

}  // namespace mjgrad
