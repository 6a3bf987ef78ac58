// Impacts for which the law or the collider gives no plain answer.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

// Two weightless boxes with these attributes, in this state.
Scene TwoBoxes(const char* attributes, const SceneOptions& options,
               const std::vector<double>& qpos,
               const std::vector<double>& qvel) {
  const std::string box = absl::StrFormat(
      R"(<body><freejoint/><geom type="box" size=".02 .03 .02" mass=".1" %s/></body>)",
      attributes);
  Scene scene = At(MakeScene(box + box, options), qpos, qvel);
  mju_zero3(scene.m()->opt.gravity);
  return scene;
}

TEST(AwkwardImpacts, AWedgeThatFrictionLocksReboundsWithoutIt) {
  const Scene scene = MakeScene(
      R"(<geom type="plane" size="1 1 1" euler="0 52 0"/>
         <geom type="plane" size="1 1 1" euler="0 -52 0"/>
         <body pos="0 0 .0335"><freejoint/><geom size=".02" mass=".1"/></body>)",
      {"1"});
  SetVelocity(scene, {0, 0, -1});
  EXPECT_THAT(Differentiate(scene, true).report.ToString(),
              HasSubstr("friction was left out"));
  EXPECT_TRUE(MatchesDifferences(scene, true));
  const std::vector<Event> events = Step(scene);
  ASSERT_EQ(events.size(), 2);
  for (const Event& event : events)
    EXPECT_LT(mju_norm3(event.impulse.data()), 0.2);
  EXPECT_NEAR(scene.d()->qvel[2], 1, 0.02);
}

// A clipped point slides into contact while the material there separates.
TEST(AwkwardImpacts, APointThatWouldTakeNoImpulseIsNoImpact) {
  const Scene scene = TwoBoxes(
      R"(condim="1")", {"0.367", R"(integrator="RK4")"},
      {0.014032366, -0.007771354, -0.005343474, 0.946258301, -0.066422157,
       -0.307743791, 0.074007327, 0.001356703, 0.015399409, 0.039889725,
       0.989991173, -0.004884124, -0.134951160, 0.041009834},
      {3.154729731, 0.440535684, -6.083826793, -214.0462846, 304.1041853,
       43.59750505, -3.117575116, -0.576984420, -11.52961058, -182.4375082,
       225.3414278, -8.945469325});
  const std::vector<Event> events = Step(scene);
  EXPECT_FALSE(events.empty());
  for (const Event& event : events)
    EXPECT_GT(mju_norm3(event.impulse.data()), 0);
}

TEST(AwkwardImpacts, AContactThatAppearsInsideItsMarginIsReported) {
  const Scene scene = TwoBoxes(
      R"(margin=".002" gap=".001")", {"0.8"},
      {0.019799017, 0.021944184, -0.000461683, 0.954517206, -0.123055136,
       0.265403439, -0.057579085, 0.016973129, -0.016399630, 0.074895711,
       0.932771872, -0.225335120, 0.280259301, -0.024808120},
      {0.064952782, -0.017802607, -0.076947188, 6.808223495, 5.608874020,
       -3.889430989, 0.042971506, 0.064694999, -5.017381580, 3.770760595,
       1.447392900, 1.264642048});
  const Report report = Differentiate(scene, true).report;
  EXPECT_TRUE(report.events().empty());
  EXPECT_TRUE(report.Has(Note::Kind::kStockTiming));
  EXPECT_THAT(report.ToString(), HasSubstr("without restitution"));
}

// Keeping the slip while the light body reverses would speed up the heavy one.
TEST(AwkwardImpacts, AnEqualityThatSlipsAddsNoEnergy) {
  for (const double heavy_speed : {-2.0, -0.5, -0.1, 0.2, 0.6, 1.0}) {
    SCOPED_TRACE(heavy_speed);
    const Scene scene =
        At(MakeScene(R"(
          <body><joint name="light" type="slide" range="-1 .001"/><geom size=".1" mass="1"/></body>
          <body pos="1 0 0"><joint name="heavy" type="slide"/><geom size=".1" mass="5"/></body>)",
                     {.option = R"(gravity="0 0 0")", .extra = R"(
          <equality><joint joint1="light" joint2="heavy" solref="100 1"/></equality>
          <custom><tuple name="mjgrad.restitution">
            <element objtype="joint" objname="light" prm=".5"/></tuple></custom>)"}),
           {0, 0}, {1, heavy_speed});
    EXPECT_TRUE(MatchesDifferences(scene, true));
    const double before = KineticEnergy(scene);
    ASSERT_FALSE(Step(scene).empty());
    EXPECT_LE(KineticEnergy(scene), before);
    EXPECT_LT(scene.d()->qvel[0], 1e-4);
  }
}

// A box drives a capsule into a plate, and its corners strike almost together.
TEST(AwkwardImpacts, ImpactsWithoutACommonRootStayAnalytic) {
  const Scene scene =
      At(MakeScene(R"(
        <geom type="box" size="2 2 .003" pos="0 0 -.003" condim="1"/>
        <body><freejoint/><geom type="capsule" size=".02 .03" zaxis="0 1 0" mass=".1" condim="1"/></body>
        <body><freejoint/><geom type="box" size=".02 .03 .02" mass=".1" condim="1"/></body>)",
                   {"0.05"}),
         {0.000179522971, -0.000507471126, 0.045653212956, 0.999130591752,
          0.011105840607, -0.008227108974, -0.039332373538, -0.007172057764,
          -0.001857403895, 0.112407440170, 0.966373169743, -0.024721517800,
          -0.225830929560, 0.120466321489},
         {0.170050986, 0.834939437, -8.602593522, 7.334786316, -4.756950230,
          -1.259947583, -0.348148882, -0.833265448, -25.144279915, -1.075691944,
          -1.201541330, 2.142206701});
  EXPECT_GT(Differentiate(scene, true).report.events().size(), 2);
  EXPECT_TRUE(MatchesDifferences(scene, true, 1e-7));
}

// MuJoCo's net force is exactly zero, and mjgrad's is rounding.
TEST(AwkwardImpacts, ABallThatReboundsSpinningFastNeedsNoFallback) {
  for (int trial = 0; trial < 20; ++trial) {
    const Scene scene = MakeScene(
        R"(<geom type="plane" size="1 1 1"/>
           <body pos="0 0 .03"><freejoint/><geom size=".02" mass=".1"/></body>)",
        {"1", R"(gravity="0 0 0")"});
    SetVelocity(scene, {5.3, -7.2, -40.1 - trial, -303.1, -297.1, 188.3});
    const Report report = Differentiate(scene, true).report;
    EXPECT_EQ(report.events().size(), 1);
    EXPECT_TRUE(report.analytic()) << report.ToString();
  }
}

}  // namespace
}  // namespace mjgrad::testing
