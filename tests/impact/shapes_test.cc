// Events for every kind of shape, at any speed.

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <random>
#include <set>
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

constexpr const char* kAssets = R"(<asset>
  <mesh name="rock" vertex=".1 0 -.05  -.08 .09 -.06  -.07 -.1 -.04  0 .01 .11  .06 .07 .03  .05 -.08 .02"/>
  <hfield name="hills" nrow="3" ncol="3" size="2 2 0.1 0.5" elevation="0 .4 .1  .3 .6 1  .2 0 .5"/>
</asset>)";

constexpr std::array kShapes = {R"(type="sphere" size="0.1")",
                                R"(type="capsule" size="0.05 0.1")",
                                R"(type="ellipsoid" size="0.1 0.07 0.05")",
                                R"(type="cylinder" size="0.08 0.06")",
                                R"(type="box" size="0.1 0.07 0.05")",
                                R"(type="mesh" mesh="rock")"};

Scene Drop(const std::string& ground, const char* shape,
           const char* restitution, std::mt19937& random) {
  Scene scene = MakeScene(
      absl::StrFormat(
          R"(<geom %s/><body pos="0 0 0.35"><freejoint/><geom %s/></body>)",
          ground, shape),
      {.restitution = restitution, .extra = kAssets});
  Randomize(scene, random, 2);
  mju_scl3(scene.d()->qpos, scene.d()->qvel, 0.01);
  scene.d()->qpos[2] = 0.35;
  SetVelocity(scene, {0.1, -0.1, -1});
  return scene;
}

std::vector<std::string> Grounds() {
  std::vector<std::string> grounds = {
      R"(type="plane" size="1 1 1")",
      R"(type="hfield" hfield="hills" pos="0.7 0.4 0")"};
  for (const char* shape : kShapes)
    grounds.push_back(absl::StrCat(shape, R"( euler="20 35 50")"));
  return grounds;
}

TEST(Shapes, EveryPairClosesAndReboundsWithTheRightDerivative) {
  std::mt19937 random(11);
  for (const std::string& ground : Grounds()) {
    for (const char* shape : kShapes) {
      for (const char* restitution : {"", "0.6"}) {
        SCOPED_TRACE(absl::StrCat(shape, " on ", ground, " e=", restitution));
        const Scene scene = Drop(ground, shape, restitution, random);
        const std::vector<Event> events = StopBeforeEvents(scene, 200);
        ASSERT_FALSE(events.empty());
        mj_forward(scene.m(), scene.d());
        EXPECT_EQ(scene.d()->ncon, 0) << "the first touch was missed";
        EXPECT_EQ(events[0].kind, *restitution == '\0' ? Event::Kind::kClosing
                                                       : Event::Kind::kImpact);
        EXPECT_TRUE(MatchesDifferences(scene, true));
      }
    }
  }
}

TEST(Shapes, EachCornerOfABoxIsItsOwnEvent) {
  const Scene scene = MakeScene(
      absl::StrCat(
          kFloor,
          R"(<body pos="0 0 0.2" euler="3 7 0"><freejoint/><geom type="box" size="0.1 0.1 0.05"/></body>)"),
      {});
  std::set<std::pair<bool, bool>> corners;
  for (int i = 0; i < 150; ++i) {
    for (const Event& event : Step(scene)) {
      if (event.kind == Event::Kind::kClosing)
        corners.emplace(event.point[0] > 0, event.point[1] > 0);
    }
  }
  EXPECT_EQ(corners.size(), 4);
}

TEST(Shapes, AnyFlatGroundReboundsElasticallyAlongItsNormal) {
  std::mt19937 random(5);
  for (const char* ground :
       {R"(type="hfield" hfield="flat")",
        R"(type="cylinder" size="3 0.1" pos="0 0 -0.1")"}) {
    for (const char* shape : std::span(kShapes).last(3)) {
      const Scene scene = MakeScene(
          absl::StrFormat(
              R"(<geom %s condim="1"/><body><freejoint/><geom %s condim="1"/></body>)",
              ground, shape),
          {"1", R"(timestep="0.002" integrator="RK4" gravity="0 0 0")",
           absl::StrCat(
               kAssets,
               R"(<asset><hfield name="flat" nrow="21" ncol="21" size="2 2 0.1 0.004"/></asset>)")});
      for (int pose = 0; pose < 20; ++pose) {
        SCOPED_TRACE(absl::StrCat(shape, " on ", ground, ", pose ", pose));
        mj_resetData(scene.m(), scene.d());
        Randomize(scene, random, 1.5);
        mju_scl3(scene.d()->qpos, scene.d()->qpos, 0.3);
        scene.d()->qpos[2] = 0.15;
        SetVelocity(scene, {0, 0, -2});
        const double energy = KineticEnergy(scene);
        ASSERT_FALSE(StopBeforeEvents(scene, 100).empty());
        for (const Event& event : Step(scene))
          EXPECT_LT(mju_norm(event.normal.data(), 2), 2e-3);
        EXPECT_NEAR(KineticEnergy(scene), energy, 1e-3 * energy);
      }
    }
  }
}

