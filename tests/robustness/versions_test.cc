// A MuJoCo that mjgrad was not written for, played by replacing its mj_step.

#include <dlfcn.h>
#include <mujoco/mujoco.h>

#include <array>
#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/laws/site_volume.h"
#include "plugin/reporting/exception_trap.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace {

constexpr int kNewIntegrator = 17;  // Euler, with half of gravity.
double new_drag = 0;                // A stage that takes this part of qvel[0].

}  // namespace

void mj_step(const mjModel* m, mjData* d) {
  static const auto kStock =
      reinterpret_cast<decltype(&mj_step)>(dlsym(RTLD_NEXT, "mj_step"));
  if (m->opt.integrator == kNewIntegrator) {
    mjModel euler = *m;
    euler.opt.integrator = mjINT_EULER;
    euler.opt.gravity[2] /= 2;
    kStock(&euler, d);
  } else {
    kStock(m, d);
  }
  if (new_drag != 0) d->qvel[0] *= 1 - new_drag;
}

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

class NewMujoco : public ::testing::Test {
 protected:
  void SetUp() override {
    audited_already_ = std::getenv("MJGRAD_AUDIT") != nullptr;
    setenv("MJGRAD_AUDIT", "1", 1);
  }

  void TearDown() override {
    if (!audited_already_) unsetenv("MJGRAD_AUDIT");
    new_drag = 0;
  }

  // The report, after a check of A against differences of mj_step.
  std::string Linearize() {
    Jacobians ours(scene_.m());
    EXPECT_EQ(Transition(scene_.m(), scene_.d(), {}, ours.spans(), workspace_)
                  .message(),
              "");
    EXPECT_LT(RelativeError(ours, CentralDifferences(scene_)), 1e-6);
    return workspace_.report().ToString();
  }

  Scene scene_ = Scene::FromXml(R"(<mujoco><worldbody><body>
    <joint name="swing" axis="0 1 0"/><geom pos="0 0 -0.3" size="0.1"/></body></worldbody>
    <actuator><motor name="drive" joint="swing"/></actuator>
    <sensor><jointvel joint="swing"/></sensor></mujoco>)");
  Workspace workspace_;
  bool audited_already_ = false;
};

TEST_F(NewMujoco, StaysAnalyticWhileItAgrees) {
  for (const char* extra : {"", kImpactPluginXml}) {
    const Scene scene = BusyScene(extra);
    for (int i = 0; i < 40; ++i, scene.Step(3))
      ASSERT_TRUE(Differentiate(scene).report.analytic());
  }
}

// Its corners touch the floor exactly, so the step jumps in every direction.
TEST_F(NewMujoco, IsNotBlamedForAJump) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.125"><freejoint/><geom type="box" size="0.2 0.15 0.125"/>
    </body></worldbody></mujoco>)");
  mj_forward(scene.m(), scene.d());
  ASSERT_EQ(scene.d()->ncon, 4);
  ASSERT_EQ(scene.d()->contact[0].dist, 0);
  std::array<double, 144> a;
  for (int call = 0; call < 64 * 200; ++call) {
    ASSERT_TRUE(
        Transition(scene.m(), scene.d(), {}, {.A = a}, workspace_).ok());
    ASSERT_TRUE(workspace_.report().analytic())
        << workspace_.report().ToString();
  }
}

TEST_F(NewMujoco, WithANewIntegratorIsDifferencedOrRefused) {
  scene_.d()->qpos[0] = 1;
  scene_.m()->opt.integrator = kNewIntegrator;
  EXPECT_THAT(Linearize(), HasSubstr("does not know integrator number 17"));
  EXPECT_TRUE(workspace_.report().Has(Note::Kind::kFallback));
  EXPECT_THAT(StepToi(scene_.m(), scene_.d(), workspace_).message(),
              HasSubstr("does not know integrator number 17"));
  std::array<double, 4> a;
  EXPECT_THAT(Transition(scene_.m(), scene_.d(), {.time_of_impact = true},
                         {.A = a}, workspace_)
                  .message(),
              HasSubstr("cannot stand in with time of impact"));
}

TEST_F(NewMujoco, WithANewFlagOrTypeIsDifferenced) {
  scene_.m()->opt.enableflags = 1 << 20;
  EXPECT_THAT(Linearize(), HasSubstr("bit 20 of the enableflags"));
  scene_.m()->opt.enableflags = 0;
  scene_.m()->actuator_biastype[0] = 40;
  EXPECT_THAT(Linearize(), HasSubstr("the biastype of actuator 'drive'"));
  scene_.m()->actuator_biastype[0] = mjBIAS_NONE;
  scene_.m()->actuator_ctrlspec[0] = 1 << 9;
  EXPECT_THAT(Linearize(), HasSubstr("the input of actuator 'drive'"));
  scene_.m()->actuator_ctrlspec[0] = 0;
  scene_.m()->sensor_datatype[0] = 9;
  EXPECT_THAT(Linearize(), HasSubstr("the datatype of sensor"));
}

TEST_F(NewMujoco, WithANewFlagIsNamedByEveryCallThatSimulates) {
  const Warnings warnings;
  for (int mjOption::* flags :
       {&mjOption::enableflags, &mjOption::disableflags}) {
    const Scene scene = BusyScene();
    scene.m()->opt.*flags = 1 << 29;
    for (const EntryPoint& entry : EntryPoints()) {
      if (!entry.simulates) continue;
      std::string said = entry.Run(scene.m(), scene.d(), workspace_).error;
      if (said.empty()) {
        said = std::string(entry.name).starts_with("mjgrad_")
                   ? mjgrad_lastReport()
                   : workspace_.report().ToString();
      }
      EXPECT_THAT(said, HasSubstr("does not know bit 29")) << entry.name;
    }
  }
}

TEST(UnknownValue, ThatReachesASwitchIsRefusedByName) {
  const Scene scene =
      Scene::FromXml("<mujoco><worldbody><site/></worldbody></mujoco>");
  scene.m()->site_type[0] = 40;
  const absl::Status status = TrapExceptions([&] {
    SiteContains(scene.m(), 0, {});
    return absl::OkStatus();
  });
  EXPECT_EQ(status.message(), "mjgrad does not know site type number 40");
}

TEST_F(NewMujoco, WithANewStageIsCaughtByItsStep) {
  new_drag = 0.01;
  scene_.d()->qvel[0] = 1;
  EXPECT_THAT(Linearize(), HasSubstr("mjgrad's step differed"));
  EXPECT_THAT(Linearize(), HasSubstr("at joint 'swing'"));

  std::array<double, 2 * 11> states;
  RolloutResult result = {.states = states};
  ASSERT_EQ(Rollout(scene_.m(), scene_.d(), {.steps = 10}, result, workspace_)
                .message(),
            "");
  scene_.Step(10);
  EXPECT_NEAR(states.back(), scene_.d()->qvel[0], 1e-12);
}

TEST_F(NewMujoco, WithANewStageIsCaughtAtRestByItsSlope) {
  new_drag = 0.01;
  EXPECT_THAT(Linearize(), HasSubstr("mjgrad's derivative differed"));
}

TEST_F(NewMujoco, IsAuditedAgainNowAndThen) {
  ASSERT_THAT(Linearize(), ::testing::StartsWith("analytic"));
  new_drag = 0.01;
  std::array<double, 4> a;
  for (int call = 0; call < 64; ++call)
    ASSERT_TRUE(
        Transition(scene_.m(), scene_.d(), {}, {.A = a}, workspace_).ok());
  EXPECT_FALSE(workspace_.report().analytic());
}

}  // namespace
}  // namespace mjgrad::testing
