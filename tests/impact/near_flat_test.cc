// Shapes that land almost flat. Their points cross within a few microns of each
// other, and a collider may show one only after it has crossed.

#include <mujoco/mujoco.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/workspace.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kNarrowPad = R"(type="box" size=".012 .04 .005")";
constexpr const char* kBox = R"(type="box" size=".02 .03 .02")";
constexpr double kTimestep = 0.002;

Scene Landing(const char* ground, const char* shape, const char* restitution) {
  return MakeScene(
      absl::StrFormat(
          R"(<geom %s/><body pos="0 0 .0265"><freejoint/><geom mass=".1" %s/></body>)",
          ground, shape),
      {.restitution = restitution, .extra = R"(<size memory="1M"/>)"});
}

TransitionCheck Check(const Scene& scene, Jacobians& ours) {
  static Workspace workspace;
  TransitionCheck check;
  EXPECT_TRUE(CheckTransition(scene.m(), scene.d(), {.time_of_impact = true},
                              {.A = ours.A}, check, workspace)
                  .ok());
  return check;
}

// For states so near a switch that the step size must be chosen to suit.
void ExpectAgreement(const Scene& scene, Jacobians& ours) {
  EXPECT_TRUE(ours.report.analytic()) << ours.report.ToString();
  const TransitionCheck check = Check(scene, ours);
  EXPECT_TRUE(check.smooth);
  EXPECT_LT(check.A.error, 1e-6);
}

TEST(NearFlat, APointThatShowsLateClosesAtItsRoot) {
  const Scene scene =
      At(Landing(kNarrowPad, kBox, ""),
         {0.005486569069, -0.001200786799, 0.024982836718, 0.999500057601,
          0.003698417310, 0.012336933822, 0.028874844237},
         {0.021756250, -0.031475465, -0.193508551, -0.985715589, 0.361352951,
          0.517508006});
  const Report report = Differentiate(scene, true).report;
  ASSERT_FALSE(report.events().empty());
  EXPECT_GT(report.events()[0].time, 0);
  EXPECT_TRUE(report.notes().empty()) << report.ToString();
  EXPECT_TRUE(MatchesDifferences(scene, true, 1e-7));
}

TEST(NearFlat, APointThatCrossedBeforeTheStepClosesAtItsStart) {
  for (const char* restitution : {"", "0.5"}) {
    const Scene scene =
        At(Landing(kNarrowPad, kBox, restitution),
           {0.004397934334, -0.001954527304, 0.024930486672, 0.999955582723,
            0.000629112447, -0.002011215542, -0.009186501547},
           {-0.010992031, 0.017328008, -0.216337469, -1.010912323, 1.694546010,
            0.432464092});
    const Report report = Differentiate(scene, true).report;
    ASSERT_FALSE(report.events().empty());
    EXPECT_EQ(report.events()[0].time, 0);
    EXPECT_THAT(report.ToString(), HasSubstr("just outside this step"));
    EXPECT_TRUE(MatchesDifferences(scene, true, 1e-7));
  }
}

TEST(NearFlat, AJointImpactBeyondTheStepHappensAtItsEnd) {
  const Scene scene =
      At(Landing(kNarrowPad, kBox, "0.5"),
         {-0.005805735539, 0.000180104595, 0.025192632134, 0.999776427794,
          -0.000507425529, -5.17556e-07, 0.021138518060},
         {1.9601e-05, 0.001625084, -0.058916479, -0.081103457, 0.004408244,
          -1.622e-06});
  Jacobians ours = Differentiate(scene, true);
  ASSERT_GT(ours.report.events().size(), 1);
  EXPECT_EQ(ours.report.events()[0].time, kTimestep);
  EXPECT_THAT(ours.report.ToString(), HasSubstr("just outside this step"));
  ExpectAgreement(scene, ours);
}

TEST(NearFlat, RandomBoxLandingsMatchDifferences) {
  std::mt19937 random(1);
  int judged = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const Scene scene = Landing(kNarrowPad, kBox, trial % 2 == 0 ? "" : "0.5");
    Randomize(scene, random, trial % 3 == 0 ? 0.01 : 0.002);
    scene.d()->qpos[2] = 0.0265;
    mju_scl(scene.d()->qvel, scene.d()->qvel, 50, 6);
    SetVelocity(scene, {0.02, -0.01, -0.15});
    for (int step = 0; step < 12; ++step, Step(scene)) {
      Jacobians ours = Differentiate(scene, true);
      if (ours.report.events().empty() || ours.report.Has(Note::Kind::kKink))
        continue;
      ASSERT_TRUE(ours.report.analytic()) << ours.report.ToString();
      const TransitionCheck check = Check(scene, ours);
      if (!check.smooth) continue;
      ++judged;
      EXPECT_LT(check.A.error, 1e-6) << trial << ", step " << step;
    }
  }
  EXPECT_GT(judged, 60);
}

