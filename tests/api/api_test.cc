// What a caller may rely on besides the numbers.

#include <mujoco/mujoco.h>

#include <array>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsNan;

std::vector<double> StateOf(const Scene& scene) {
  std::vector<double> state(mj_stateSize(scene.m(), mjSTATE_INTEGRATION));
  mj_getState(scene.m(), scene.d(), state.data(), mjSTATE_INTEGRATION);
  return state;
}

class Api : public ::testing::Test {
 protected:
  Api() {
    mju_user_warning = [](const char* text) { warning = text; };
    std::mt19937 random(2);
    Randomize(scene, random, 0.05);
    scene.Step(90);
  }
  ~Api() override {
    mju_user_warning = nullptr;
    mj_resetCallbacks();
  }

  int CallTransition() {
    return mjgrad_transition(m, d, 1e-6, false, out.A.data(), out.B.data(),
                             nullptr, nullptr);
  }

  static inline std::string warning;
  Scene scene = Scene::FromFile(SampleModelPath("humanoid/humanoid.xml"));
  mjModel* m = scene.m();
  mjData* d = scene.d();
  Jacobians out{m};
  Workspace workspace;
};

TEST_F(Api, TheHumanoidInContactIsAnalyticAndItsStateStays) {
  ASSERT_GT(CountRows(scene, mjCNSTR_CONTACT_PYRAMIDAL, mjCNSTRSTATE_QUADRATIC),
            3);
  const std::vector<double> before = StateOf(scene);
  ASSERT_EQ(CallTransition(), 0);
  EXPECT_EQ(StateOf(scene), before);
  EXPECT_THAT(mjgrad_lastReport(), ::testing::StartsWith("analytic"));
  EXPECT_STREQ(mjgrad_lastError(), "");
  EXPECT_LT(RelativeError(out, CentralDifferences(scene)), 1e-6);
}

TEST_F(Api, AnyOutputMayBeNull) {
  const Jacobians all = Differentiate(scene);
  ASSERT_EQ(mjgrad_transition(m, d, 1e-6, true, nullptr, out.B.data(), nullptr,
                              nullptr),
            0);
  ASSERT_EQ(mjgrad_transition(m, d, 1e-6, true, out.A.data(), nullptr, nullptr,
                              nullptr),
            0);
  ASSERT_EQ(
      mjgrad_transition(m, d, 1e-6, true, nullptr, nullptr, nullptr, nullptr),
      0);
  EXPECT_LT(RelativeError(out, all), 1e-13);
}

TEST_F(Api, ABadStateIsAnErrorThatNamesTheJoint) {
  d->qvel[6] = std::numeric_limits<double>::infinity();
  const std::vector<double> before = StateOf(scene);
  EXPECT_NE(CallTransition(), 0);
  EXPECT_THAT(out.A, Each(IsNan()));
  EXPECT_THAT(out.B, Each(IsNan()));
  EXPECT_THAT(warning, HasSubstr("joint 'abdomen_z'"));
  EXPECT_NE(mjgrad_stepTOI(m, d), 0);
  EXPECT_THAT(mjgrad_lastError(), HasSubstr("qvel[6]"));
  EXPECT_EQ(StateOf(scene), before);
}

TEST_F(Api, ADivergingStepIsAnErrorAndNoReset) {
  d->qfrc_applied[20] = 9e9;
  const std::vector<double> before = StateOf(scene);
  EXPECT_NE(CallTransition(), 0);
  EXPECT_THAT(mjgrad_lastError(), HasSubstr("diverged"));
  EXPECT_NE(mjgrad_stepTOI(m, d), 0);
  EXPECT_EQ(StateOf(scene), before);
}

TEST_F(Api, BadArgumentsAreErrors) {
  EXPECT_NE(mjgrad_transition(nullptr, d, 1e-6, false, out.A.data(), nullptr,
                              nullptr, nullptr),
            0);
  EXPECT_NE(mjgrad_transitionTOI(m, nullptr, 1e-6, false, out.A.data(), nullptr,
                                 nullptr, nullptr),
            0);
  EXPECT_THAT(out.A, Each(IsNan()));
  EXPECT_NE(mjgrad_stepTOI(nullptr, nullptr), 0);
  EXPECT_THAT(Transition(m, d, {}, {.A = out.B}, workspace).message(),
              HasSubstr("A has 1134 entries, but this model needs 2916"));
  EXPECT_THAT(TransitionByDifferences(m, d, {.eps = 0}, {.A = out.A}, workspace)
                  .message(),
              HasSubstr("eps"));
  const Scene other = Scene::FromFile(SampleModelPath("car/car.xml"));
  EXPECT_THAT(Transition(m, other.d(), {}, {}, workspace).message(),
              HasSubstr("another model"));
}

TEST_F(Api, AnErrorInsideMujocoLeavesEverythingUsable) {
  mjcb_passive = [](const mjModel*, mjData* data) {
    mj_markStack(data);
    mju_error("broken callback");
  };
  const std::vector<double> before = StateOf(scene);
  EXPECT_NE(CallTransition(), 0);
  EXPECT_THAT(mjgrad_lastError(), HasSubstr("broken callback"));
  EXPECT_NE(mjgrad_stepTOI(m, d), 0);
  EXPECT_EQ(StateOf(scene), before);
  EXPECT_EQ(d->pstack, 0);
  mjcb_passive = nullptr;
  ASSERT_EQ(CallTransition(), 0);
  EXPECT_EQ(out.A, Differentiate(scene).A);
}

