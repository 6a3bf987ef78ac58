// MuJoCo's own soft contact and limits, with their timing resolved. The true
// values are stock MuJoCo's at a timestep of microseconds.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "tests/impact/scenes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr int kPhases = 20;

Scene Throw(double timestep, double lift) {
  Scene scene = MakeScene(
      absl::StrCat(
          kFloor,
          R"(<body pos="0 0 1"><freejoint/><geom size="0.1" mass="1"/></body>)"),
      {.option = absl::StrFormat(R"(timestep="%g")", timestep)});
  scene.d()->qpos[2] += lift;
  SetVelocity(scene, {2, 0, -2});
  return scene;
}

TEST(SoftTiming, ThrowHasTheTrueSlopeOnEitherRollout) {
  constexpr double kTimestep = 0.0005;
  constexpr double kImpactSpeed = 4.654;
  for (const StepFunction& step :
       {StepFunction(StepToiOrThrow), StepFunction(mj_step)}) {
    double mean = 0;
    for (int phase = 0; phase < kPhases; ++phase) {
      mean += ChainedSlope(
                  Throw(kTimestep, phase * kImpactSpeed * kTimestep / kPhases),
                  900, 2, step)[0] /
              kPhases;
    }
    EXPECT_NEAR(mean, 0.1253, 0.15 * 0.1253);
  }
}

TEST(SoftTiming, TheStepMapHasNoJumps) {
  // Over a whole cycle of phases, the mean slope must be the secant's.
  constexpr int kSamples = 100;
  constexpr double kRange = 4.654 * 0.002;
  const auto final_x = [](double lift) {
    const Scene scene = Throw(0.002, lift);
    for (int i = 0; i < 225; ++i) Step(scene);
    return scene.d()->qpos[0];
  };
  double mean = 0;
  for (int k = 0; k < kSamples; ++k)
    mean +=
        ChainedSlope(Throw(0.002, (k + 0.5) * kRange / kSamples), 225, 2)[0] /
        kSamples;
  EXPECT_NEAR(mean, (final_x(kRange) - final_x(0)) / kRange, 0.004);
}

TEST(SoftTiming, TumblingBoxIsWithinFivePercent) {
  const std::vector<double> truth = {0.321, -0.260, 0.259,
                                     1.229, -0.270, 3.524};
  std::vector<double> errors;
  for (int phase = 0; phase < 9; ++phase) {
    const Scene scene = MakeScene(
        R"(<geom type="plane" size="5 5 1" friction="0.6"/><body pos="0 0 0.4" euler="20 30 10"><freejoint/>
           <geom type="box" size="0.1 0.15 0.08" mass="1" friction="0.6"/></body>)",
        {.option = R"(timestep="0.0002")"});
    scene.d()->qpos[2] += (phase - 4) * 2.5 * 0.0002 / 9;
    SetVelocity(scene, {1, 0, -1, 1, 2, 0.5});
    const std::vector<double> slope = ChainedSlope(scene, 1250, 2);
    const std::vector<double> ours = {slope[0], slope[1], slope[2],
                                      slope[6], slope[7], slope[8]};
    std::array<double, 6> error;
    mju_sub(error.data(), ours.data(), truth.data(), 6);
    errors.push_back(mju_norm(error.data(), 6) / mju_norm(truth.data(), 6));
  }
  std::ranges::sort(errors);
  EXPECT_LT(errors[4], 0.05);
}

Scene DoublePendulum(double timestep, double angle) {
  Scene scene = MakeScene(
      R"(<body><joint axis="0 1 0" range="-90 25"/><geom type="capsule" size="0.025" fromto="0 0 0 0.35 0 0"/>
         <body pos="0.35 0 0"><joint axis="0 1 0"/><geom type="capsule" size="0.025" fromto="0 0 0 0.35 0 0"/>
         </body></body>)",
      {.option = absl::StrFormat(R"(timestep="%g")", timestep)});
  scene.d()->qpos[0] = angle;
  SetVelocity(scene, {1.5});
  return scene;
}

TEST(SoftTiming, ReachingALimitIsWithinTenPercent) {
  std::array<double, 4> truth{};
  for (const double nudge : {-0.002, 0.002}) {
    const Scene scene = DoublePendulum(2e-6, nudge);
    scene.Step(125000);
    mju_addToScl(truth.data(), scene.d()->qpos, 0.5 / nudge, 2);
    mju_addToScl(&truth[2], scene.d()->qvel, 0.5 / nudge, 2);
  }
  std::array<double, 4> error = truth;
  for (int phase = 0; phase < kPhases; ++phase) {
    const double angle = (phase - kPhases / 2.0) * 5 * 0.0002 / kPhases;
    mju_addToScl(error.data(),
                 ChainedSlope(DoublePendulum(0.0002, angle), 1250, 0).data(),
                 -1.0 / kPhases, 4);
  }
  EXPECT_LT(mju_norm(error.data(), 4), 0.1 * mju_norm(truth.data(), 4));
}

