// What has no analytic form: the result, and how many evaluations it takes.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kCloth =
    R"(<flexcomp name="cloth" type="grid" dim="2" count="3 3 1" spacing="0.04 0.04 0.04" pos="1 0 0.02" mass="0.1"
         radius="0.002"><edge equality="true"/><pin id="0 2"/></flexcomp>)";
constexpr const char* kSolid =
    R"(<flexcomp name="solid" type="grid" dim="3" count="2 2 2" spacing="0.04 0.04 0.04" pos="1 0 0.023" euler="3 2 0"
         mass="0.1" radius="0.002"><elasticity young="5e3" damping="0.001"/><contact selfcollide="none"/></flexcomp>)";

// A ball that slides over the floor with a flap, beside `more`.
Scene Slider(const std::string& options, const std::string& more = "") {
  Scene scene = Scene::FromXml(absl::StrCat(
      "<mujoco>", options, R"(<worldbody><geom type="plane" size="2 2 1"/>
      <body pos="0 0 0.099"><freejoint/><geom size="0.1"/><site name="imu"/>
        <body pos="0 0 0.2"><joint name="flap" axis="0 1 0.2" damping="0.1" stiffness="1"/>
          <geom size="0.03" pos="0.1 0 0"/><site name="tip" pos="0.1 0 0"/></body></body>)",
      more, R"(</worldbody>
      <tendon><spatial><site site="imu"/><site site="tip"/></spatial></tendon>
      <actuator><motor joint="flap" ctrlrange="-1 1"/><position joint="flap" timeconst="0.1" ctrlrange="-1 1"/>
        <general joint="flap" gaintype="user" gear="0.5"/></actuator>
      <sensor><e_kinetic/><e_potential/><accelerometer site="imu"/><framepos objtype="site" objname="tip"/></sensor></mujoco>)"));
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-0.1, 0.1);
  for (double& rate : std::span(scene.d()->qvel, scene.m()->nv))
    rate = uniform(random);
  scene.d()->qvel[0] = 2;
  std::fill_n(scene.d()->ctrl, 3, 0.1);
  scene.Step(40);
  scene.d()->qpos[2] = 0.0997;
  scene.d()->qvel[2] = 0;
  return scene;
}

TEST(StepDifferences, MatchConvergedStepsOfMujoco) {
  const std::vector<std::array<std::string, 2>> cases = {
      {R"(<option solver="CG" integrator="implicitfast"/>)", kCloth},
      {R"(<option solver="PGS" iterations="3"/>)", kCloth},
      {R"(<option noslip_iterations="2"/>)", kCloth},
      {R"(<option integrator="RK4"><flag diagexact="enable"/></option>)", ""},
      {R"(<option cone="elliptic"><flag diagexact="enable"/></option>)", ""}};
  for (const auto& [options, more] : cases) {
    SCOPED_TRACE(options);
    const Scene scene = Slider(options, more);
    const Jacobians ours = Differentiate(scene);
    EXPECT_THAT(ours.report.ToString(), HasSubstr("whole step"));
    EXPECT_LT(ErrorIfSmooth(scene, ours).value_or(1), 1e-6);
  }
}

// CG with an implicit integrator adds the flex's stiffness to its metric.
TEST(StepDifferences, FollowTheFlexMetric) {
  const Scene scene =
      Slider(R"(<option solver="CG" integrator="implicitfast"/>)", kSolid);
  ASSERT_NE(scene.d()->efm_active, 0);
  const auto step = [](const mjModel* m, mjData* d) {
    mjModel model = *m;
    model.opt.solver = mjSOL_CG;
    model.opt.iterations = 1000;
    mj_step(&model, d);
  };
  // This state has a kink about 1e-6 away, so both take smaller steps.
  Jacobians ours(scene.m());
  Workspace workspace;
  ASSERT_TRUE(
      Transition(scene.m(), scene.d(), {.eps = 1e-7}, ours.spans(), workspace)
          .ok());
  EXPECT_LT(RelativeError(ours, CentralDifferences(scene, step, 2e-7)), 1e-6);
}

