#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/plugins.h"
#include "tests/impact/scenes.h"
#include "tests/mujoco_plugins/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kWorld = R"(<geom name="floor" type="plane" size="1 1 1"/>
  <body name="ball" pos="0 0 0.3"><joint name="z" type="slide"/><joint type="slide" axis="1 0 0"/>
  <geom size="0.1" mass="2" condim="1"/></body>)";
constexpr const char* kExtras = R"(
  <actuator><general joint="z" dyntype="filter" dynprm="0.05"/></actuator>
  <sensor><plugin instance="impacts"/><plugin instance="impacts" objtype="body" objname="ball"/></sensor>
  <keyframe><key qpos="0.1 0" qvel="-1 0.2" act="1" ctrl="2" time="3"/></keyframe>)";

Scene Bouncer(const std::string& option = "") {
  return MakeScene(kWorld, {"0.9", option, kExtras});
}

std::vector<double> StateOf(const Scene& scene) {
  std::vector<double> state(mj_stateSize(scene.m(), mjSTATE_FULLPHYSICS));
  mj_getState(scene.m(), scene.d(), state.data(), mjSTATE_FULLPHYSICS);
  return state;
}

std::string CompileError(const std::string& xml) {
  return LoadError([&] { Scene::FromXml(xml); });
}

TEST(ImpactPlugin, MakesEveryWayOfSteppingTheTimeOfImpactStep) {
  for (const char* integrator : {"Euler", "implicit", "implicitfast", "RK4"}) {
    const Scene whole =
        Bouncer(absl::StrCat("integrator=\"", integrator, "\""));
    mj_resetDataKeyframe(whole.m(), whole.d(), 0);
    const Scene explicit_call = whole.Copy();
    const Scene halves = whole.Copy();
    std::size_t events = 0;
    for (int i = 0; i < 400; ++i) {
      whole.Step();
      events += Step(explicit_call).size();
      mj_step1(halves.m(), halves.d());
      mj_step2(halves.m(), halves.d());
    }
    EXPECT_GT(events, 0);
    EXPECT_EQ(StateOf(whole), StateOf(explicit_call)) << integrator;
    // mj_step2 uses Euler in place of RK4.
    EXPECT_LE(RelativeError(StateOf(halves), StateOf(whole)),
              whole.m()->opt.integrator == mjINT_RK4 ? 0.02 : 0);
  }
}

TEST(ImpactPlugin, SurvivesResetsCopiesAndThreads) {
  const Scene scene = Bouncer();
  scene.Step(300);
  const std::vector<double> expected = StateOf(scene);
  mj_resetData(scene.m(), scene.d());
  scene.Step(100);
  mj_step1(scene.m(), scene.d());
  std::array<Scene, 2> copies = {scene.Copy(), scene.Copy()};
  {
    std::vector<std::jthread> threads;
    threads.reserve(copies.size());
    for (const Scene& copy : copies) {
      threads.emplace_back([&] {
        mj_step2(scene.m(), copy.d());
        for (int i = 101; i < 300; ++i) mj_step(scene.m(), copy.d());
      });
    }
  }
  for (const Scene& copy : copies) EXPECT_EQ(StateOf(copy), expected);
  EXPECT_EQ(scene.m()->npluginstate, 0);
}

TEST(ImpactPlugin, NeverCallsTheControllerAgain) {
  static int calls = 0;
  const Scene scene = Bouncer();
  mjcb_control = [](const mjModel*, mjData* d) {
    ++calls;
    d->ctrl[0] = 3;
  };
  scene.Step(200);
  mjcb_control = nullptr;
  EXPECT_EQ(calls, 200);
  const Scene open_loop = Bouncer();
  open_loop.d()->ctrl[0] = 3;
  open_loop.Step(200);
  EXPECT_EQ(StateOf(scene), StateOf(open_loop));
  EXPECT_GT(scene.d()->sensordata[0], 0);
}

TEST(ImpactPlugin, BothTransitionsAndStockDifferencesAgreeAtAnImpact) {
  const Scene scene = Bouncer();
  mj_resetDataKeyframe(scene.m(), scene.d(), 0);
  ASSERT_FALSE(StopBeforeEvents(scene).empty());
  const Jacobians ours = Differentiate(scene, false);
  EXPECT_EQ(ours.A, Differentiate(scene, true).A);
  EXPECT_TRUE(ours.report.analytic());
  Jacobians stock(scene.m());
  mjd_transitionFD(scene.m(), scene.d(), 1e-6, true, stock.A.data(),
                   stock.B.data(), nullptr, nullptr);
  EXPECT_LT(RelativeError(ours.A, stock.A), 1e-6);
  EXPECT_LT(RelativeError(ours.B, stock.B), 1e-6);
}

TEST(ImpactPlugin, WorksWithPassiveForcesDisabled) {
  const Scene scene = Bouncer();
  scene.m()->opt.disableflags |= mjDSBL_SPRING | mjDSBL_DAMPER;
  scene.Step(110);
  EXPECT_GT(scene.d()->qvel[0], 1.5);
}

