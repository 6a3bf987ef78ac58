// After warm-up, no whole-body call allocates.

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <vector>

#include "mjgrad/mjgrad.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"
#include "tests/whole_body/fixtures.h"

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
  const auto calls = [&] {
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
  };
  ASSERT_GT(CountAllocations(calls), 0);
  Randomize(scene, 1);
  EXPECT_EQ(CountAllocations(calls), 0);
}

}  // namespace
}  // namespace mjgrad::testing
