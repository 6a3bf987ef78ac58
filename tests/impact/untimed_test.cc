// Switches that are no events: a rope that goes taut, a mocap body's jump, and
// a force that changes with time.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/impact/scenes.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

Scene HangingWeight(double lift) {
  Scene scene = MakeScene(
      R"(<site name="top" pos="0 0 1"/><body pos=".1 0 .8"><freejoint/>
         <geom size=".03" mass="1"/><site name="eye" pos="0 0 .03"/></body>)",
      {.extra =
           R"(<tendon><spatial name="rope" springlength="0 .4" stiffness="2000">
                   <site site="top"/><site site="eye"/></spatial></tendon>)"});
  scene.d()->qpos[2] += lift;
  return scene;
}

TEST(Untimed, ATautRopeRipplesWithANoteUnlessItIsSmoothed) {
  constexpr int kSteps = 250;
  constexpr double kCycle = 0.004;  // The rope's travel in one step, in m.
  const auto final_x = [](double lift) {
    const Scene scene = HangingWeight(lift);
    scene.Step(kSteps);
    return scene.d()->qpos[0];
  };
  for (const StepOptions& options :
       {StepOptions{.time_of_impact = true}, StepOptions{.smooth = true},
        StepOptions{.time_of_impact = true, .smooth = true}}) {
    double worst = 0;
    for (int phase = 0; phase < 6; ++phase) {
      const double lift = phase * kCycle / 6;
      const Scene scene = HangingWeight(lift);
      const RolloutProblem problem = {
          .steps = kSteps,
          .final_loss =
              [](const RolloutPoint& point, const PointGradient& by) {
                by.state[0] = 1;
                return point.qpos[0];
              },
          .options = options};
      std::vector<double> slope(12);
      RolloutResult result = {.by_start = slope};
      Workspace workspace;
      ASSERT_TRUE(
          Rollout(scene.m(), scene.d(), problem, result, workspace).ok());
      EXPECT_THAT(workspace.report().ToString(),
                  ::testing::HasSubstr("tendon 'rope' goes taut"));
      EXPECT_EQ(workspace.report().Has(Note::Kind::kStockTiming),
                !options.smooth);
      const double secant =
          (final_x(lift + 2 * kCycle) - final_x(lift - 2 * kCycle)) /
          (4 * kCycle);
      worst = std::max(worst, std::abs(slope[2] - secant));
    }
    EXPECT_EQ(worst < 0.005, options.smooth) << worst;
  }
}

TEST(Untimed, AMocapBodyIsNotedOnlyIfItCanJumpOverAGeom) {
  for (const double speed : {1.0, 8.0}) {
    for (const double side : {0.0, 1.0}) {
      const Scene scene = MakeScene(
          R"(<body name="wall" mocap="true"><geom type="box" size=".001 .05 .05"/></body>
             <body pos=".055 0 0"><freejoint/><geom name="pea" size=".005"/></body>)",
          {"0.3", R"(gravity="0 0 0")"});
      scene.d()->qpos[1] = side;
      Workspace workspace;
      std::string reports;
      for (int step = 0; step < 6; ++step) {
        scene.d()->mocap_pos[0] = speed * scene.d()->time;
        ASSERT_TRUE(StepToi(scene.m(), scene.d(), workspace).ok());
        reports += workspace.report().ToString();
      }
      EXPECT_EQ(reports.find("mocap body 'wall' jumps") != std::string::npos,
                speed == 8 && side == 0)
          << reports;
    }
  }
}

TEST(Untimed, AMocapPaddleThatTurnsOverAGeomIsNoted) {
  for (const double spin : {2.0, 40.0}) {
    const Scene scene = MakeScene(
        R"(<body name="paddle" mocap="true"><geom type="box" size=".5 .001 .05"/></body>
           <body pos=".4 .05 0"><freejoint/><geom size=".005"/></body>)",
        {"0.3", R"(gravity="0 0 0")"});
    Workspace workspace;
    bool noted = false;
    for (int step = 0; step < 40; ++step) {
      scene.d()->mocap_quat[0] = std::cos(spin * scene.d()->time / 2);
      scene.d()->mocap_quat[3] = std::sin(spin * scene.d()->time / 2);
      ASSERT_TRUE(StepToi(scene.m(), scene.d(), workspace).ok());
      noted |=
          absl::StrContains(workspace.report().ToString(), "'paddle' jumps");
    }
    EXPECT_EQ(noted, spin == 40);
  }
}

TEST(Untimed, AForceThatReadsTheTimeHasTheRightSlopeOrANote) {
  for (const std::string integrator : {"Euler", "implicitfast", "RK4"}) {
    const Scene scene =
        MakeScene(kIcyFloor + Ball("0 0 .101"),
                  {"0.8", absl::StrCat("integrator='", integrator, "'")});
    SetVelocity(scene, {0, 0, -1});
    mjcb_passive = [](const mjModel*, mjData* d) {
      d->qfrc_passive[0] += 100 * std::sin(300 * d->time);
    };
    const absl::Cleanup reset = [] { mjcb_passive = nullptr; };
    const Jacobians slopes = Differentiate(scene, true);
    ASSERT_EQ(slopes.report.events().size(), 1);
    const bool noted =
        absl::StrContains(slopes.report.ToString(), "reads the time");
    EXPECT_EQ(noted, integrator == "RK4");
    if (noted) continue;
    const auto final_speed = [&](double lift) {
      const Scene lifted = scene.Copy();
      lifted.d()->qpos[2] += lift;
      Step(lifted);
      return lifted.d()->qvel[0];
    };
    EXPECT_NEAR(slopes.a(6, 2), (final_speed(5e-4) - final_speed(0)) / 5e-4,
                1e-6);
  }
}

}  // namespace
}  // namespace mjgrad::testing
