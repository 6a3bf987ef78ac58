// The search for nearby boundaries, on motions whose reach is known.

#include "plugin/converged_step/nearby_boundaries.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// A ball on an arm of 1 m, 0.2 m from a fixed one and 0.25 rad from its limit.
Scene ArmNearABall() {
  Scene scene = Scene::FromXml(R"(<mujoco><compiler angle="radian"/><worldbody>
      <geom size=".1" pos="1 .4 0"/><geom size=".1" pos="1 -3 0"/>
      <body><joint range="-2 .25"/><geom size=".1" pos="1 0 0"/></body>
      </worldbody></mujoco>)");
  mj_fwdPosition(scene.m(), scene.d());
  return scene;
}

TEST(NearbyBoundaries, HoldWhatBothMovesTogetherCanReach) {
  const Scene scene = ArmNearABall();
  for (const double bend : {0.0, -0.12, 0.2}) {
    NearbyBoundaries nearby;
    nearby.Reset(scene.m(), scene.d(), std::array{0.1}, std::array{bend});
    const double travel = 0.1 + std::abs(bend);
    EXPECT_NEAR(nearby.geom_travel()[2], travel, 1e-15);
    EXPECT_NEAR(nearby.RelativeTravel(std::array{0, 2}, true), travel, 1e-15);

    int pairs = 0;
    nearby.ForEachPair([&](int geom) { return nearby.geom_travel()[geom]; },
                       [](int) { return true; },
                       [&](std::array<int, 2> geom, double) {
                         EXPECT_THAT(geom,
                                     ::testing::UnorderedElementsAre(0, 2));
                         ++pairs;
                       });
    EXPECT_EQ(pairs, travel > 0.2 ? 1 : 0);

    int limits = 0;
    ForEachNearbyLimit(scene.m(), scene.d(), nearby.dof_travel(),
                       [&](const Boundary& limit, double gap) {
                         EXPECT_EQ(limit.side, 1);
                         EXPECT_EQ(gap, 0.25);
                         ++limits;
                       });
    EXPECT_EQ(limits, travel > 0.25 ? 1 : 0);
  }
}

}  // namespace
}  // namespace mjgrad::testing
