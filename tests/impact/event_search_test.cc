// The search alone: the schedules that it gives for known motions.

#include "plugin/impact/event_search.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "plugin/converged_step/islands.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/schedule.h"
#include "tests/impact/scenes.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::ElementsAre;

// The first schedule of a step. The search must leave the simulator as it was.
Schedule FirstSchedule(const Scene& scene, TieOrder order = TieOrder::kFirst) {
  const mjModel* m = scene.m();
  ReportWriter reporter;
  Simulator simulator;
  EventSearch search;
  Schedule schedule;
  State end;
  State again;
  const std::vector<double> durations(NumClocks(m), m->opt.timestep);
  EXPECT_TRUE(simulator.Bind(m, scene.d(), reporter).ok());
  EXPECT_TRUE(simulator.Forward(/*sensors=*/false).ok());
  EXPECT_TRUE(simulator.Advance(durations, end).ok());
  EXPECT_TRUE(
      search.Bind(m, scene.d(), *ImpactSettings::Of(m), order, reporter).ok());
  search.Begin(simulator.d());
  EXPECT_TRUE(search.Screen(simulator.d(), {}, durations, end).ok());
  EXPECT_TRUE(search.Find(simulator, schedule).ok());
  EXPECT_FALSE(simulator.holds_boundaries());
  EXPECT_TRUE(simulator.Advance(durations, again).ok());
  EXPECT_EQ(again.qpos, end.qpos);
  EXPECT_EQ(again.qvel, end.qvel);
  return schedule;
}

TEST(EventSearch, EachIslandGetsItsOwnRootToRounding) {
  const Scene scene = MakeScene(
      kIcyFloor + Ball("0 0 0.1005") + Ball("1 0 1") + Ball("2 0 0.1015"), {});
  scene.d()->qvel[2] = scene.d()->qvel[14] = -1;
  // A semi-implicit step of length t falls by t (1 + g t).
  const auto root = [](double gap) {
    return 2 * gap / (1 + std::sqrt(1 + 4 * 9.81 * gap));
  };
  const Schedule schedule = FirstSchedule(scene);
  EXPECT_THAT(schedule.event_of, ElementsAre(0, -1, 1, -1));
  EXPECT_NEAR(schedule.durations[0], root(0.0005), 1e-15);
  EXPECT_EQ(schedule.durations[1], 0.002);
  EXPECT_NEAR(schedule.durations[2], root(0.0015), 1e-15);
  ASSERT_EQ(schedule.held.size(), 2);
  for (const Boundary& held : schedule.held) EXPECT_TRUE(held.closed);
}

TEST(EventSearch, TheFirstCrossingWinsUnlessItIsSlow) {
  for (const double speed : {0.04, 0.06}) {
    const Scene scene = MakeScene(
        R"(<body><joint type="slide" range="-1 .00002"/>
           <joint type="slide" axis="1 0 0" range="-.001 1"/><geom size=".1"/></body>)",
        {.option = R"(gravity="0 0 0")"});
    SetVelocity(scene, {speed, -1});
    const Schedule schedule = FirstSchedule(scene);
    ASSERT_EQ(schedule.members.size(), 1);
    const bool slow = speed < 0.05;
    EXPECT_EQ(schedule.members[0].id, slow ? 1 : 0);
    EXPECT_NEAR(schedule.events[0].time, slow ? 0.001 : 2e-5 / speed, 1e-15);
  }
}

TEST(EventSearch, CoupledImpactsAreOneEventAtTheirMeanGap) {
  const std::string dumbbell = R"(<body pos="0 0 .101"><freejoint/>
      <geom size=".1" pos=".2 0 0"/><geom size=".1" pos="-.2 0 1e-5"/></body>)";
  for (const bool rigid : {false, true}) {
    const Scene scene = MakeScene(absl::StrCat(kFloor, dumbbell),
                                  {rigid ? "0.5" : "", R"(gravity="0 0 0")"});
    SetVelocity(scene, {0, 0, -1});
    const Schedule schedule = FirstSchedule(scene);
    ASSERT_EQ(schedule.events.size(), 1);
    EXPECT_EQ(schedule.events[0].impact, rigid);
    EXPECT_EQ(schedule.members.size(), rigid ? 2 : 1);
    EXPECT_NEAR(schedule.events[0].time, rigid ? 0.001005 : 0.001, 1e-14);
    EXPECT_EQ(schedule.held.size(), 2);
  }
}

TEST(EventSearch, ATieGoesByTheOrderAskedFor) {
  const Scene scene = MakeScene(
      R"(<body><joint type="slide" range="-1 .001"/>
         <joint type="slide" axis="1 0 0" range="-1 .001"/><geom size=".1"/></body>)",
      {.option = R"(gravity="0 0 0")"});
  SetVelocity(scene, {1, 1});
  for (const TieOrder order : {TieOrder::kFirst, TieOrder::kLast}) {
    const Schedule schedule = FirstSchedule(scene, order);
    ASSERT_EQ(schedule.members.size(), 1);
    EXPECT_TRUE(schedule.events[0].tied);
    EXPECT_EQ(schedule.members[0].id, order == TieOrder::kFirst ? 0 : 1);
  }
}

}  // namespace
}  // namespace mjgrad::testing
