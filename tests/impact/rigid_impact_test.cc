// Rigid impacts against their closed forms.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr double kStep = 1.0 / 480;
const std::string kWeightlessAtStep =
    absl::StrFormat(R"(timestep="%.17g" gravity="0 0 0")", kStep);

TEST(RigidImpact, BounceHasSlopeMinusOneAtEveryPhase) {
  for (const char* integrator : {"Euler", "implicitfast", "implicit", "RK4"}) {
    // Phase 0 puts the impact exactly on a step boundary.
    for (const double phase : {0.0, 1e-13, -1e-13, 0.1, 0.5, 0.999}) {
      SCOPED_TRACE(absl::StrCat(integrator, " ", phase));
      const Scene scene =
          MakeScene(kIcyFloor + Ball("0 0 1"),
                    {"1", absl::StrCat(kWeightlessAtStep, " integrator=\"",
                                       integrator, "\"")});
      const double lift = phase * 2 * kStep;
      scene.d()->qpos[2] += lift;
      SetVelocity(scene, {2, 0, -2});
      const Scene copy = scene.Copy();
      EXPECT_NEAR(ChainedSlope(scene, 480, 2)[2], -1, 1e-9);
      EXPECT_NEAR(ChainedSlope(copy, 480, 8)[2], -1, 1e-9);
      EXPECT_NEAR(scene.d()->qpos[2], 1.2 - lift, 1e-11);
    }
  }
}

TEST(RigidImpact, ABallPlacedOnTheSurfaceBouncesAtOnce) {
  for (const double gap : {0.0, -1e-16, 1e-16}) {
    const Scene scene =
        MakeScene(kIcyFloor + Ball("0 0 0.1"), {"0.5", kWeightlessAtStep});
    scene.d()->qpos[2] += gap;
    SetVelocity(scene, {0, 0, -2});
    EXPECT_NEAR(Differentiate(scene).a(2, 2), -0.5, 1e-9);
    scene.Step();
    EXPECT_NEAR(scene.d()->qvel[2], 1, 1e-12);
  }
}

// Final (x, y) of both balls: radii 0.1 and 0.2, masses 1 and 3, e = 0.7.
std::array<double, 4> ObliqueHit(double x, double y, double time) {
  const double speed = 2;
  const double along = -std::sqrt(0.09 - y * y);
  const double remaining = time - (along - x) / speed;
  const double nx = -along / 0.3;
  const double ny = -y / 0.3;
  const double impulse = 1.7 * speed * nx * 0.75;
  return {along + (speed - impulse * nx) * remaining,
          y - impulse * ny * remaining, impulse / 3 * nx * remaining,
          impulse / 3 * ny * remaining};
}

TEST(RigidImpact, ObliqueHitBetweenUnequalBallsAtEveryPhase) {
  for (int phase = 0; phase < 7; ++phase) {
    const double x = -0.5 - phase * 2 * kStep / 7;
    for (const int entry : {0, 1}) {
      const Scene scene = MakeScene(Ball("0 0.17 0") + Ball("0 0 0", 0.2, 3),
                                    {"0.7", kWeightlessAtStep});
      scene.d()->qpos[0] = x;
      SetVelocity(scene, {2});
      const std::vector<double> slope = ChainedSlope(scene, 120, entry);
      const double eps = 1e-6;
      const auto plus =
          ObliqueHit(x + eps * (1 - entry), 0.17 + eps * entry, 0.25);
      const auto minus =
          ObliqueHit(x - eps * (1 - entry), 0.17 - eps * entry, 0.25);
      for (int k = 0; k < 4; ++k) {
        EXPECT_NEAR(slope[k / 2 * 6 + k % 2], (plus[k] - minus[k]) / (2 * eps),
                    1e-8);
        EXPECT_NEAR(scene.d()->qpos[k / 2 * 7 + k % 2],
                    ObliqueHit(x, 0.17, 0.25)[k], 1e-11);
      }
    }
  }
}