TEST_F(Api, TheControllerIsCalledOnceWithTheCallersDataAndHeldFixed) {
  static std::vector<std::pair<const mjModel*, mjData*>> calls;
  const Scene open_loop = scene.Copy();
  open_loop.d()->ctrl[0] = 0.3 * d->qpos[2];
  const std::vector<double> before = StateOf(scene);
  mjcb_control = [](const mjModel* model, mjData* data) {
    calls.emplace_back(model, data);
    data->ctrl[0] = 0.3 * data->xpos[5];
    // A controller may itself use mjgrad.
    std::vector<double> rate(3 * model->nv);
    EXPECT_EQ(
        mjgrad_jacDot(model, data, rate.data(), nullptr, data->xpos + 3, 1), 0);
  };
  m->opt.integrator = open_loop.m()->opt.integrator = mjINT_RK4;
  ASSERT_EQ(CallTransition(), 0);
  mjcb_control = nullptr;
  EXPECT_THAT(calls,
              ::testing::ElementsAre(std::pair<const mjModel*, mjData*>(m, d)));
  EXPECT_THAT(mjgrad_lastReport(),
              ::testing::AllOf(::testing::StartsWith("analytic"),
                               HasSubstr("mjcb_control wrote")));
  EXPECT_EQ(StateOf(scene), before);
  EXPECT_EQ(out.A, Differentiate(open_loop).A);
}

TEST_F(Api, EditsToTheModelTakeEffectAtOnce) {
  Differentiate(scene);
  m->opt.timestep = 0.003;
  m->opt.integrator = mjINT_IMPLICITFAST;
  m->opt.cone = mjCONE_ELLIPTIC;
  m->geom_solimp[0] = 0.5;
  m->dof_damping[8] = 20;
  EXPECT_TRUE(MatchesDifferences(scene));
}

TEST_F(Api, AnotherModelMayTakeTheSameAddress) {
  const Scene other = Scene::FromFile(SampleModelPath("car/car.xml"));
  mjModel place = *m;
  ASSERT_TRUE(Transition(&place, d, {}, out.spans(), workspace).ok());
  place = *other.m();
  Jacobians second(&place);
  ASSERT_TRUE(
      Transition(&place, other.d(), {}, second.spans(), workspace).ok());
  EXPECT_EQ(second.A, Differentiate(other).A);
}

TEST_F(Api, ThreadsMayShareAModel) {
  const Jacobians expected = Differentiate(scene, true);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int t = 0; t < 3; ++t) {
    threads.emplace_back([&, own = scene.Copy()] {
      Jacobians result(m);
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(mjgrad_transitionTOI(m, own.d(), 1e-6, true, result.A.data(),
                                       nullptr, nullptr, nullptr),
                  0);
      }
      EXPECT_EQ(result.A, expected.A);
    });
  }
}

TEST_F(Api, TheCheckPassesTheRightDerivativeAndFailsAWrongOne) {
  out = Differentiate(scene);
  out.B[5] += 1e-4;
  TransitionCheck check;
  ASSERT_TRUE(CheckTransition(m, d, {}, out.spans(), check, workspace).ok());
  EXPECT_TRUE(check.smooth);
  EXPECT_LT(check.A.error, 1e-6);
  EXPECT_GT(check.B.error, 1e-6);
  EXPECT_EQ(check.B.column, 5);
}

TEST_F(Api, AModelWithoutDofsHasEmptyMatrices) {
  const Scene empty = Scene::FromXml(
      R"(<mujoco><worldbody><geom size="1"/><site name="s"/></worldbody>
                                        <sensor><gyro site="s"/></sensor></mujoco>)");
  EXPECT_TRUE(Differentiate(empty, true).report.analytic());
  ASSERT_EQ(mjgrad_stepTOI(empty.m(), empty.d()), 0);
  EXPECT_EQ(empty.d()->time, 0.002);
}

TEST_F(Api, AFullArenaIsAnErrorWithItsRemedy) {
  const Scene pile = Scene::FromXml(
      R"(<mujoco><size memory="60K"/><worldbody><geom type="plane" size="9 9 1"/>
    <replicate count="8" offset="1 0 0"><body pos="0 0 1"><freejoint/><geom type="box" size=".1 .1 .1" condim="6"/></body></replicate>
    </worldbody></mujoco>)");
  for (int box = 0; box < 8; ++box) pile.d()->qpos[7 * box + 2] = 0.09;
  Jacobians result(pile.m());
  EXPECT_THAT(
      Transition(pile.m(), pile.d(), {}, result.spans(), workspace).message(),
      HasSubstr("<size memory>"));
  EXPECT_FALSE(StepToi(pile.m(), pile.d(), workspace).ok());
  EXPECT_EQ(pile.d()->time, 0);
}

TEST_F(Api, DelaysAreRefusedByName) {
  const Scene late = Scene::FromXml(
      R"(<mujoco><worldbody><body><joint name="j"/><geom size="1"/></body></worldbody>
    <sensor><jointpos name="encoder" joint="j" delay="0.01" nsample="9"/></sensor></mujoco>)");
  std::array<double, 2> c;
  EXPECT_THAT(Transition(late.m(), late.d(), {}, {.C = c}, workspace).message(),
              HasSubstr("sensor 'encoder'"));
}

}  // namespace
}  // namespace mjgrad::testing
