// Counts allocations through operator new and through MuJoCo's allocator.

#include <mujoco/mujoco.h>

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/plugins.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

// NOLINTBEGIN
#ifndef MJGRAD_SANITIZED
void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif
// NOLINTEND

namespace mjgrad::testing {
namespace {

std::size_t AllocationsAfterWarmUp(const std::function<void()>& work) {
  mju_user_malloc = [](std::size_t size) {
    ++allocations;
    return std::aligned_alloc(64, (size + 63) / 64 * 64);
  };
  const std::size_t at_start = allocations;
  work();
  EXPECT_GT(allocations, at_start) << "the counter does not count";
  work();
  const std::size_t before = allocations;
  work();
  mju_user_malloc = nullptr;
  return allocations - before;
}

TEST(Allocation, NoneInStepsDerivativesOrRolloutsAfterWarmUp) {
#ifdef MJGRAD_SANITIZED
  GTEST_SKIP() << "the sanitizer owns the allocator";
#endif
  for (const bool rigid : {false, true}) {
    const std::unique_ptr<mjSpec, void (*)(mjSpec*)> spec(
        mj_parseXML(SampleModelPath("humanoid/humanoid.xml").c_str(), nullptr,
                    nullptr, 0),
        mj_deleteSpec);
    ASSERT_TRUE(!rigid ||
                AttachImpactPlugin(spec.get(), {.restitution = 0.5}).ok());
    const Scene start(mj_compile(spec.get(), nullptr));
    std::mt19937 random(1);
    Randomize(start, random, 0.1);
    start.d()->qpos[2] += 0.15;
    const Scene scene = start.Copy();
    mjModel* m = scene.m();
    Jacobians out(m);
    Workspace workspace;
    std::vector<double> gradient(out.nx);
    const std::vector<double> weights(out.nx, 1);
    const RolloutProblem problem = {
        .steps = 60,
        .final_loss = [](const RolloutPoint& point, const PointGradient& by) {
          by.state[2] = 1;
          return point.qpos[2];
        }};
    int failures = 0;
    std::size_t events = 0;
    EXPECT_EQ(AllocationsAfterWarmUp([&] {
                mj_copyState(m, start.d(), scene.d(), mjSTATE_INTEGRATION);
                RolloutResult result = {.by_start = gradient};
                failures +=
                    !Rollout(m, scene.d(), problem, result, workspace).ok();
                for (int i = 0; i < 60; ++i) {
                  failures +=
                      mjgrad_transition(m, scene.d(), 1e-6, true, out.A.data(),
                                        out.B.data(), nullptr, nullptr);
                  failures += !TransitionVjp(m, scene.d(), {true}, {weights},
                                             {gradient}, workspace)
                                   .ok();
                  events += workspace.report().events().size();
                  failures += mjgrad_stepTOI(m, scene.d());
                }
              }),
              0);
    EXPECT_EQ(failures, 0);
    EXPECT_GT(events, 3);
  }
}

}  // namespace
}  // namespace mjgrad::testing