TEST(StepDifferences, SolveInFullWhereANudgeSwitchesARow) {
  const Scene scene = Scene::FromXml(
      R"(<mujoco><option><flag diagexact="enable"/></option><worldbody><body>
      <joint name="j" type="slide" axis="1 0 0" frictionloss="1"/><geom size="0.1" mass="1"/></body></worldbody>
      <actuator><motor joint="j"/></actuator></mujoco>)");
  // The force at which the joint starts to slide: 1 / impedance.
  scene.d()->ctrl[0] = 1 / 0.9;
  const double h = scene.m()->opt.timestep;
  EXPECT_NEAR(Differentiate(scene).b(1, 0), (0.1 * h + h) / 2, 1e-9);
}

TEST(StepDifferences, RecommendMjgradSoftOnlyForASolid) {
  EXPECT_THAT(Differentiate(Slider("", kCloth)).report.ToString(),
              Not(HasSubstr("mjgrad.soft")));
  EXPECT_THAT(Differentiate(Slider("", kSolid)).report.ToString(),
              HasSubstr("mjgrad.soft"));
}

int collision_tests = 0;
int CountCollisionTest(const mjModel*, mjData*, int, int) {
  ++collision_tests;
  return 0;
}

// How many times `work` runs collision detection.
template <typename Work>
double CollisionPasses(const Scene& scene, const Work& work) {
  mjcb_contactfilter = CountCollisionTest;
  const absl::Cleanup reset = [] { mjcb_contactfilter = nullptr; };
  collision_tests = 0;
  mj_fwdPosition(scene.m(), scene.d());
  const int in_one_pass = collision_tests;
  EXPECT_GT(in_one_pass, 0);
  work();
  return static_cast<double>(collision_tests - in_one_pass) / in_one_pass;
}

TEST(StepDifferences, DetectCollisionsOnlyForThePositions) {
  const Scene scene = Slider(R"(<option><flag diagexact="enable"/></option>)");
  EXPECT_LE(CollisionPasses(scene, [&] { Differentiate(scene); }),
            2 * scene.m()->nv + 5);
}

void Drag(const mjModel*, mjData* d) {
  d->qfrc_passive[6] -= std::sin(d->xpos[6]) * d->qvel[6] + d->ctrl[0];
}

TEST(Products, DifferenceOneDirection) {
  for (const bool whole : {false, true}) {
    for (const bool at_limits : {false, true}) {
      SCOPED_TRACE(absl::StrCat(whole, at_limits));
      const Scene scene =
          Slider(whole ? R"(<option><flag diagexact="enable"/></option>)" : "");
      if (at_limits) scene.d()->ctrl[0] = scene.d()->ctrl[1] = 1;
      mjcb_passive = whole ? nullptr : Drag;
      const absl::Cleanup reset = mj_resetCallbacks;
      const Jacobians full = Differentiate(scene);
      std::vector<double> state(full.nx);
      for (int i = 0; i < full.nx; ++i) state[i] = 30 * std::cos(2.4 * i * i);
      const std::vector<double> ctrl = {-20, 50, 10};
      std::vector<double> expected(full.nx);
      for (int i = 0; i < full.nx; ++i) {
        expected[i] = mju_dot(&full.A[i * full.nx], state.data(), full.nx) +
                      mju_dot(&full.B[i * full.nu], ctrl.data(), full.nu);
      }
      std::vector<double> product(full.nx);
      Workspace workspace;
      const double passes = CollisionPasses(scene, [&] {
        ASSERT_TRUE(TransitionJvp(scene.m(), scene.d(), {}, {state, ctrl},
                                  {product}, workspace)
                        .ok());
      });
      EXPECT_TRUE(workspace.report().Has(Note::Kind::kFallback));
      EXPECT_LT(RelativeError(product, expected), 1e-6);
      // Each side on which a control is pinned takes two more.
      EXPECT_LE(passes, at_limits ? 9 : 4);
    }
  }
}