TEST(SoftTiming, TendonAndBallLimitsAreEvents) {
  const Scene scene = MakeScene(
      R"(<site name="a" pos="0 0 1"/><body pos="0.1 0 0.7"><freejoint/><geom size="0.05"/><site name="b" pos="0.02 0 0"/></body>
         <body pos="2 0 0"><joint type="ball" range="0 50"/><geom size="0.05" pos="0.3 0.1 0"/></body>)",
      {.extra =
           R"(<tendon><spatial range="0 0.4"><site site="a"/><site site="b"/></spatial></tendon>)"});
  std::set<std::pair<int, int>> seen;
  for (int i = 0; i < 4; ++i) {
    for (const Event& event : StopBeforeEvents(scene, 300))
      seen.emplace(event.joint, event.tendon);
    EXPECT_TRUE(MatchesDifferences(scene, true));
    Step(scene);
  }
  EXPECT_THAT(seen,
              ::testing::IsSupersetOf({std::pair(-1, 0), std::pair(1, -1)}));
}

TEST(SoftTiming,
     AFallingHumanoidMatchesDifferencesAtItsEventsAndMjStepElsewhere) {
  for (const int integrator : {mjINT_EULER, mjINT_IMPLICITFAST, mjINT_RK4}) {
    const Scene scene =
        Scene::FromFile(SampleModelPath("humanoid/humanoid.xml"));
    scene.m()->opt.integrator = integrator;
    std::mt19937 random(5);
    Randomize(scene, random, 0.1);
    scene.d()->qpos[2] += 0.2;
    const Scene stock = scene.Copy();
    int event_steps = 0;
    int judged = 0;
    for (int i = 0; i < 200; ++i) {
      mj_copyData(stock.d(), stock.m(), scene.d());
      if (Step(scene).empty()) {
        stock.Step();
        ASSERT_TRUE(std::equal(scene.d()->qpos, scene.d()->qpos + scene.m()->nq,
                               stock.d()->qpos));
        ASSERT_TRUE(std::equal(scene.d()->qvel, scene.d()->qvel + scene.m()->nv,
                               stock.d()->qvel));
      } else if (event_steps++ >= 20 * judged + 5 && judged < 2 &&
                 !Differentiate(stock, true)
                      .report.Has(Note::Kind::kStockTiming)) {
        // A slow contact, which that note reports, makes the step jump.
        EXPECT_TRUE(MatchesDifferences(stock, true))
            << "integrator " << integrator << " step " << i;
        ++judged;
      }
    }
    EXPECT_EQ(judged, 2);
    EXPECT_GT(event_steps, 10);
  }
}

// The steps of a ball's landing and settling whose derivative notes that an
// event kept MuJoCo's timing.
int StepsWithStockTiming(double speed, const std::string& cone) {
  const Scene scene = MakeScene(
      absl::StrCat(
          kFloor,
          R"(<body pos="0 0 0.10005"><freejoint/><geom size="0.1"/></body>)"),
      {.option = absl::StrFormat(
           R"(timestep="0.0005" gravity="0 0 -1" cone="%s")", cone)});
  SetVelocity(scene, {0, 0, -speed});
  int steps = 0;
  for (int i = 0; i < 600; ++i) {
    steps += Differentiate(scene, true).report.Has(Note::Kind::kStockTiming);
    Step(scene);
  }
  EXPECT_EQ(scene.d()->ncon, 1);
  return steps;
}

TEST(SoftTiming, OnlyALandingBelowMinSpeedIsNoted) {
  for (const char* cone : {"pyramidal", "elliptic"}) {
    EXPECT_EQ(StepsWithStockTiming(0.03, cone), 1) << cone;
    EXPECT_EQ(StepsWithStockTiming(0.1, cone), 0) << cone;
  }
}

TEST(SoftTiming, WithoutEventsBothTransitionsAreEqual) {
  const Scene scene = Throw(0.002, 0);
  scene.Step(1500);
  ASSERT_EQ(scene.d()->ncon, 1);
  EXPECT_EQ(Differentiate(scene, true).A, Differentiate(scene, false).A);
}

}  // namespace
}  // namespace mjgrad::testing