// The worst error in the gradient of |p − (−2, 1.5)|², after the floor and a
// wall.
double GroundWallError(int steps) {
  constexpr std::array kEntries = {0, 2, 6, 8};
  constexpr std::array kTruth = {-5.27712, 0.216286, -3.166272, -0.212230};
  double error = 0;
  for (int k = 0; k < 4; ++k) {
    const Scene scene = MakeScene(
        absl::StrCat(
            kIcyFloor,
            R"(<geom type="plane" size="5 5 1" pos="1.75 0 0" zaxis="-1 0 0" condim="1"/>)",
            Ball("-0.5 0 1")),
        {"0.92", absl::StrFormat(R"(timestep="%.17g" gravity="0 0 -9.8")",
                                 0.6 / steps)});
    SetVelocity(scene, {5, 0, -5});
    const std::vector<double> slope = ChainedSlope(scene, steps, kEntries[k]);
    const double* p = scene.d()->qpos;
    error = std::max(error, std::abs(2 * (p[0] + 2) * slope[0] +
                                     2 * (p[2] - 1.5) * slope[2] - kTruth[k]));
  }
  return error;
}

// The same for |p₂|², after a pushed ball hits another head on.
double HeadOnError(int steps) {
  constexpr std::array kEntries = {0, 6, 12, 18};
  constexpr std::array kTruth = {-0.398669, -0.321253, -0.497791, -0.222131};
  double error = 0;
  for (int k = 0; k < 4; ++k) {
    const Scene scene = MakeScene(
        Ball("-2 -2 0", 0.2) + Ball("-1 -1 0", 0.2),
        {"1",
         absl::StrFormat(R"(timestep="%.17g" gravity="0 0 0")", 1.0 / steps)});
    scene.d()->qfrc_applied[0] = scene.d()->qfrc_applied[1] = 3;
    const std::vector<double> slope = ChainedSlope(scene, steps, kEntries[k]);
    const double* p = scene.d()->qpos + 7;
    error = std::max(
        error, std::abs(2 * (p[0] * slope[6] + p[1] * slope[7]) - kTruth[k]));
  }
  return error;
}

TEST(RigidImpact, GradientsUnderForcesConvergeWithTheTimestep) {
  EXPECT_LT(GroundWallError(288), 2e-2);
  EXPECT_LT(GroundWallError(2880), 2e-3);
  EXPECT_LT(HeadOnError(480), 1e-2);
  EXPECT_LT(HeadOnError(4800), 1e-3);
}

TEST(RigidImpact, FrictionSlidesOrRollsAsInTheClosedForm) {
  for (const double friction : {0.05, 0.8}) {
    for (const char* cone : {"pyramidal", "elliptic"}) {
      const Scene scene = MakeScene(
          absl::StrFormat(
              R"(<geom type="plane" size="5 5 1" friction="%g"/><body pos="0 0 0.1013">
                             <freejoint/><geom size="0.1" friction="%g"/></body>)",
              friction, friction),
          {"0.6", absl::StrCat(kWeightlessAtStep, " cone=\"", cone, "\"")});
      SetVelocity(scene, {1.8, 2.4, -2});
      EXPECT_TRUE(MatchesDifferences(scene, true));
      ASSERT_EQ(Step(scene).size(), 1);
      const double tangential = std::max(3 - friction * 1.6 * 2, 3.0 * 5 / 7);
      EXPECT_NEAR(scene.d()->qvel[0], 0.6 * tangential, 1e-10);
      EXPECT_NEAR(scene.d()->qvel[1], 0.8 * tangential, 1e-10);
      EXPECT_NEAR(scene.d()->qvel[2], 1.2, 1e-10);
    }
  }
}

TEST(RigidImpact, EccentricImpactsGainNoEnergyAndKeepMomentum) {
  std::mt19937 random(3);
  int hits = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const Scene scene = MakeScene(
        R"(<body><freejoint/><geom type="capsule" size="0.01 0.4" friction="1.5"/></body>
           <body pos="0.3 0 0"><freejoint/><geom type="capsule" size="0.02 0.3" euler="90 0 0"/></body>)",
        {"1", kWeightlessAtStep,
         R"(<sensor><subtreelinvel body="world"/><subtreeangmom body="world"/></sensor>)"});
    Randomize(scene, random, 0.1);
    scene.d()->qpos[9] += 0.3;
    SetVelocity(scene, {3, 1.0 * (trial % 5), 3.0 * (trial % 3 - 1)});
    if (StopBeforeEvents(scene, 100).empty()) continue;
    ++hits;
    if (trial % 6 == 0) {
      EXPECT_TRUE(MatchesDifferences(scene, true)) << trial;
    }
    // A short step leaves the integrator nothing to add.
    scene.m()->opt.timestep = 1e-6;
    ASSERT_FALSE(StopBeforeEvents(scene, 2200).empty());
    const double energy = KineticEnergy(scene);
    mj_forward(scene.m(), scene.d());
    const std::vector<double> momentum(scene.d()->sensordata,
                                       scene.d()->sensordata + 6);
    Step(scene);
    EXPECT_LE(KineticEnergy(scene), energy * (1 + 1e-6));
    mj_forward(scene.m(), scene.d());
    EXPECT_LT(RelativeError(std::span(scene.d()->sensordata, 6), momentum),
              1e-5);
  }
  EXPECT_GT(hits, 20);
}