TEST(Shapes, TumblingShapesGainNoEnergyAndStayAboveTheFloor) {
  std::mt19937 random(12);
  for (int trial = 0; trial < 18; ++trial) {
    SCOPED_TRACE(trial);
    const Scene scene =
        Drop(trial % 3 == 0 ? R"(type="box" size="9 9 0.1" pos="0 0 -0.1")"
                            : R"(type="plane" size="1 1 1")",
             kShapes[trial / 3], trial % 2 == 0 ? "0.9" : "0.4", random);
    mju_scl3(scene.d()->qvel + 3, scene.d()->qvel + 3, 5);
    scene.m()->opt.integrator =
        mjINT_IMPLICITFAST;  // Euler's own tumbling gains energy.
    const auto energy = [&] {
      const double kinetic = KineticEnergy(scene);
      mj_energyPos(scene.m(), scene.d());
      return kinetic + scene.d()->energy[0];
    };
    const double start = energy();
    int impacts = 0;
    for (int i = 0; i < 600; ++i) {
      const double before = energy();
      const Jacobians slopes = Differentiate(scene);
      ASSERT_TRUE(slopes.report.analytic()) << slopes.report.ToString();
      const bool free = scene.d()->ncon == 0;
      if (!Step(scene).empty() && free) {
        ++impacts;
        ASSERT_LT(energy(), before + 1e-3 * start) << i;
      }
      ASSERT_LE(energy(), start);
      ASSERT_GT(scene.d()->qpos[2], 0.02);
    }
    EXPECT_GT(impacts, 0);
  }
}

TEST(Shapes, AThinCapsuleNeverPassesAThinWall) {
  std::mt19937 random(13);
  for (int trial = 0; trial < 60; ++trial) {
    const double speed = std::array{2.5, 30.0, 120.0, 300.0}[trial % 4];
    SCOPED_TRACE(trial);
    const Scene scene = MakeScene(
        R"(<geom type="box" size="0.002 2 2"/><body><freejoint/><geom type="capsule" size="0.0025 0.02"/></body>)",
        {"0.8", R"(timestep="0.002" gravity="0 0 0")"});
    // Under Euler, MuJoCo's own free flight diverges at the spin that follows.
    scene.m()->opt.integrator = mjINT_IMPLICITFAST;
    Randomize(scene, random, 2);
    mju_scl3(scene.d()->qvel + 3, scene.d()->qvel + 3, speed);
    mju_zero3(scene.d()->qpos);
    scene.d()->qpos[0] = -0.03 - 0.002 * speed * trial / 60;
    SetVelocity(scene, {speed, 0.1 * speed, 0});
    std::size_t impacts = 0;
    for (int i = 0; i < 20; ++i) {
      impacts += Step(scene).size();
      ASSERT_LT(scene.d()->qpos[0], 0);
    }
    EXPECT_GT(impacts, 0);
    EXPECT_LT(scene.d()->qvel[0], 0);
  }
}

// The report of a capsule's first step at `speed` towards a thin wall.
std::string ReportAtWall(const std::string& restitution, double speed,
                         int integrator) {
  const Scene scene = MakeScene(
      R"(<geom type="box" size="0.002 2 2"/>
         <body pos="-0.015 0 0" euler="0 30 0"><freejoint/><geom type="capsule" size="0.0025 0.02"/></body>)",
      {restitution, R"(timestep="0.002" gravity="0 0 0")"});
  scene.m()->opt.integrator = integrator;
  SetVelocity(scene, {speed, 0, 0});
  const Report report = Differentiate(scene, true).report;
  EXPECT_FALSE(report.events().empty());
  return report.ToString();
}

