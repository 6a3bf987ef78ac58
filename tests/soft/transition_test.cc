#include "mjgrad/transition.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/soft/field.h"
#include "tests/soft/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::soft {
namespace {

using testing::Scene;

// ⟨weights, A direction⟩ by TransitionVjp and TransitionJvp, and by central
// differences of stock mj_step.
void ExpectExactProducts(const Scene& scene) {
  const mjModel* m = scene.m();
  const int nv = static_cast<int>(m->nv);
  const int nx = TangentSize(m);
  const std::vector<double> weights = Noise(nx, 1, 1);
  const std::vector<double> direction = Noise(nx, 1e-3, 2);
  std::vector<double> gradient(nx);
  std::vector<double> product(nx);
  Workspace workspace;
  ASSERT_TRUE(
      TransitionVjp(m, scene.d(), {}, {weights}, {gradient}, workspace).ok());
  ASSERT_TRUE(workspace.report().analytic()) << workspace.report().ToString();
  ASSERT_TRUE(
      TransitionJvp(m, scene.d(), {}, {direction}, {product}, workspace).ok());

  const auto step = [&](double eps) {
    const Scene copy = scene.Copy();
    mj_integratePos(m, copy.d()->qpos, direction.data(), eps);
    mju_addToScl(copy.d()->qvel, &direction[nv], eps, nv);
    mju_addToScl(copy.d()->act, direction.data() + 2 * nv, eps, nx - 2 * nv);
    ScratchData converged;
    EXPECT_TRUE(converged.Fit(m).ok());
    mj_copyState(m, copy.d(), converged.get(), mjSTATE_INTEGRATION);
    mj_step(m, converged.get());
    State end;
    end.ReadFrom(m, converged.get());
    return end;
  };
  constexpr double kEps = 2e-5;
  std::vector<double> change(nx);
  StateDifference(m, step(-kEps), step(kEps), change);
  const double size = Length(change);
  EXPECT_NEAR(2 * kEps * Inner(gradient, direction), Inner(weights, change),
              1e-6 * size);
  Accumulate(-2 * kEps, product, change);
  EXPECT_LT(Length(change), 1e-6 * size);
}

TEST(Transition, IsAnalyticOnTheShippedModels) {
  for (const std::string name : {"cantilever", "ball", "limb", "finger"}) {
    SCOPED_TRACE(name);
    const Scene scene =
        Scene::FromFile(testing::SourcePath("models/soft_" + name + ".xml"));
    if (scene.m()->nu > 0) scene.d()->ctrl[0] = 0.4;
    const bool lands = name == "ball" || name == "finger";
    StepConverged(scene, lands ? 60 : 5);
    ASSERT_EQ(BodyOf(scene).solver().touches().empty(), !lands);
    ExpectExactProducts(scene);
  }
}

TEST(Transition, IsAnalyticWithTwoFingersOnOneHand) {
  Block block;
  block.inside += kPinnedEnd;
  block.mount =
      "<joint type='ball' damping='.1'/><geom size='.05'/><body name='thumb' "
      "pos='0 .2 0'>"
      "<plugin instance='foam'/><flexcomp name='other' type='grid' dim='3' "
      "count='2 2 2' spacing='.1 .1 .1'>"
      "<contact contype='0' conaffinity='0'/><elasticity damping='1'/><pin "
      "range='0 3'/></flexcomp></body>";
  block.option +=
      "<extension><plugin plugin='mjgrad.soft'><instance name='foam'><config "
      "key='flex' value='other'/>"
      "<config key='young' value='2e4'/></instance></plugin></extension>";
  const Scene scene = block.Load();
  StepConverged(scene, 5);
  ExpectExactProducts(scene);
}

TEST(Transition, ReportsMujocosOwnFlexContacts) {
  Block block;
  block.shape = "type='grid' dim='3' count='2 2 2' spacing='.1 .1 .1'";
  block.inside = "<contact selfcollide='none' internal='false'/>";
  block.world = "<geom type='plane' size='1 1 1' pos='0 0 -.05'/>";
  const Scene scene = block.Load();
  std::vector<double> a(48 * 48);
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {}, {.A = a}, workspace).ok());
  EXPECT_FALSE(workspace.report().analytic());
  EXPECT_THAT(workspace.report().ToString(),
              ::testing::HasSubstr("use the key contact"));
}

}  // namespace
}  // namespace mjgrad::soft
