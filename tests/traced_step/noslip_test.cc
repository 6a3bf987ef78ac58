// The noslip solver's sweeps, against differences of MuJoCo's own steps.

#include <mujoco/mujoco.h>

#include <optional>
#include <random>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// A wrist with dry friction, whose two pads hold a rod. Beside it a crate lies
// on a belt, as an island of its own.
Scene NoslipGrasp(const std::string& options, int condim) {
  Scene scene = Scene::FromXml(absl::StrCat(
      R"(<mujoco><option timestep="0.002" impratio="4" )", options,
      R"(<default><geom friction="0.8 0.02 0.01" condim=")", condim,
      R"("/></default><worldbody>
      <geom type="plane" size="1 1 1" pos="0 0 -0.3" surfacevel="0.05 0 0 0 0 0.1"/>
      <body><joint name="pan" axis="0 0 1" pos="0 0.2 0" frictionloss="0.05" damping="0.1"/>
        <joint name="tilt" axis="1 0.2 0" pos="0 0.1 0" stiffness="20" damping="0.2" frictionloss="0.01"/>
        <geom size="0.03" pos="0 0.1 0"/>
        <body pos="0.0249 0 0"><joint name="left" type="slide" axis="-1 0 0" damping="20"/>
          <geom type="box" size="0.005 0.03 0.03" mass="0.1"/><site name="pad" size="0.05"/></body>
        <body pos="-0.0249 0 0"><joint name="right" type="slide" axis="1 0 0" damping="20"/>
          <geom type="box" size="0.005 0.03 0.03" mass="0.1"/></body></body>
      <body pos="0 0.002 0.001"><freejoint/><geom size="0.02" mass="0.05"/>
        <geom size="0.005" pos="0 -0.01 -0.01" mass="0.01" contype="0" conaffinity="0"/><site name="rod"/></body>
      <body pos="0.4 0 -0.25" euler="0 0 20"><freejoint/><geom type="box" size="0.07 0.06 0.05"/></body>
      </worldbody>
      <tendon><fixed frictionloss="0.3"><joint joint="left" coef="1"/><joint joint="right" coef="-1"/></fixed></tendon>
      <actuator><motor joint="left"/><motor joint="right"/><motor joint="pan"/></actuator>
      <sensor><touch site="pad"/><force site="pad"/><accelerometer site="rod"/></sensor></mujoco>)"));
  scene.d()->ctrl[0] = scene.d()->ctrl[1] = 3;
  scene.Step(40);
  return scene;
}

// How far noslip moves the acceleration.
double SlipRemoved(const Scene& scene) {
  const Scene with = scene.Copy();
  const Scene without = scene.Copy();
  without.m()->opt.noslip_iterations = 0;
  mj_forward(with.m(), with.d());
  mj_forward(without.m(), without.d());
  return RelativeError(std::span(with.d()->qacc, scene.m()->nv),
                       std::span(without.d()->qacc, scene.m()->nv));
}

TEST(Noslip, MatchesDifferencesForEveryConeWhetherItSticksOrSlips) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (const char* cone : {"pyramidal", "elliptic"}) {
    for (const int condim : {3, 4, 6}) {
      const Scene start = NoslipGrasp(
          absl::StrCat(R"(noslip_iterations="4" cone=")", cone, R"("/>)"),
          condim);
      for (const double speed : {0.001, 0.05}) {
        SCOPED_TRACE(absl::StrCat(cone, ", condim ", condim, ", ", speed));
        int judged = 0;
        for (int trial = 0; trial < 3; ++trial) {
          const Scene scene = start.Copy();
          for (double& rate : std::span(scene.d()->qvel, scene.m()->nv))
            rate += speed * uniform(random);
          scene.Step(2);
          EXPECT_GT(SlipRemoved(scene), 1e-3);
          const Jacobians ours = Differentiate(scene);
          EXPECT_TRUE(ours.report.analytic()) << ours.report.ToString();
          const std::optional<double> error = ErrorIfSmooth(scene, ours);
          EXPECT_LT(error.value_or(0), 1e-6);
          judged += error.has_value();
        }
        EXPECT_GT(judged, 0);
      }
    }
  }
}

TEST(Noslip, RunsAsManySweepsAsMujocoDoes) {
  for (
      const char* options :
      {R"(noslip_iterations="1"/>)",
       R"(noslip_iterations="30" noslip_tolerance="1e-3"/>)",
       R"(noslip_iterations="30" noslip_tolerance="1e-3"><flag island="disable"/></option>)",
       R"(noslip_iterations="6" noslip_tolerance="0" jacobian="sparse" solver="PGS"/>)",
       R"(noslip_iterations="3" integrator="RK4"/>)"}) {
    SCOPED_TRACE(options);
    const Scene scene = NoslipGrasp(options, 3);
    scene.d()->ctrl[2] = 0.2;
    scene.Step(3);
    EXPECT_GT(SlipRemoved(scene), 1e-3);
    EXPECT_TRUE(MatchesDifferences(scene, false, 2e-7));
  }
}

// Without noslip a block on a slope creeps, and its speed decays to that creep.
// With it, friction cancels gravity along the slope exactly.
TEST(Noslip, LetsNoPushMoveABlockThatSticks) {
  const Scene scene = Scene::FromXml(
      R"(<mujoco><option cone="elliptic" noslip_iterations="50" noslip_tolerance="0" gravity="2 0 -9"/>
      <worldbody><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.1"><joint name="x" type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
        <joint type="slide" axis="0 0 1"/><geom size="0.1" mass="1"/></body></worldbody>
      <actuator><motor joint="x"/></actuator></mujoco>)");
  scene.Step(200);
  const Jacobians ours = Differentiate(scene);
  EXPECT_TRUE(ours.report.analytic());
  EXPECT_NEAR(ours.b(3, 0), 0, 1e-15);
  scene.m()->opt.noslip_iterations = 0;
  EXPECT_GT(Differentiate(scene).b(3, 0), 1e-5);
}

}  // namespace
}  // namespace mjgrad::testing