TEST(ImpactPlugin, SensesAndDrawsTheLastImpact) {
  const Scene scene = Bouncer(R"(gravity="0 0 0")");
  SetVelocity(scene, {-3, 0});
  scene.Step();
  EXPECT_EQ(scene.d()->sensordata[0], -1);
  scene.Step(50);
  const std::vector<double> expected = {0.2 / 3, 0, 0, 0, 0,
                                        0,       1, 0, 0, 2 * 1.9 * 3};
  EXPECT_LT(RelativeError(std::span(scene.d()->sensordata, 10), expected),
            1e-12);
  EXPECT_LT(RelativeError(std::span(scene.d()->sensordata + 10, 10), expected),
            1e-12);

  mjvScene picture;
  mjvOption option;
  mjvCamera camera;
  mjv_defaultScene(&picture);
  mjv_defaultOption(&option);
  mjv_defaultCamera(&camera);
  mjv_makeScene(scene.m(), &picture, 100);
  const auto arrows = [&] {
    mjv_updateScene(scene.m(), scene.d(), &option, nullptr, &camera, mjCAT_ALL,
                    &picture);
    return std::ranges::count(std::span(picture.geoms, picture.ngeom),
                              mjGEOM_ARROW, &mjvGeom::type);
  };
  EXPECT_EQ(arrows(), 1);
  mj_resetData(scene.m(), scene.d());
  mj_forward(scene.m(), scene.d());
  EXPECT_EQ(arrows(), 0);
  mjv_freeScene(&picture);
}

TEST(ImpactPlugin, LeavesSleepingBodiesAlone) {
  const Scene scene = MakeScene(
      absl::StrCat(
          kFloor,
          R"(<body pos="1 0 0.1"><freejoint/><geom type="box" size=".1 .1 .1"/></body>)",
          Ball("0 0 9")),
      {"0.9"});
  scene.m()->opt.enableflags |= mjENBL_SLEEP;
  mj_resetData(scene.m(), scene.d());
  scene.Step(600);
  ASSERT_GE(scene.d()->tree_asleep[0], 0);
  scene.Step(80);
  EXPECT_GT(scene.d()->qvel[8], 10);
  EXPECT_GE(scene.d()->tree_asleep[0], 0);
}

TEST(ImpactPlugin, BadSetUpsAreCompileErrorsThatNameTheCause) {
  const auto error = [](const char* key, const char* value,
                        const char* extra = "") {
    return CompileError(absl::StrFormat(
        R"(<mujoco><extension><plugin plugin="mjgrad.impact"><instance name="i"><config key="%s" value="%s"/>
           </instance></plugin></extension><worldbody><plugin instance="i"/>%s</worldbody>%s</mujoco>)",
        key, value, kWorld, extra));
  };
  EXPECT_EQ(error("restitution", " 0.5 "), "");
  for (const char* value : {"1.5", "-0.1", "0,5", "nan", "0.5 0.5", "high"}) {
    EXPECT_THAT(error("restitution", value),
                HasSubstr(absl::StrCat("restitution=\"", value)));
  }
  EXPECT_THAT(error("min_speed", "-1"), HasSubstr("min_speed"));
  EXPECT_THAT(error("substeps", "2.5"), HasSubstr("substeps"));
  EXPECT_THAT(error("bounce", "1"), HasSubstr("bounce"));
  EXPECT_THAT(
      error("substeps", "1", R"(<custom><tuple name="mjgrad.restitution">
                    <element objtype="geom" objname="floor" prm="2"/></tuple></custom>)"),
      HasSubstr("geom 'floor'"));
}

TEST(AttachImpactPlugin, AddsItOnceAndSavesIt) {
  const Spec spec = Parse(
      absl::StrCat("<mujoco><worldbody>", kWorld, "</worldbody></mujoco>"));
  EXPECT_FALSE(AttachImpactPlugin(nullptr).ok());
  EXPECT_THAT(AttachImpactPlugin(spec.get(), {.restitution = 2}).message(),
              HasSubstr("restitution"));
  EXPECT_FALSE(HasImpactPlugin(spec.get()));
  ASSERT_TRUE(AttachImpactPlugin(spec.get(), {.restitution = 0.9}).ok());
  EXPECT_TRUE(HasImpactPlugin(spec.get()));
  EXPECT_FALSE(AttachImpactPlugin(spec.get()).ok());

  const Scene attached(mj_compile(spec.get(), nullptr));
  std::string xml(4000, '\0');
  ASSERT_EQ(mj_saveXMLString(spec.get(), xml.data(), xml.size(), nullptr, 0),
            0);
  const Scene saved = Scene::FromXml(xml);
  for (const Scene* scene : {&attached, &saved}) {
    scene->Step(110);
    EXPECT_GT(scene->d()->qvel[0], 1.5);
  }
}

TEST(AttachImpactPlugin, KeepsThePluginThatTheWorldHosts) {
  const Spec spec = Parse(
      R"(<mujoco><extension><plugin plugin="mjgrad.jacobian_rate"><instance name="other"/></plugin></extension>
    <worldbody><plugin instance="other"/></worldbody></mujoco>)");
  ASSERT_TRUE(AttachImpactPlugin(spec.get()).ok());
  EXPECT_STREQ(mjs_getString(mjs_findBody(spec.get(), "world")->plugin.name),
               "other");
  EXPECT_TRUE(HasImpactPlugin(spec.get()));
}

TEST(ImpactPlugin, SubstepsAreShorterStepsWithTheSameSoftness) {
  const Spec spec = Parse(
      absl::StrCat("<mujoco><worldbody>", kWorld, "</worldbody></mujoco>"));
  const Scene fine(mj_compile(spec.get(), nullptr));
  fine.m()->opt.timestep /= 4;
  ASSERT_TRUE(AttachImpactPlugin(spec.get(), {.substeps = 4}).ok());
  const Scene coarse(mj_compile(spec.get(), nullptr));
  ASSERT_FALSE(StopBeforeEvents(coarse).empty());
  EXPECT_TRUE(MatchesDifferences(coarse, true));
  coarse.Step(20);
  while (fine.d()->time < coarse.d()->time - 1e-9) Step(fine);
  EXPECT_LT(RelativeError(StateOf(coarse), StateOf(fine)), 1e-7);
}

}  // namespace
}  // namespace mjgrad::testing
