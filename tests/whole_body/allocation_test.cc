// After warm-up, no whole-body call allocates.

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cstddef>
#include <cstdlib>
#include <new>
#include <vector>

#include "mjgrad/mjgrad.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"
#include "tests/whole_body/fixtures.h"

namespace {
int allocations = 0;
}  // namespace

#ifndef MJGRAD_SANITIZED
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

namespace mjgrad::testing {
namespace {

TEST(Calls, DoNotAllocateAfterWarmUp) {
#ifdef MJGRAD_SANITIZED
  GTEST_SKIP() << "the sanitizer owns the allocator";
#endif
  const Scene scene = RandomForest(0);
  const mjModel* m = scene.m();
  const std::vector<Frame> frames = AllFrames(m);
  Vector acceleration(6 * frames.size()), rate(acceleration.size() * m->nv);
  Vector momentum(6 * m->nv), coriolis(m->nv * m->nv), jacp(3 * m->nv);
  Vector regressor(m->nv * 10 * m->nbody);
  Workspace workspace;
  const auto count_allocations = [&] {
    const int before = allocations;
    EXPECT_TRUE(WholeBody(m, scene.d(), {.frames = frames},
                          {.jacobian_rate = rate,
                           .acceleration = acceleration,
                           .centroidal_rate = momentum,
                           .coriolis = coriolis,
                           .regressor = regressor},
                          workspace)
                    .ok());
    EXPECT_TRUE(
        EstimateJacobianRates(m, scene.d(), frames, {}, {rate}, workspace)
            .ok());
    EXPECT_TRUE(mjgrad_jacDot(m, scene.d(), jacp.data(), nullptr,
                              scene.d()->xpos, 3) == 0);
    return allocations - before;
  };
  ASSERT_GT(count_allocations(), 0);
  Randomize(scene, 1);
  EXPECT_EQ(count_allocations(), 0);
}

}  // namespace
}  // namespace mjgrad::testing
