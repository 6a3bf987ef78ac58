// Users' callbacks that raise a MuJoCo error or throw.

#include <mujoco/mujoco.h>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

struct Fault {
  void (*raise)();
  const char* message;
};

constexpr Fault kFaults[] = {
    {[] { mju_error("a fatal error"); }, "a fatal error"},
    {[] { throw std::runtime_error("a standard one"); }, "a standard one"},
    {[] { throw 42; }, "threw an exception"}};

// Raises `fault` on the call that brings `calls_left` to zero.
const Fault* fault = nullptr;
int calls_left = 0;

void CountDown() {
  if (--calls_left == 0) fault->raise();
}

// MuJoCo calls it deep in collision detection, with its stack in use.
int Filter(const mjModel*, mjData*, int, int) {
  CountDown();
  return 0;
}

void Generic(const mjModel*, mjData*) { CountDown(); }

void RemoveCallbacks() { mj_resetCallbacks(); }

// Fails each call in turn, up to a limit, and then expects the first result.
void ExpectRecovery(const Scene& scene, const EntryPoint& entry) {
  const Warnings warnings;
  Workspace workspace;
  calls_left = 0;
  const Outcome expected = entry.Run(scene.m(), scene.d(), workspace);
  ASSERT_EQ(expected.error, "") << entry.name;
  const int calls = -calls_left;
  for (const Fault& next : kFaults) {
    fault = &next;
    for (int call = 1; call <= calls && call < 64; call += 1 + call / 8) {
      calls_left = call;
      ASSERT_THAT(entry.Run(scene.m(), scene.d(), workspace).error,
                  HasSubstr(next.message))
          << entry.name << ", call " << call;
    }
    calls_left = 0;
    EXPECT_TRUE(entry.Run(scene.m(), scene.d(), workspace) == expected)
        << entry.name << " after " << next.message;
  }
}

TEST(FailingCallback, OfMujocoLeavesTheWorkspaceUsable) {
  const absl::Cleanup cleanup = RemoveCallbacks;
  for (const char* extra : {"", kImpactPluginXml}) {
    // The arena is small, so that a stack that is not unwound soon fills it.
    const Scene scene = BusyScene(std::string("<size memory='40K'/>") + extra);
    for (const EntryPoint& entry : EntryPoints()) {
      if (!entry.simulates) continue;
      mjcb_contactfilter = Filter;
      mjcb_passive = mjcb_control = Generic;
      ExpectRecovery(scene, entry);
      EXPECT_LT(calls_left, 0) << entry.name;
    }
    RemoveCallbacks();
  }
}

// The plugin's own evaluations run inside mj_step, which is C.
TEST(FailingCallback, InsideThePluginKeepsMujocosStep) {
  const absl::Cleanup cleanup = RemoveCallbacks;
  const Scene stock = BusyScene();
  stock.Step();
  for (const Fault& next : kFaults) {
    const Scene scene = BusyScene(kImpactPluginXml);
    const Warnings warnings;
    mjcb_passive = Generic;
    fault = &next;
    calls_left = 2;  // The first call is mj_step's own.
    EXPECT_NO_THROW(scene.Step());
    RemoveCallbacks();
    EXPECT_THAT(Warnings::text(), HasSubstr(next.message));
    EXPECT_THAT(Warnings::text(), HasSubstr("own step was kept"));
    EXPECT_EQ(scene.d()->qvel[6], stock.d()->qvel[6]);
    EXPECT_EQ(scene.d()->pstack, 0);

    mj_copyState(scene.m(), BusyScene().d(), scene.d(), mjSTATE_INTEGRATION);
    scene.Step();
    EXPECT_NEAR(scene.d()->qvel[6], 0.5, 0.02);  // The ball bounces again.
  }
}

TEST(FailingCallback, OfARolloutLeavesTheWorkspaceUsable) {
  const Scene scene = BusyScene();
  const Loss loss = [](const RolloutPoint& point, const PointGradient& by) {
    CountDown();
    by.state[7] += 1;
    return point.qpos[8];
  };
  const RolloutProblem problem = {
      .steps = 3,
      .running_loss = loss,
      .final_loss = loss,
      .policy = {[](const RolloutPoint&, std::span<double>) { CountDown(); },
                 [](const RolloutPoint&, std::span<const double>,
                    std::span<double>) { CountDown(); }}};
  std::vector<double> gradient(17);
  RolloutResult result = {.by_start = gradient};
  Workspace workspace;
  const auto run = [&](int failing_call) {
    calls_left = failing_call;
    return Rollout(scene.m(), scene.d(), problem, result, workspace).message();
  };
  ASSERT_EQ(run(0), "");
  const int calls = -calls_left;
  ASSERT_GE(calls, 10);
  const std::vector<double> expected = gradient;
  for (const Fault& next : kFaults) {
    fault = &next;
    for (int call = 1; call <= calls; ++call) {
      EXPECT_THAT(run(call), HasSubstr(next.message));
      EXPECT_EQ(run(0), "");
      EXPECT_EQ(gradient, expected);
    }
  }
}

TEST(FailingCallback, InABatchSparesTheOtherThreads) {
  const Scene scene = BusyScene(kImpactPluginXml);
  const std::vector<const mjData*> starts(16, scene.d());
  std::vector<Workspace> workspaces(4);
  for (const Fault& next : kFaults) {
    std::vector<RolloutProblem> problems(starts.size());
    std::vector<std::vector<double>> gradients(16, std::vector<double>(17));
    std::vector<RolloutResult> results(starts.size());
    for (int i = 0; i < 16; ++i) {
      results[i].by_start = gradients[i];
      problems[i].steps = 10;
      problems[i].final_loss = [&next, i](const RolloutPoint& point,
                                          const PointGradient& by) {
        if (i % 2 == 1) next.raise();
        by.state[6] += 1;
        return point.qpos[7];
      };
    }
    const Status status =
        RolloutBatch(scene.m(), starts, problems, results, workspaces);
    EXPECT_THAT(status.message(), HasSubstr("rollout 1: "));
    EXPECT_THAT(status.message(), HasSubstr(next.message));
    EXPECT_NE(gradients[0][6], 0);
    for (int i = 2; i < 16; i += 2) EXPECT_EQ(gradients[i], gradients[0]);
  }
}

}  // namespace
}  // namespace mjgrad::testing