TEST(RigidImpact, BouncesDieOutAtStockRestingDepth) {
  const std::string world = absl::StrCat(
      kFloor, R"(<body pos="0 0 0.4"><freejoint/><geom size="0.1"/></body>)");
  const Scene stock = MakeScene(world, {});
  const Scene scene = MakeScene(world, {"0.8"});
  stock.Step(2000);
  std::size_t impacts = 0;
  for (int i = 0; i < 1500; ++i) impacts += Step(scene).size();
  EXPECT_GT(impacts, 10);
  for (int i = 0; i < 500; ++i) EXPECT_TRUE(Step(scene).empty());
  EXPECT_NEAR(scene.d()->qpos[2], stock.d()->qpos[2], 1e-10);
  EXPECT_NEAR(scene.d()->qvel[2], 0, 1e-9);
}

// The rebound of a ball with geom attributes `ball` from a floor with `floor`.
double Rebound(const std::string& restitution, const std::string& listed,
               const std::string& pair = "", const std::string& floor = "") {
  const Scene scene = MakeScene(
      absl::StrFormat(R"(<geom name="floor" type="plane" size="1 1 1" %s/>
                         <body pos="0 0 0.101"><freejoint/><geom name="ball" size="0.1"/></body>)",
                      floor),
      {restitution, kWeightlessAtStep,
       absl::StrCat(pair, R"(<custom><tuple name="mjgrad.restitution">)",
                    listed, "</tuple></custom>")});
  SetVelocity(scene, {0, 0, -1});
  return Step(scene).at(0).kind == Event::Kind::kImpact ? scene.d()->qvel[2]
                                                        : -1;
}

TEST(RigidImpact, RestitutionMixesAsDocumented) {
  const auto geom = [](const char* name, double value) {
    return absl::StrFormat(R"(<element objtype="geom" objname="%s" prm="%g"/>)",
                           name, value);
  };
  EXPECT_NEAR(Rebound("", geom("ball", 0.3)), 0.3, 1e-12);
  EXPECT_NEAR(Rebound("0.9", geom("ball", 0.3)), 0.3, 1e-12);
  EXPECT_NEAR(Rebound("0.9", geom("ball", 0.3) + geom("floor", 0.5)), 0.5,
              1e-12);
  EXPECT_NEAR(Rebound("", geom("ball", 0.7) + geom("floor", 0.5), "",
                      R"(priority="1")"),
              0.5, 1e-12);
  EXPECT_EQ(Rebound("0.9", geom("ball", -1)), -1);
  EXPECT_NEAR(
      Rebound(
          "",
          geom("ball", 0.7) +
              R"(<element objtype="pair" objname="p" prm="0.2"/>)",
          R"(<contact><pair name="p" geom1="ball" geom2="floor"/></contact>)"),
      0.2, 1e-12);
}

TEST(RigidImpact, LimitsAreSoftUnlessListed) {
  const std::string arm =
      R"(<body><joint name="j" axis="0 1 0" range="-10 10"/><geom size="0.1" pos="0.3 0 0"/></body>)";
  for (const bool listed : {false, true}) {
    const Scene scene = MakeScene(
        arm,
        {"0.9", kWeightlessAtStep,
         listed
             ? R"(<custom><tuple name="mjgrad.restitution"><element objtype="joint" objname="j" prm="0.4"/></tuple></custom>)"
             : ""});
    SetVelocity(scene, {2});
    const std::vector<Event> events = StopBeforeEvents(scene);
    ASSERT_EQ(events.size(), 1);
    EXPECT_EQ(events[0].joint, 0);
    EXPECT_EQ(events[0].kind,
              listed ? Event::Kind::kImpact : Event::Kind::kClosing);
    EXPECT_TRUE(MatchesDifferences(scene, true));
    Step(scene);
    EXPECT_EQ(std::abs(scene.d()->qvel[0] + 0.8) < 1e-12, listed);
  }
}

}  // namespace
}  // namespace mjgrad::testing
