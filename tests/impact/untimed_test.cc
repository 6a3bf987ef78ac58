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

// Two balls land at different times, so the middle part moves at both ends.
TEST(Untimed, AForceThatReadsTheTimeHasTheRightSlope) {
  const absl::Cleanup reset = [] {
    mjcb_passive = nullptr;
    mjcb_act_bias = nullptr;
  };
  for (const bool passive : {true, false}) {
    for (const std::string integrator : {"Euler", "implicitfast", "RK4"}) {
      SCOPED_TRACE(absl::StrCat(integrator, passive ? " passive" : " bias"));
      mjcb_passive = nullptr;
      const Scene scene = MakeScene(
          kIcyFloor + Ball("0 0 .1006") +
              R"(<body pos="1 0 .1014"><freejoint name="far"/>
                 <geom size=".1" mass="1" condim="1"/></body>)",
          {"0.8", absl::StrCat("integrator='", integrator, "'"),
           passive ? "" : R"(<actuator><general joint="far" gear="1 0 1 0 0 0"
                               biastype="user"/></actuator>)"});
      SetVelocity(scene, {0, 0, -1, 0, 0, 0, 0, 0, -1});
      if (passive) {
        mjcb_passive = [](const mjModel*, mjData* d) {
          d->qfrc_passive[0] += 100 * std::sin(900 * d->time);
          d->qfrc_passive[8] += 50 * std::cos(700 * d->time) * d->qvel[8];
        };
      }
      mjcb_act_bias = [](const mjModel*, const mjData* d, int) {
        return 100 * std::sin(900 * d->time);
      };
      const Jacobians slopes = Differentiate(scene, true);
      ASSERT_EQ(slopes.report.events().size(), 2);
      EXPECT_FALSE(slopes.report.Has(Note::Kind::kStockTiming));
      EXPECT_FALSE(absl::StrContains(slopes.report.ToString(), "whole step"));
      for (const int ball : {0, 1}) {
        constexpr double kLift = 1e-7;
        const auto stepped = [&](double lift) {
          Scene lifted = scene.Copy();
          lifted.d()->qpos[7 * ball + 2] += lift;
          Step(lifted);
          return lifted;
        };
        const Scene above = stepped(kLift);
        const Scene below = stepped(-kLift);
        for (int dof = 0; dof < 12; ++dof) {
          EXPECT_NEAR(
              slopes.a(12 + dof, 6 * ball + 2),
              (above.d()->qvel[dof] - below.d()->qvel[dof]) / (2 * kLift),
              1e-5);
        }
      }
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
