// Several impacts in one step, or at one instant.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr const char* kWeightless = R"(timestep="0.002" gravity="0 0 0")";

TEST(ManyImpacts, ABoxLandingFlatStaysFlat) {
  for (const double slip : {0.0, 0.3, 4.0}) {
    const Scene scene = MakeScene(
        absl::StrCat(
            kFloor,
            R"(<body pos="0 0 0.081"><freejoint/><geom type="box" size="0.1 0.15 0.08"/></body>)"),
        {"0.5", kWeightless});
    scene.m()->geom_friction[0] = scene.m()->geom_friction[3] = 0.4;
    SetVelocity(scene, {slip, 0, -1});
    EXPECT_TRUE(MatchesDifferences(scene, true)) << slip;
    EXPECT_EQ(Step(scene).size(), 4);
    EXPECT_NEAR(scene.d()->qvel[0], std::max(slip - 0.4 * 1.5, 0.0), 1e-9);
    EXPECT_NEAR(scene.d()->qvel[2], 0.5, 1e-9);
    EXPECT_NEAR(mju_norm3(scene.d()->qvel + 3), 0, 1e-8);
  }
}

// Its impulses are right at once, by symmetry. Their slopes by a rocking speed
// converge slowly, since the two sides of the edge are nearly one row.
TEST(ManyImpacts, APlateLandingOnItsEdgeHasTheRightSlopeByItsRocking) {
  for (const double half_width : {0.01, 0.003, 0.001}) {
    const Scene scene =
        MakeScene(absl::StrFormat(R"(%s<body pos="0 0 .101"><freejoint/>
                           <geom type="box" size="%g .1 .1" condim="1"/></body>)",
                                  kIcyFloor, half_width),
                  {"0.8", kWeightless});
    SetVelocity(scene, {0, 0, -1});
    const Jacobians slopes = Differentiate(scene, true);
    EXPECT_EQ(slopes.report.events().size(), 4);
    // Each corner's normal speed is reversed, and so is the rocking.
    EXPECT_NEAR(slopes.a(10, 10), -0.8, 1e-6) << half_width;
  }
}

constexpr const char* kBiped = R"(
  <body pos="0 0 0.5513"><freejoint/><geom size="0.1"/>
    <body pos="0 0.15 0"><joint axis="0 1 0" stiffness="20" damping="1"/>
      <geom size="0.05" pos="0.1 0 -0.5"/></body>
    <body pos="0 -0.15 0"><joint axis="0 1 0" stiffness="20" damping="1"/>
      <geom size="0.05" pos="0.1 0 -0.5"/></body>
  </body>)";

TEST(ManyImpacts, TwoFeetLandTogether) {
  for (const char* restitution : {"", "0.3"}) {
    const Scene scene = MakeScene(absl::StrCat(kFloor, kBiped), {restitution});
    SetVelocity(scene, {0, 0, -1});
    // At a kink, central differences converge only linearly.
    EXPECT_TRUE(MatchesDifferences(scene, true, 1e-7)) << restitution;
    EXPECT_EQ(Step(scene).size(), 2);
    EXPECT_NEAR(scene.d()->qvel[6], scene.d()->qvel[7], 1e-9);
    EXPECT_GT(std::abs(scene.d()->qvel[6]), 1e-3);
  }
}

TEST(ManyImpacts, UncoupledImpactsKeepTheirOwnTimes) {
  for (const double lead : {0.0, 0.0005}) {
    const Scene scene = MakeScene(
        absl::StrCat(
            kIcyFloor,
            R"(<geom type="plane" size="1 1 1" zaxis="1 0 0" condim="1"/>)",
            Ball("0.101 0 0.101"), Ball("1 0 0.101")),
        {"1", kWeightless});
    scene.d()->qpos[0] -= lead;
    SetVelocity(scene, {-1, 0, -1, 0, 0, 0, 0, 0, -1});
    const Jacobians slopes = Differentiate(scene);
    EXPECT_EQ(slopes.report.events().size(), 3);
    // Only the first ball's two impacts share an island, and so can tie.
    EXPECT_EQ(slopes.report.Has(Note::Kind::kKink), lead == 0);
    for (const int dof : {0, 2, 8}) EXPECT_NEAR(slopes.a(dof, dof), -1, 1e-9);
    EXPECT_NEAR(slopes.a(0, 2), 0, 1e-9);
    EXPECT_TRUE(MatchesDifferences(scene, true));
  }
}

TEST(ManyImpacts, NewtonsCradlePassesTheBlowOn) {
  for (const double gap : {0.0, -1e-9, 1e-5}) {
    for (const bool reversed : {false, true}) {
      std::string balls;
      for (int k = 0; k < 5; ++k) {
        const int place = reversed ? 4 - k : k;
        balls +=
            Ball(absl::StrFormat("%.17g 0 0", place * (0.25 + gap) -
                                                  (place == 0 ? 0.001 : 0)),
                 0.125);
      }
      const Scene scene = MakeScene(balls, {"1", kWeightless});
      scene.d()->qvel[reversed ? 24 : 0] = 1;
      if (gap > 0) {
        EXPECT_TRUE(MatchesDifferences(scene, true));
      }
      EXPECT_EQ(Differentiate(scene, true).report.Has(Note::Kind::kKink),
                gap <= 0);
      scene.Step(3);
      for (int k = 0; k < 5; ++k) {
        EXPECT_NEAR(scene.d()->qvel[6 * k], k == (reversed ? 0 : 4) ? 1 : 0,
                    1e-7)
            << gap << " " << k;
      }
    }
  }
}

