// Counts allocations through operator new and through MuJoCo's allocator. It
// replaces operator new, so only one file of a program may include it.

#ifndef MJGRAD_TESTS_SUPPORT_ALLOCATIONS_H_
#define MJGRAD_TESTS_SUPPORT_ALLOCATIONS_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <new>

namespace mjgrad::testing {

inline thread_local std::size_t allocations = 0;

// Those that `work` makes in this thread.
inline std::size_t CountAllocations(const std::function<void()>& work) {
  mju_user_malloc = [](std::size_t size) {
    ++allocations;
    return std::aligned_alloc(64, (size + 63) / 64 * 64);
  };
  const std::size_t before = allocations;
  work();
  mju_user_malloc = nullptr;
  return allocations - before;
}

}  // namespace mjgrad::testing

#ifndef MJGRAD_SANITIZED
// NOLINTBEGIN(misc-definitions-in-headers): a replacement cannot be inline.
void* operator new(std::size_t size) {
  ++mjgrad::testing::allocations;
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
#endif

#endif  // MJGRAD_TESTS_SUPPORT_ALLOCATIONS_H_