TEST(Products, DifferenceSensorsInOneDirection) {
  static int calls = 0;
  mjcb_sensor = [](const mjModel* m, mjData* d, int stage) {
    if (stage != mjSTAGE_ACC) return;
    ++calls;
    d->sensordata[m->sensor_adr[0]] = d->xpos[6] * d->qacc[6] + d->qvel[0];
  };
  const absl::Cleanup reset = mj_resetCallbacks;
  for (const char* sensor :
       {R"(<user dim="1" needstage="acc"/>)",
        R"(<distance body1="world" geom2="post" cutoff="9"/>)"}) {
    const Scene scene = Slider(
        absl::StrCat("<sensor>", sensor, "</sensor>"),
        R"(<body pos="1 0 1"><joint axis="1 1 0"/><geom name="post" size="0.1" pos="0.2 0 0"/></body>)");
    const Jacobians full = CentralDifferences(scene);
    std::vector<double> state(full.nx);
    for (int i = 0; i < full.nx; ++i) state[i] = std::cos(2.4 * i * i);
    std::vector<double> product(scene.m()->nsensordata);
    Workspace workspace;
    calls = 0;
    ASSERT_TRUE(TransitionJvp(scene.m(), scene.d(), {}, {state}, {{}, product},
                              workspace)
                    .ok());
    EXPECT_TRUE(workspace.report().Has(Note::Kind::kSensorFallback));
    const double expected = mju_dot(full.C.data(), state.data(), full.nx);
    EXPECT_NEAR(product[0], expected, 1e-5 * std::abs(expected));
    EXPECT_LE(calls, 3);
  }
}

TEST(DifferencedSensors, OfATrackingCameraNeedNoWholeStep) {
  const Scene scene =
      Scene::FromXml(R"(<mujoco><worldbody><body><freejoint/><geom size="0.1"/>
      <camera name="eye" mode="trackcom" pos="0 1 0"/></body></worldbody>
      <sensor><framelinvel objtype="camera" objname="eye"/></sensor></mujoco>)");
  scene.d()->qvel[3] = 2;
  const Jacobians oracle = CentralDifferences(scene);
  std::vector<double> c(oracle.C.size());
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {}, {.C = c}, workspace).ok());
  EXPECT_TRUE(workspace.report().Has(Note::Kind::kSensorFallback));
  EXPECT_FALSE(workspace.report().Has(Note::Kind::kFallback));
  EXPECT_LT(RelativeError(c, oracle.C), 1e-6);
}

TEST(ForeignForces, AreRightWhateverTheCallbackReads) {
  using Reader = double (*)(const mjData*);
  static Reader reader = nullptr;
  const std::vector<Reader> readers = {
      [](const mjData* d) { return d->qpos[7] * d->qvel[1]; },
      [](const mjData* d) { return d->ctrl[0] * d->act[0]; },
      [](const mjData* d) { return d->xpos[6] * d->cvel[16]; },
      [](const mjData* d) { return d->ten_length[0] + d->ten_velocity[0]; },
      [](const mjData* d) { return 50 * d->contact[0].dist + d->M[20]; }};
  const Scene scene = Slider("");
  for (const bool passive : {false, true}) {
    const absl::Cleanup reset = mj_resetCallbacks;
    if (passive) {
      mjcb_passive = [](const mjModel*, mjData* d) {
        d->qfrc_passive[6] += reader(d);
      };
    } else {
      mjcb_act_gain = [](const mjModel*, const mjData* d, int) {
        return reader(d);
      };
    }
    for (std::size_t i = 0; i < readers.size(); ++i) {
      SCOPED_TRACE(absl::StrCat(passive ? "passive " : "actuator ", i));
      reader = readers[i];
      const Jacobians ours = Differentiate(scene);
      EXPECT_TRUE(ours.report.Has(Note::Kind::kFallback));
      EXPECT_THAT(ours.report.ToString(), Not(HasSubstr("whole step")));
      EXPECT_LT(ErrorIfSmooth(scene, ours).value_or(1), 1e-6);
      // Only the last reads anything that needs collisions in each column.
      EXPECT_EQ(CollisionPasses(scene, [&] { Differentiate(scene); }) > 3,
                i + 1 == readers.size());
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
