// Convex meshes that land flat, where MuJoCo shows only a few of their corners.

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// The mesh starts 1 mm above its ground, turned by `yaw` degrees. It falls at
// 1 m/s, with a restitution of 0.8.
Scene FallingMesh(const std::string& vertices, double yaw, const char* ground) {
  Scene scene = MakeScene(
      absl::StrFormat(R"(<geom %s/><body pos="0 0 .001" euler="0 0 %g">
                         <freejoint/><geom type="mesh" mesh="solid"/></body>)",
                      ground, yaw),
      {"0.8", R"(gravity="0 0 0")",
       absl::StrFormat(
           R"(<size memory="1M"/><asset><mesh name="solid" vertex="%s"/>
           <mesh name="slab" vertex="-1 -1 0  1 -1 0  1 1 0  -1 1 0  0 0 -1"/>
           <hfield name="field" nrow="12" ncol="12" size=".4 .4 .1 .3"/></asset>)",
           vertices)});
  SetVelocity(scene, {0, 0, -1});
  return scene;
}

// Its top is shifted by `lean` radii.
Scene FallingPrism(int sides, double lean, double heading, const char* ground) {
  std::string vertices;
  for (int k = 0; k < 2 * sides; ++k) {
    const double angle = 2 * std::numbers::pi * (k / 2) / sides;  // NOLINT
    absl::StrAppendFormat(
        &vertices, "%.9g %.9g %g ",
        0.1 * (std::cos(angle) + k % 2 * lean * std::cos(heading)),
        0.07 * (std::sin(angle) + k % 2 * lean * std::sin(heading)),
        0.05 * (k % 2));
  }
  return FallingMesh(vertices, 20 * heading, ground);
}

void ExpectFlatRebound(const Scene& scene) {
  ASSERT_FALSE(Step(scene).empty());
  // The vertices are floats, so the faces are level only to about 1e-7.
  EXPECT_NEAR(scene.d()->qvel[2], 0.8, 1e-5);
  EXPECT_LT(mju_norm3(scene.d()->qvel + 3), 1e-4);
}

constexpr std::array kWideGrounds = {
    R"(type="plane" size="1 1 1")", R"(type="box" size="1 1 .1" pos="0 0 -.1")",
    R"(type="mesh" mesh="slab")", R"(type="hfield" hfield="field")"};

TEST(MeshLanding, AnyPrismReboundsFlatFromAnyFlatGround) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> heading(0, 2 * std::numbers::pi);
  for (const char* ground : kWideGrounds) {
    for (const int sides : {6, 8, 12, 32, 100}) {
      // At 1.7 the centre of mass is over the base, but close to its edge.
      for (const double lean : {0.0, 1.0, 1.7}) {
        SCOPED_TRACE(absl::StrFormat("%s, %d sides, %g", ground, sides, lean));
        ExpectFlatRebound(FallingPrism(sides, lean, heading(random), ground));
      }
    }
  }
}

TEST(MeshLanding, ARandomHullReboundsFlatEvenIfItOverhangs) {
  std::mt19937 random(2);
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  std::vector<const char*> grounds(kWideGrounds.begin(), kWideGrounds.end());
  grounds.push_back(R"(type="box" size=".06 .05 .1" pos="0 0 -.1")");
  grounds.push_back(R"(type="box" size="1 .05 .1" pos="0 0 -.1")");
  for (const char* ground : grounds) {
    for (const int sides : {5, 7, 8, 12, 20, 64}) {
      SCOPED_TRACE(absl::StrFormat("%s, %d sides", ground, sides));
      std::string vertices;
      for (int k = 0; k < sides; ++k) {
        const double angle =
            2 * std::numbers::pi * (k + uniform(0, .8)) / sides;
        absl::StrAppendFormat(&vertices, "%.9g %.9g 0 ", 0.1 * std::cos(angle),
                              0.08 * std::sin(angle));
      }
      for (int k = 0; k < 60; ++k) {
        absl::StrAppendFormat(
            &vertices, "%.9g ",
            k % 3 < 2 ? uniform(-.08, .08) : uniform(.02, .1));
      }
      ExpectFlatRebound(FallingMesh(vertices, uniform(0, 360), ground));
    }
  }
}

TEST(MeshLanding, AFlatReboundHasTheRightSlopeByHeightAndSpeed) {
  const Scene scene = FallingPrism(12, 0, 1, R"(type="plane" size="1 1 1")");
  const Jacobians slopes = Differentiate(scene, true);
  EXPECT_TRUE(slopes.report.analytic());
  EXPECT_NEAR(slopes.a(2, 2), -0.8, 1e-6);
  EXPECT_NEAR(slopes.a(8, 8), -0.8, 1e-6);
}

}  // namespace
}  // namespace mjgrad::testing
