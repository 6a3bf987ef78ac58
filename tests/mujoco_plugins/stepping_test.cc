// The impact plugin under every way that MuJoCo offers to step and to set
// state.

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/mujoco_plugins/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// It falls at 1 m/s, and lands in the middle of its third step.
Scene FallingBall(const std::string& sections = "") {
  Scene scene = WithPlugin("restitution", 0.8, R"(
    <option gravity="0 0 0"/><worldbody><geom type="plane" size="1 1 1" condim="1"/>
    <body pos="0 0 0.105"><joint type="slide"/><geom size="0.1" condim="1"/></body>
    </worldbody>)" + sections);
  scene.d()->qvel[0] = -1;
  return scene;
}

constexpr const char* kImpactSensor =
    R"(<sensor><plugin instance="impacts"/></sensor>)";

double SensedTime(const Scene& scene) {
  mj_forward(scene.m(), scene.d());
  return scene.d()->sensordata[0];
}

TEST(LastImpactSensor, ForgetsWhenTheStateIsSet) {
  for (const double time : {0.0, 7.0}) {
    const Scene scene = FallingBall(kImpactSensor);
    std::vector<double> start(mj_stateSize(scene.m(), mjSTATE_FULLPHYSICS));
    ASSERT_EQ(start.size(), 3);  // As saved by any release: no plugin state.
    mj_getState(scene.m(), scene.d(), start.data(), mjSTATE_FULLPHYSICS);
    scene.Step(10);
    ASSERT_NEAR(SensedTime(scene), 0.005, 1e-12);
    start[0] = time;
    mj_setState(scene.m(), scene.d(), start.data(), mjSTATE_FULLPHYSICS);
    EXPECT_EQ(SensedTime(scene), -1);
    scene.Step(10);
    EXPECT_NEAR(SensedTime(scene), time + 0.005, 1e-12);
  }
}

TEST(LastImpactSensor, IsUntouchedByStockDifferences) {
  const Scene scene = FallingBall(kImpactSensor);
  scene.Step(3);
  // A second impact is one step away.
  scene.d()->qpos[0] = -0.004;
  scene.d()->qvel[0] = -1;
  Jacobians stock(scene.m());
  mjd_transitionFD(scene.m(), scene.d(), 1e-6, true, stock.A.data(), nullptr,
                   stock.C.data(), nullptr);
  ASSERT_NEAR(stock.a(1, 1), -0.8, 1e-6);
  EXPECT_EQ(mju_norm(stock.C.data(), stock.C.size()), 0);
  EXPECT_NEAR(SensedTime(scene), 0.005, 1e-12);
  scene.Step();
  EXPECT_NEAR(SensedTime(scene), 0.007, 1e-12);
}

TEST(ImpactPlugin, AdvancesActivationsOnceWhenATreeFallsAsleep) {
  const Scene scene = WithPlugin("substeps", 2, R"(
    <option gravity="0 0 0"><flag sleep="enable"/></option><worldbody>
    <body><joint name="driven" type="slide"/><geom size="0.1"/></body>
    <body pos="1 0 0"><joint type="slide"/><geom size="0.1"/></body></worldbody>
    <actuator><general joint="driven" dyntype="integrator"/></actuator>)");
  scene.d()->ctrl[0] = 1;
  scene.Step(30);
  ASSERT_GE(scene.d()->tree_asleep[1], 0);
  EXPECT_NEAR(scene.d()->act[0], scene.d()->time, 1e-12);
}

TEST(ImpactPlugin, KeepsAVelocityThatIsSetBetweenTheHalvesOfAStep) {
  for (const char* integrator : {"Euler", "implicit", "implicitfast"}) {
    const Scene halves = WithPlugin(
        "substeps", 2,
        absl::StrCat("<option integrator='", integrator, R"('/><worldbody>
      <body><joint type="slide" damping="30"/><geom size="0.1"/></body></worldbody>)"));
    const Scene whole = halves.Copy();
    mj_step1(halves.m(), halves.d());
    halves.d()->qvel[0] = whole.d()->qvel[0] = 2;
    mj_step2(halves.m(), halves.d());
    whole.Step();
    EXPECT_NEAR(halves.d()->qvel[0], whole.d()->qvel[0], 1e-12) << integrator;
    EXPECT_NEAR(halves.d()->qpos[0], whole.d()->qpos[0], 1e-12) << integrator;
  }
}

// MuJoCo then calls the plugin only along with the sensors.
TEST(ImpactPlugin, WorksWithNeitherActuatorsNorPassiveForces) {
  const Scene pendulum = WithPlugin("substeps", 2, R"(
    <option integrator="RK4" timestep="0.02"/><worldbody>
    <body><joint axis="0 1 0"/><geom pos="0.3 0 0" size="0.1"/></body></worldbody>)");
  const Scene bare = pendulum.Copy();
  bare.m()->opt.disableflags |= mjDSBL_SPRING | mjDSBL_DAMPER;
  pendulum.Step(20);
  bare.Step(20);
  EXPECT_EQ(bare.d()->qpos[0], pendulum.d()->qpos[0]);

  const Scene ball = FallingBall();
  ball.m()->opt.disableflags |= mjDSBL_SPRING | mjDSBL_DAMPER;
  ball.Step(2);
  std::array<double, 4> a;
  mjd_transitionFD(ball.m(), ball.d(), 1e-6, true, a.data(), nullptr, nullptr,
                   nullptr);
  EXPECT_LT(RelativeError(a, std::array{-0.8, -0.8 * 0.002, 0.0, -0.8}), 1e-6);
}

TEST(ImpactPlugin, StepsAlikeWithAThreadPool) {
  const Scene alone = WithPlugin("restitution", 0.8, R"(<worldbody>
    <geom type="plane" size="9 9 1"/><replicate count="20" offset="0.3 0 0.0002">
    <body pos="0 0 0.101"><freejoint/><geom size="0.1"/></body></replicate></worldbody>)");
  const Scene pooled = alone.Copy();
  mju_threadpool(pooled.d(), 1);
  alone.Step(20);
  pooled.Step(20);
  ASSERT_GT(std::abs(alone.d()->qvel[2]), 0);
  EXPECT_EQ(mju_dist3(alone.d()->qpos, pooled.d()->qpos), 0);
  EXPECT_EQ(mju_sum(alone.d()->qvel, alone.m()->nv),
            mju_sum(pooled.d()->qvel, alone.m()->nv));
}

}  // namespace
}  // namespace mjgrad::testing
