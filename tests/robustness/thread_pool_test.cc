// MuJoCo's own thread pool, in which an error cannot be caught.

#include <mujoco/mujoco.h>

#include "gtest/gtest.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

TEST(ThreadPool, WithAFullArenaGivesAnErrorAndStaysUsable) {
  const Warnings warnings;
  const Scene roomy = Scene::FromXml(R"(<mujoco><worldbody>
    <geom type="plane" size="9 9 1"/><replicate count="12" offset="0.3 0 0">
    <body pos="0 0 0.099"><freejoint/><geom type="box" size="0.1 0.1 0.1"/></body>
    </replicate></worldbody></mujoco>)");
  roomy.Step();
  const mjtSize needed = roomy.d()->maxuse_arena;
  int failures = 0;
  for (int percent = 70; percent <= 130; percent += 2) {
    mjModel* m = mj_copyModel(nullptr, roomy.m());
    m->narena = needed * percent / 100 / 64 * 64;
    const Scene scene(m);
    mju_threadpool(scene.d(), 2);
    Workspace workspace;
    failures += StepToi(m, scene.d(), workspace).ok() ? 0 : 1;
    EXPECT_FALSE(scene.d()->threadlock);
    EXPECT_EQ(scene.d()->pstack, 0);
    EXPECT_NE(scene.d()->threadpool, 0);
  }
  EXPECT_GT(failures, 0);
  EXPECT_LT(failures, 31);
}

}  // namespace
}  // namespace mjgrad::testing
