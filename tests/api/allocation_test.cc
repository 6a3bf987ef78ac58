// After warm-up, steps, their derivatives and rollouts do not allocate.

#include <mujoco/mujoco.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/plugins.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/allocations.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

std::size_t AllocationsAfterWarmUp(const std::function<void()>& work) {
  EXPECT_GT(CountAllocations(work), 0) << "the counter does not count";
  work();
  return CountAllocations(work);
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

TEST(Allocation, NoneInTheTrialsOfCallbacks) {
#ifdef MJGRAD_SANITIZED
  GTEST_SKIP() << "the sanitizer owns the allocator";
#endif
  const Scene scene = Scene::FromFile(SampleModelPath("humanoid/humanoid.xml"));
  mjcb_contactfilter = [](const mjModel*, mjData*, int first, int) {
    return first == 0 ? 0 : 1;
  };
  // Its count makes the first calls of each trial disagree.
  mjcb_passive = [](const mjModel*, mjData* d) {
    static int calls = 0;
    d->qfrc_passive[0] += 1e-12 * ++calls;
  };
  Workspace workspace;
  int failures = 0;
  EXPECT_EQ(AllocationsAfterWarmUp([&] {
              RolloutResult result;
              failures += !Rollout(scene.m(), scene.d(), {.steps = 20}, result,
                                   workspace)
                               .ok();
            }),
            0);
  EXPECT_EQ(failures, 0);
  mj_resetCallbacks();
}

}  // namespace
}  // namespace mjgrad::testing
