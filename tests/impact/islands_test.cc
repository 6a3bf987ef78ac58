// Bodies that do not touch resolve their events apart, until they meet.

#include <mujoco/mujoco.h>

#include <algorithm>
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

constexpr const char* kTiltedBox = R"(<body pos="0 0 .0548" euler="1 2 0">
    <freejoint/><geom type="box" size=".1 .05 .05"/></body>)";
constexpr const char* kDrivenArm = R"(<body pos="2 0 1">
    <joint name="arm" axis="0 1 0" range="-10 .1" damping="2"/>
    <geom size=".05" pos=".3 0 0"/></body>)";

TEST(SeparateIslands, MoveAsTheyWouldAloneWithTheRightDerivative) {
  for (const char* integrator : {"Euler", "implicitfast", "implicit", "RK4"}) {
    for (const char* restitution : {"", "0.6"}) {
      SCOPED_TRACE(absl::StrCat(integrator, " ", restitution));
      const std::string option =
          absl::StrFormat(R"(integrator="%s")", integrator);
      const Scene all =
          MakeScene(absl::StrCat(kFloor, kTiltedBox, kDrivenArm,
                                 Ball("4 0 .1003"), Ball("6 0 1")),
                    {restitution, option, R"(<actuator>
             <position joint="arm" kp="5" kv="1" timeconst=".01"/></actuator>)"});
      const Scene alone =
          MakeScene(absl::StrCat(kFloor, kTiltedBox), {restitution, option});
      SetVelocity(all, {0.3, 0, -2, 1, 0, 0, 2, 0, 0, -1});
      SetVelocity(alone, {0.3, 0, -2, 1, 0, 0});
      all.d()->ctrl[0] = 0.5;
      const Scene stock = all.Copy();
      EXPECT_TRUE(MatchesDifferences(all, true, 1e-7));

      Converge(all.m());
      Converge(alone.m());
      const std::vector<Event> events = Step(all);
      EXPECT_EQ(events.size(), Step(alone).size() + 2);
      EXPECT_TRUE(std::ranges::is_sorted(events, {}, &Event::time));
      EXPECT_LT(RelativeError(std::span(all.d()->qvel, 6),
                              std::span(alone.d()->qvel, 6)),
                1e-10);
      // The ball in free flight takes the whole step at once.
      EXPECT_NEAR(
          all.d()->qpos[17],
          1 - 9.81 * 4e-6 / (all.m()->opt.integrator == mjINT_RK4 ? 2 : 1),
          1e-15);
    }
  }
}

TEST(SeparateIslands, JoinWhenAnEventSendsOneIntoAnother) {
  const Scene scene = MakeScene(
      kIcyFloor + Ball("0 0 .1005") + Ball("0 0 .301") + Ball("1 0 .101"),
      {"1", R"(gravity="0 0 0")"});
  scene.d()->qvel[2] = scene.d()->qvel[14] = -1;
  EXPECT_TRUE(MatchesDifferences(scene, true));
  const std::vector<Event> events = Step(scene);
  ASSERT_EQ(events.size(), 3);
  EXPECT_NEAR(events[2].time, 0.0015, 1e-14);
  EXPECT_NEAR(scene.d()->qvel[2], 0, 1e-12);
  EXPECT_NEAR(scene.d()->qvel[8], 1, 1e-12);
  EXPECT_NEAR(scene.d()->qpos[9], 0.3015, 1e-14);
}

TEST(SeparateIslands, AnyNumberLandWithinTheBoundOnWork) {
  constexpr int kBalls = 100;
  std::string balls = kIcyFloor;
  for (int k = 0; k < kBalls; ++k)
    balls += Ball(absl::StrFormat("%d 0 %g", k, 0.1001 + 1e-5 * k));
  const Scene scene = MakeScene(balls, {"0.5", R"(gravity="0 0 0")"});
  for (int k = 0; k < kBalls; ++k) scene.d()->qvel[6 * k + 2] = -1;
  EXPECT_EQ(Step(scene).size(), kBalls);
  for (int k = 0; k < kBalls; ++k)
    EXPECT_NEAR(scene.d()->qvel[6 * k + 2], 0.5, 1e-12);
}

TEST(SeparateIslands, ABlowThroughARowLeavesTheOthersTheirOwnClocks) {
  constexpr int kRow = 4;
  constexpr int kOthers = 40;
  std::string balls = kIcyFloor;
  for (int k = 0; k < kRow; ++k)
    balls += Ball(absl::StrFormat("%.17g 0 1", 0.2001 * k));
  for (int k = 0; k < kOthers; ++k)
    balls += Ball(absl::StrFormat("%d 0 %.17g", k, 0.1001 + 1e-6 * k));
  const Scene scene = MakeScene(balls, {"1", R"(gravity="0 0 0")"});
  scene.d()->qvel[0] = 0.4;
  for (int k = 0; k < kOthers; ++k) scene.d()->qvel[6 * (kRow + k) + 2] = -0.4;
  EXPECT_EQ(Step(scene).size(), kRow - 1 + kOthers);
  EXPECT_NEAR(scene.d()->qvel[6 * (kRow - 1)], 0.4, 1e-9);
}

TEST(SeparateIslands, AHardBlowPassesThroughALongRowInOneStep) {
  constexpr int kBalls = 24;
  std::string balls;
  for (int k = 0; k < kBalls; ++k)
    balls += Ball(absl::StrFormat("%.17g 0 0", 0.2001 * k));
  const Scene scene = MakeScene(balls, {"1", R"(gravity="0 0 0")"});
  scene.d()->qvel[0] = 2;
  EXPECT_EQ(Step(scene).size(), kBalls - 1);
  EXPECT_NEAR(scene.d()->qvel[6 * (kBalls - 1)], 2, 1e-9);
}

}  // namespace
}  // namespace mjgrad::testing