TEST(Shapes, WhatTimingCannotFixIsReportedWithItsRemedy) {
  using ::testing::HasSubstr;
  using ::testing::Not;
  EXPECT_THAT(ReportAtWall("", 30, mjINT_IMPLICITFAST),
              HasSubstr("give them a restitution"));
  EXPECT_THAT(ReportAtWall("", 0.3, mjINT_IMPLICITFAST),
              Not(HasSubstr("restitution")));
  EXPECT_THAT(ReportAtWall("0.8", 30, mjINT_EULER),
              HasSubstr("use implicitfast"));
  EXPECT_THAT(ReportAtWall("0.8", 0.3, mjINT_EULER),
              Not(HasSubstr("implicitfast")));
  EXPECT_THAT(ReportAtWall("0.8", 30, mjINT_IMPLICITFAST),
              HasSubstr("use a smaller timestep"));
}

TEST(Shapes, ASweptImpactHasTheRightDerivative) {
  const Scene scene = MakeScene(
      absl::StrCat(R"(<geom type="box" size="0.002 2 2" condim="1"/>)",
                   Ball("-0.2 0 0", 0.005)),
      {"0.8"});
  SetVelocity(scene, {300, 10, 0});
  EXPECT_TRUE(MatchesDifferences(scene, true));
  EXPECT_NEAR(Differentiate(scene).a(0, 0), -0.8, 1e-9);
}

TEST(Shapes, ASpinningRodCannotSweepThroughABall) {
  const Scene scene = MakeScene(
      R"(<geom size="0.005" pos="0 0.4 0"/>
         <body><joint/><geom type="capsule" size="0.003" fromto="0 0 0 0.5 0 0"/></body>)",
      {"1"});
  SetVelocity(scene, {1000});
  ASSERT_EQ(Step(scene).size(), 1);
  EXPECT_LT(scene.d()->qvel[0], -900);
}

TEST(Shapes, FlexContactsKeepStockTimingAndSaySo) {
  const Scene scene = MakeScene(
      absl::StrCat(
          kFloor,
          R"(<flexcomp name="cloth" type="grid" count="2 2 1" spacing=".1 .1 .1" pos="0 0 0.02" dim="2">
                              <edge equality="true"/></flexcomp>)"),
      {});
  const Scene stock = scene.Copy();
  Workspace workspace;
  for (int i = 0; i < 60; ++i)
    ASSERT_TRUE(StepToi(scene.m(), scene.d(), workspace).ok());
  stock.Step(60);
  EXPECT_EQ(scene.d()->qpos[2], stock.d()->qpos[2]);
  EXPECT_TRUE(workspace.report().Has(Note::Kind::kStockTiming));
  EXPECT_THAT(workspace.report().ToString(),
              ::testing::HasSubstr("flex 'cloth'"));
}

// MuJoCo swells the shapes by the margin, and then reports only overlaps.
TEST(Shapes, ASlopingHeightFieldWithAMarginHasEvents) {
  for (const std::string restitution : {"", "0.5"}) {
    const Scene scene = MakeScene(
        R"(<geom type="hfield" hfield="field" condim="1"/><body pos=".3 .1 .2">
           <freejoint/><geom size=".05" margin=".002" condim="1"/></body>)",
        {restitution, R"(gravity="0 0 0")",
         R"(<asset><hfield name="field" nrow="2" ncol="2" size="1 1 .2 .3"
                           elevation="0 1 0 1"/></asset>)"});
    SetVelocity(scene, {0, 0, -1});
    const std::vector<Event> events = StopBeforeEvents(scene, 50);
    ASSERT_EQ(events.size(), 1);
    // The field rises by the margin, and the ball swells by half of it.
    const double secant = std::hypot(1, 0.1);
    EXPECT_NEAR(events[0].time, 0.2 - 0.132 - 0.051 * secant, 1e-7);
    EXPECT_TRUE(MatchesDifferences(scene, true, 1e-7));
    if (restitution.empty()) continue;
    Step(scene);
    EXPECT_NEAR(scene.d()->qvel[2], 1.5 / (secant * secant) - 1, 1e-7);
  }
}

}  // namespace
}  // namespace mjgrad::testing
