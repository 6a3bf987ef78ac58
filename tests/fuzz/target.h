// What a libFuzzer target defines, and how it states its expectations.

#ifndef MJGRAD_TESTS_FUZZ_TARGET_H_
#define MJGRAD_TESTS_FUZZ_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "absl/status/status.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size);

namespace mjgrad::testing {

inline void Require(bool condition) {
  if (!condition) std::abort();
}

// A refusal must give a reason.
inline bool Accepted(const absl::Status& status) {
  Require(status.ok() || !status.message().empty());
  return status.ok();
}

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_FUZZ_TARGET_H_
