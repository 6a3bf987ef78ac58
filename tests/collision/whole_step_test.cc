// One step's derivative, where MuJoCo's contact is inexact or unexplained.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// A tilted box mesh of the type given, with a corner in `ground`.
Scene CornerIn(const char* ground, const char* type, const char* flags) {
  Scene scene = Scene::FromXml(absl::StrFormat(
      R"(<mujoco><size memory="2M"/><option><flag %s/></option><asset>
      <mesh name="brick" scale=".05 .04 .03" vertex="-1 -1 -1  1 -1 -1  -1 1 -1
          1 1 -1  -1 -1 1  1 -1 1  -1 1 1  1 1 1"/></asset>
      <worldbody>%s<body pos=".01 .02 .05" euler="20 15 5"><freejoint/>
        <geom type="%s" mesh="brick"/></body></worldbody></mujoco>)",
      flags, ground, type));
  std::mt19937 random(1);
  Randomize(scene, random, 1e-3);
  mj_forward(scene.m(), scene.d());
  return scene;
}

constexpr const char* kLooseSlab = R"(<body pos="0 0 -.05"><freejoint/>
    <geom type="box" size=".2 .2 .05"/></body>)";

TEST(UnexplainedContact, CostsDifferencesOfItsColliderAlone) {
  for (const Scene& scene :
       {CornerIn(kLooseSlab, "mesh",
                 R"(nativeccd="disable" multiccd="disable")"),
        CornerIn(R"(<geom type="plane" size="1 1 1"/>)", "sdf", "")}) {
    ASSERT_GT(scene.d()->ncon, 0);
    const Jacobians ours = Differentiate(scene);
    EXPECT_THAT(ours.report.ToString(),
                HasSubstr("collider alone was differenced"));
    EXPECT_THAT(ours.report.ToString(), Not(HasSubstr("whole step")));
    EXPECT_FALSE(ours.report.analytic());
    EXPECT_LT(RelativeError(ours, CentralDifferences(scene)), 1e-6);
  }
}

TEST(UnexplainedContact, AReplacedColliderTakesTheWholeStep) {
  const Scene scene = CornerIn(kLooseSlab, "mesh", "");
  static const mjfCollision kStock = mjCOLLISIONFUNC[mjGEOM_BOX][mjGEOM_MESH];
  mjCOLLISIONFUNC[mjGEOM_BOX][mjGEOM_MESH] = [](auto... arguments) {
    return kStock(arguments...);
  };
  const std::string report = Differentiate(scene).report.ToString();
  mjCOLLISIONFUNC[mjGEOM_BOX][mjGEOM_MESH] = kStock;
  EXPECT_THAT(report, HasSubstr("whole step"));
}

TEST(InexactContact, ATinySphereDeepInAMeshIsAnalytic) {
  const Scene scene = Scene::FromXml(R"(<mujoco><asset>
      <mesh name="rock" builtin="sphere" params="2" scale=".12 .1 .07"/></asset>
      <worldbody><geom type="mesh" mesh="rock" euler="10 20 30"/>
      <body><freejoint/><geom size=".001" mass=".1"/></body></worldbody></mujoco>)");
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-0.04, 0.04);
  for (int trial = 0; trial < 40; ++trial) {
    for (int i = 0; i < 3; ++i) scene.d()->qpos[i] = uniform(random);
    const Report report = Differentiate(scene).report;
    EXPECT_TRUE(report.Has(Note::Kind::kTrueGeometry));
    EXPECT_TRUE(report.analytic()) << report.ToString();
  }
}

// As on robot hands. R then changes by 1e-6 for an error of 1e-12 m in depth.
TEST(InexactContact, ANarrowSolimpDoesNotFallBack) {
  const Scene scene = Scene::FromXml(R"(<mujoco><asset>
      <mesh name="rock" builtin="sphere" params="2" scale=".012 .01 .007"/></asset>
      <default><geom solimp=".5 .9999 1e-5"/></default>
      <worldbody><geom type="mesh" mesh="rock" pos="100 0 0"/>
      <body pos="100 0 .02"><freejoint/><geom type="capsule" size=".005 .008"/>
      </body></worldbody></mujoco>)");
  const mjModel* m = scene.m();
  mjData* d = scene.d();
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    mj_resetData(m, d);
    Randomize(scene, random, 0.003);
    for (int i = 0; i < 3; ++i) {
      mj_kinematics(m, d);
      double ends[6];
      const double gap = mj_geomDistance(m, d, 0, 1, 1, ends);
      for (int k = 0; k < 3; ++k)
        d->qpos[k] -= (gap + 9e-6) * (ends[3 + k] - ends[k]) / gap;
    }
    mj_forward(m, d);
    ASSERT_GT(d->ncon, 0);
    const Report report = Differentiate(scene).report;
    EXPECT_TRUE(report.analytic()) << report.ToString();
  }
}

// The checker differences steps that carry the nominal contacts along.
TEST(InexactContact, AGraspPassesTheCheck) {
  const Scene scene = Scene::FromFile(SourcePath("models/pick_and_place.xml"));
  mj_resetDataKeyframe(scene.m(), scene.d(), 1);
  scene.Step(50);
  mju_copy(scene.d()->ctrl, scene.m()->key_ctrl + 2 * scene.m()->nu,
           scene.m()->nu);
  scene.Step(30);
  ASSERT_GE(scene.d()->ncon, 4);
  Jacobians ours = Differentiate(scene);
  EXPECT_TRUE(ours.report.analytic());
  Workspace workspace;
  TransitionCheck check;
  ASSERT_TRUE(
      CheckTransition(scene.m(), scene.d(), {}, ours.spans(), check, workspace)
          .ok());
  EXPECT_TRUE(check.smooth);
  EXPECT_LT(check.A.error, 1e-6);
  EXPECT_LT(check.B.error, 1e-6);
}

}  // namespace
}  // namespace mjgrad::testing
