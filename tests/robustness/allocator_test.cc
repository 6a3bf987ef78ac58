// Makes each allocation of a call fail in turn, as under a limit on memory.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace {

// The allocation that brings this to zero fails.
std::atomic<std::int64_t> allocations_left = 0;

}  // namespace

// NOLINTBEGIN
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return --allocations_left == 0 ? nullptr : std::malloc(size > 0 ? size : 1);
}
void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
// NOLINTEND

namespace mjgrad::testing {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;

// Writes at most A's entries, and returns its error.
using Call = std::function<std::string(const Scene&, std::span<Workspace>,
                                       std::span<double>)>;

struct Attempt {
  bool reached = false;  // The call made enough allocations to fail.
  Outcome first;
  Outcome second;  // With the same workspaces, and no failure.
};

// On a new thread, because the C API keeps a workspace there.
Attempt Try(const Scene& start, const Call& call, int failing) {
  const mjtSize nx = 2 * start.m()->nv + start.m()->na;
  Attempt attempt;
  std::thread([&] {
    const Scene scene = start.Copy();
    std::vector<Workspace> workspaces(2);
    for (Outcome* outcome : {&attempt.first, &attempt.second}) {
      mj_copyState(start.m(), start.d(), scene.d(), mjSTATE_INTEGRATION);
      outcome->values.resize(nx * nx);
      const bool fails = outcome == &attempt.first;
      allocations_left = fails ? failing : 0;
      outcome->error = call(scene, workspaces, outcome->values);
      if (fails) attempt.reached = allocations_left <= 0;
      allocations_left = 0;
    }
  }).join();
  return attempt;
}

void ExpectRecovery(const Scene& scene, const Call& call) {
  const Warnings warnings;
  const Outcome expected = Try(scene, call, 0).first;
  ASSERT_EQ(expected.error, "");
  int refusals = 0;
  for (int failing = 1;; ++failing) {
    SCOPED_TRACE(failing);
    const Attempt attempt = Try(scene, call, failing);
    if (attempt.first.error.empty()) {
      ASSERT_LT(RelativeError(attempt.first.values, expected.values), 1e-9);
    } else {
      ASSERT_THAT(attempt.first.error,
                  AnyOf(HasSubstr("out of memory"), HasSubstr("init failed")));
      ++refusals;
    }
    ASSERT_EQ(attempt.second.error, "");
    ASSERT_LT(RelativeError(attempt.second.values, expected.values), 1e-9);
    if (!attempt.reached) break;
  }
  EXPECT_GT(refusals, 10);
}

// Keeps each mjData small, as there are many.
constexpr const char* kSmall = "<size memory='100K'/>";

Scene RigidScene() { return BusyScene(std::string(kSmall) + kImpactPluginXml); }

Scene SoftScene() {
  return Scene::FromXml(std::string("<mujoco>") + kSmall + R"(
    <extension><plugin plugin="mjgrad.soft"><instance name="soft">
      <config key="flex" value="cube"/><config key="young" value="1e4"/>
      <config key="contact" value="complementarity"/>
      <config key="obstacles" value="floor"/><config key="threads" value="3"/>
    </instance></plugin></extension>
    <worldbody>
      <geom name="floor" type="plane" size="1 1 1"/>
      <body name="host" pos="0 0 .05">
        <plugin instance="soft"/>
        <flexcomp name="cube" type="grid" dim="3" count="2 2 2" spacing=".1 .1 .1">
          <contact contype="0" conaffinity="0"/><elasticity damping="1"/>
        </flexcomp>
      </body>
    </worldbody></mujoco>)");
}

std::string TransitionInC(const Scene& scene, std::span<Workspace>,
                          std::span<double> a) {
  mjgrad_transitionTOI(scene.m(), scene.d(), 1e-6, true, a.data(), nullptr,
                       nullptr, nullptr);
  return mjgrad_lastError();
}

TEST(FailedAllocation, InATransitionLeavesTheWorkspaceUsable) {
  ExpectRecovery(RigidScene(), TransitionInC);
}

TEST(FailedAllocation, InASoftBodyWithThreadsLeavesTheWorkspaceUsable) {
  ExpectRecovery(SoftScene(), TransitionInC);
}

TEST(FailedAllocation, InARolloutLeavesTheWorkspaceUsable) {
  const RolloutProblem problem = {
      .steps = 2,
      .final_loss = [](const RolloutPoint& point, const PointGradient& by) {
        by.state[6] += 1;
        return point.qpos[7];
      }};
  ExpectRecovery(
      RigidScene(), [&](const Scene& scene, std::span<Workspace> workspaces,
                        std::span<double> out) {
        RolloutResult result = {.by_start = out.first(17)};
        return Rollout(scene.m(), scene.d(), problem, result, workspaces[0])
            .message();
      });
}

TEST(FailedAllocation, InABatchLeavesTheWorkspacesUsable) {
  const Scene busy = BusyScene(kSmall);
  std::vector<double> states(2 * 18);
  for (double* knot : {&states[0], &states[18]})
    mj_getState(busy.m(), busy.d(), knot,
                mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
  ExpectRecovery(busy, [&](const Scene& scene, std::span<Workspace> workspaces,
                           std::span<double> out) {
    return TransitionBatch(scene.m(), scene.d(), states, {}, {},
                           {.B = out.first(2 * 17)}, workspaces)
        .message();
  });
}

// mj_step is C, so the plugin can only warn.
TEST(FailedAllocation, InThePluginGivesAWarning) {
  ExpectRecovery(RigidScene(), [](const Scene& scene, std::span<Workspace>,
                                  std::span<double> out) {
    Warnings::text().clear();
    scene.Step();
    std::copy_n(scene.d()->qvel, scene.m()->nv, out.begin());
    return Warnings::text();
  });
}

}  // namespace
}  // namespace mjgrad::testing