TEST(ManyImpacts, AHeavyBallCannotPushALightOneIntoTheFloor) {
  for (const double mass : {1e3, 1e5, 1e6}) {
    const Scene scene = MakeScene(
        kIcyFloor + Ball("0 0 0.0999") + Ball("0 0 0.3038", 0.1, mass),
        {"0", kWeightless});
    scene.d()->qvel[8] = -2;
    ASSERT_FALSE(Step(scene).empty());
    EXPECT_NEAR(scene.d()->qvel[8], 0, 1e-3) << mass;
  }
}

TEST(ManyImpacts, AnElasticHitOnAHeldBodyIsAKink) {
  for (const std::string restitution : {"1", "0.8"}) {
    const Scene scene = MakeScene(
        Ball("-0.2011 0 0") +
            R"(<body name="held"><freejoint/><geom size="0.1"/></body>)",
        {restitution, kWeightless,
         R"(<equality><weld body1="held"/></equality>)"});
    scene.d()->qvel[0] = 1;
    const Report report = Differentiate(scene, true).report;
    EXPECT_EQ(report.events().size(), 1);
    EXPECT_EQ(report.Has(Note::Kind::kKink), restitution == "1");
  }
}

TEST(ManyImpacts, ABallHitsOneThatRestsOnTheFloor) {
  const Scene scene =
      MakeScene(kIcyFloor + Ball("0 0 0.1") + Ball("0.02 0 1"), {"0.8"});
  ASSERT_EQ(StopBeforeEvents(scene).size(), 2);
  ASSERT_EQ(
      CountRows(scene, mjCNSTR_CONTACT_FRICTIONLESS, mjCNSTRSTATE_QUADRATIC),
      1);
  EXPECT_TRUE(MatchesDifferences(scene, true));
  const double energy = KineticEnergy(scene);
  Step(scene);
  EXPECT_GT(scene.d()->qvel[2], -0.05);
  EXPECT_GT(scene.d()->qvel[8], 2);
  EXPECT_LT(KineticEnergy(scene), energy);
}

TEST(ManyImpacts, EqualitiesAndLimitsHoldWhatIsHit) {
  const std::vector<std::pair<std::string, std::string>> holds = {
      {"<freejoint/>", R"(<equality><weld body1="held"/></equality>)"},
      {"<freejoint/>",
       R"(<equality><connect body1="held" anchor="0.3 0 0"/></equality>)"},
      {R"(<joint type="slide" axis="1 0 0" range="-1 -1e-6"/>)", ""}};
  for (const auto& [joint, equality] : holds) {
    const Scene scene = MakeScene(
        absl::StrCat(Ball("-0.201 0 0"), R"(<body name="held">)", joint,
                     R"(<geom size="0.1" mass="0.1" condim="1"/></body>)"),
        {"0.5", kWeightless, equality});
    if (equality.empty()) scene.d()->qpos[7] = 1e-4;
    SetVelocity(scene, {1});
    EXPECT_TRUE(MatchesDifferences(scene, true)) << joint << equality;
    ASSERT_EQ(Step(scene).size(), 1);
    EXPECT_NEAR(scene.d()->qvel[0], -0.5, 1e-3);
    EXPECT_NEAR(scene.d()->qvel[6], 0, 1e-3);
  }
}

TEST(ManyImpacts, TheOrderOfGeomsDoesNotMatter) {
  const std::array<std::string, 3> feet = {
      R"(<geom size="0.05" pos="0.3 0 0" friction="0.3"/>)",
      R"(<geom size="0.05" pos="-0.1 0.2 0" friction="0.9"/>)",
      R"(<geom size="0.05" pos="-0.2 -0.15 0" friction="0.5"/>)"};
  for (const char* restitution : {"", "0.7"}) {
    std::array order = {0, 1, 2};
    std::vector<double> first;
    do {
      const Scene scene = MakeScene(
          absl::StrCat(
              R"(<geom type="plane" size="1 1 1" friction="0.1"/><body pos="0 0 0.051"><freejoint/>
                          <inertial pos="0 0 0.1" mass="1" diaginertia="0.02 0.03 0.04"/>)",
              feet[order[0]], feet[order[1]], feet[order[2]], "</body>"),
          {restitution});
      SetVelocity(scene, {1, 0.4, -1, 0, 0, 3});
      ASSERT_GE(Step(scene).size(), 3);
      if (first.empty()) first.assign(scene.d()->qvel, scene.d()->qvel + 6);
      EXPECT_LT(RelativeError(std::span(scene.d()->qvel, 6), first), 1e-9);
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(ManyImpacts, ReachingTheBoundOnWorkIsReported) {
  const Scene scene = MakeScene(
      absl::StrCat(
          kIcyFloor,
          R"(<geom type="plane" size="1 1 1" pos="0 0 0.2002" zaxis="0 0 -1" condim="1"/>)",
          Ball("0 0 0.1001")),
      {"1", kWeightless});
  SetVelocity(scene, {0, 0, 20});
  Workspace workspace;
  ASSERT_TRUE(StepToi(scene.m(), scene.d(), workspace).ok());
  EXPECT_THAT(workspace.report().events().size(),
              ::testing::AllOf(::testing::Ge(8), ::testing::Le(16)));
  EXPECT_THAT(workspace.report().ToString(),
              ::testing::HasSubstr("bound on work"));
}

}  // namespace
}  // namespace mjgrad::testing