// Four corners with friction are all but redundant.
TEST(NearFlat, RandomVeryFlatReboundsMatchDifferences) {
  std::mt19937 random(3);
  int judged = 0;
  for (int trial = 0; trial < 80; ++trial) {
    const Scene scene = Landing(R"(type="plane" size="1 1 1")", kBox, "0.8");
    Randomize(scene, random, 1e-5);
    scene.d()->qpos[2] = 0.0203;
    mju_scl3(scene.d()->qvel + 3, scene.d()->qvel + 3, 4000);
    scene.d()->qvel[2] = -1;
    Jacobians ours = Differentiate(scene, true);
    ASSERT_EQ(ours.report.events().size(), 4);
    EXPECT_TRUE(ours.report.notes().empty()) << ours.report.ToString();
    const TransitionCheck check = Check(scene, ours);
    if (!check.smooth) continue;
    ++judged;
    EXPECT_LT(check.A.error, 1e-6) << trial;
  }
  EXPECT_GT(judged, 70);
}

// Its five contacts are all but redundant.
TEST(NearFlat, ACoinReboundsFromADiscWithFriction) {
  const Scene scene =
      At(Landing(R"(type="cylinder" size=".025 .005")",
                 R"(type="cylinder" size=".03 .02")", "0.5"),
         {-0.000254890247, -0.001464423082, 0.025044276449, 0.997871255419,
          7.529257e-06, -0.000225503171, 0.065214313607},
         {-0.000133968, 0.000199819, -0.089164024, -0.005830583, -0.003901296,
          -6.8443e-05});
  Jacobians ours = Differentiate(scene, true);
  EXPECT_EQ(ours.report.events().size(), 5);
  EXPECT_FALSE(ours.report.Has(Note::Kind::kInfo)) << ours.report.ToString();
  ExpectAgreement(scene, ours);
}

// The line of contact ends at the pad's edge, and stays there as the cylinder
// slides along its axis.
TEST(NearFlat, ALineOfContactEndsOnTheShorterGeom) {
  for (const double tilt : {-5e-6, -8e-6}) {
    const Scene scene =
        At(Landing(R"(type="box" size=".04 .012 .005")",
                   R"(type="cylinder" size=".02 .03" zaxis="0 1 0")", ""),
           {0.001, 0.025, 0.0246, 1, tilt / 2, 0, 0}, {0.01, 0.02, 0, 0, 0, 0});
    mj_forward(scene.m(), scene.d());
    ASSERT_NEAR(scene.d()->contact[0].pos[1], 0.012, 1e-6);
    Jacobians ours = Differentiate(scene, true);
    ASSERT_TRUE(ours.report.Has(Note::Kind::kKink));
    ExpectAgreement(scene, ours);
  }
}

TEST(NearFlat, APadClosesOnAnUprightCylinderOnceAtEachPoint) {
  const Scene start = MakeScene(absl::StrCat(kFloor, R"(
        <body pos=".0003 .002 .03" euler="0 0 2"><freejoint/>
          <geom type="cylinder" size=".02 .03" mass=".1"/></body>
        <body pos=".026 0 .07"><joint type="slide" axis="-1 0 0" armature=".1"/>
          <joint type="slide" axis="0 0 1"/><joint axis="0 0 1" armature=".01"/>
          <geom type="box" size=".005 .012 .04"/></body>)"),
                                {.extra = R"(<size memory="1M"/>)"});
  std::mt19937 random(2);
  std::uniform_real_distribution<double> uniform(-0.2, 0.2);
  for (int trial = 0; trial < 20; ++trial) {
    const Scene scene = start.Copy();
    SetVelocity(scene, {0, 0, 0, 0, 0, 0, 0.3 + uniform(random),
                        uniform(random), uniform(random)});
    const std::vector<Event> events = StopBeforeEvents(scene, 5);
    EXPECT_FALSE(events.empty());
    EXPECT_LE(events.size(), 12) << trial;
  }
}

}  // namespace
}  // namespace mjgrad::testing
