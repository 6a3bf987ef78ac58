// Smoothed chains through an impact, against secants of stock rollouts.

#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/smoothing/slopes.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Each scene steps by 1 ms at about 1 m/s, and the impact is a few steps ahead.
constexpr double kTravel = 1e-3;
constexpr int kSteps = 16;

void ExpectMeanSlope(const Scene& scene, int dof) {
  const std::vector<double> secant = SecantSlope(scene, kSteps, dof, kTravel);
  const Chained smooth = ChainSlope(scene, kSteps, dof, kSmooth);
  EXPECT_TRUE(smooth.analytic);
  EXPECT_GT(smooth.smoothed_steps, 0);
  EXPECT_LT(RelativeError(smooth.slope, secant), 0.1);
  EXPECT_GT(RelativeError(ChainSlope(scene, kSteps, dof, {}).slope, secant),
            0.5)
      << "the exact chain would do";
}

// A free body falls on a fixed one, from 5.4 mm above it.
Scene Falling(const std::string& fixed, const std::string& falling,
              const std::string& option = "", const std::string& rest = "") {
  Scene scene = Scene::FromXml(absl::Substitute(R"(
    <mujoco>
      <option timestep="0.001" gravity="0 0 0" $2/>
      <asset>
        <mesh name="gem" vertex="0.1 0 0  -0.1 0 0  0 0.12 0  0 -0.12 0
                                 0 0 0.15  0 0 -0.15"/>
        <mesh name="slab" vertex="-1 -1 0  1 -1 0  -1 1 0  1 1 0  0 0 -1"/>
        <hfield name="field" nrow="2" ncol="2" size="2 3 0.1 0.1"
                elevation="0 0.2 0.1 0.3"/>
      </asset>
      <worldbody>
        <geom name="fixed" $0/>
        <body pos="0.01 0.02 0.6"><freejoint/><geom name="falling" $1/></body>
      </worldbody>
      $3
    </mujoco>)",
                                                fixed, falling, option, rest));
  mjData* d = scene.d();
  for (const double stride : {0.01, 0.0001}) {
    for (d->ncon = 0; d->ncon == 0 || d->contact[0].exclude != 0;
         mj_fwdPosition(scene.m(), d)) {
      d->qpos[2] -= stride;
    }
    d->qpos[2] += stride;
  }
  d->qpos[2] += 0.0054;
  d->qvel[2] = -1;
  return scene;
}

constexpr char kPlane[] = R"(type="plane" size="1 1 1")";
constexpr char kBall[] = R"(size="0.1")";

TEST(SmoothImpact, EveryPairOfShapes) {
  const std::vector<std::string> fixed = {
      kPlane,
      R"(type="hfield" hfield="field" pos="0.7 -0.2 0")",
      R"(size="0.3")",
      R"(type="capsule" size="0.3 0.3" euler="0 90 0")",
      R"(type="ellipsoid" size="0.5 0.4 0.3")",
      R"(type="cylinder" size="0.5 0.1")",
      R"(type="box" size="0.5 0.5 0.1")",
      R"(type="mesh" mesh="slab")"};
  const std::vector<std::string> falling = {
      kBall,
      R"(type="capsule" size="0.05 0.1")",
      R"(type="ellipsoid" size="0.1 0.08 0.06")",
      R"(type="cylinder" size="0.06 0.08")",
      R"(type="box" size="0.05 0.06 0.07")",
      R"(type="mesh" mesh="gem")"};
  for (const std::string& below : fixed) {
    for (const std::string& above : falling) {
      SCOPED_TRACE(absl::StrCat(below, " under ", above));
      ExpectMeanSlope(Falling(below, above + R"( euler="25 35 10")"), 2);
    }
  }
}

TEST(SmoothImpact, BothConesAndEveryCondimWhileSlidingAndSpinning) {
  for (const char* cone : {"pyramidal", "elliptic"}) {
    for (const int condim : {1, 3, 4, 6}) {
      SCOPED_TRACE(absl::StrCat(cone, " ", condim));
      const Scene scene = Falling(
          kPlane,
          absl::StrCat(kBall, R"( priority="1" friction="0.4 0.02 0.01" )",
                       "condim=\"", condim, "\""),
          absl::StrCat("impratio=\"2\" cone=\"", cone, "\""));
      scene.d()->qvel[0] = 1.5;
      scene.d()->qvel[5] = 10;
      ExpectMeanSlope(scene, 2);
    }
  }
}

TEST(SmoothImpact, EveryIntegratorAtEveryPhase) {
  for (const char* integrator : {"Euler", "RK4", "implicit", "implicitfast"}) {
    for (int phase = 0; phase < 7; ++phase) {
      SCOPED_TRACE(absl::StrCat(integrator, " ", phase));
      const Scene scene = Falling(
          kPlane, kBall, absl::StrCat("integrator=\"", integrator, "\""));
      scene.m()->dof_damping[2] = 5;
      scene.d()->qpos[2] += kTravel * phase / 7;
      ExpectMeanSlope(scene, 2);
    }
  }
}

TEST(SmoothImpact, MarginsPairsAndOverrides) {
  ExpectMeanSlope(Falling(kPlane, R"(size="0.1" margin="0.01" gap="0.004")"),
                  2);
  ExpectMeanSlope(
      Falling(kBall, R"(size="0.1" contype="0" conaffinity="0")", "",
              R"(<contact><pair geom1="fixed" geom2="falling" margin="0.002"
                               solref="-3000 -80"/></contact>)"),
      2);
  ExpectMeanSlope(Falling(kBall, kBall, R"(o_margin="0.003")",
                          R"(<option><flag override="enable"/></option>)"),
                  2);
}

TEST(SmoothImpact, ARampFromZeroImpedanceAndABelt) {
  const Scene ramp =
      Falling(kPlane, R"(size="0.1" priority="1" solimp="0 0.95 0.0003")");
  const std::vector<double> secant = SecantSlope(ramp, kSteps, 2, kTravel);
  EXPECT_LT(RelativeError(ChainSlope(ramp, kSteps, 2, kSmooth).slope, secant),
            0.1);
  ExpectMeanSlope(
      Falling(absl::StrCat(kPlane, R"( surfacevel="2 0 0 0 0 0")"), kBall), 2);
}

TEST(SmoothImpact, ABoxThatLandsFlatCountsItsJumpOnce) {
  ExpectMeanSlope(Falling(kPlane, R"(type="box" size="0.02 0.02 0.2")"), 2);
}

TEST(SmoothImpact, JointBallAndTendonLimits) {
  constexpr char kArm[] = R"(
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="0.001" gravity="0 0 0"/>
      <worldbody>
        <site name="post" pos="1 -1 0"/>
        <body>
          <joint name="first" $0/>
          <geom type="capsule" fromto="0 0 0 1 0 0" size="0.02"/>
          <site name="tip" pos="1 0 0"/>
          <body pos="1 0 0">
            <joint/>
            <geom type="capsule" fromto="0 0 0 0.3 0.3 0" size="0.02"/>
          </body>
        </body>
      </worldbody>
      <tendon>$1</tendon>
    </mujoco>)";
  const struct {
    const char* joint;
    const char* tendon;
    int dof;
    double speed;
  } cases[] = {
      {R"(range="-1 0.0054")", "", 0, 1},
      {R"(range="-0.0154 1" margin="0.01")", "", 0, -1},
      {R"(type="slide" axis="0 1 0" range="-1 0.0054")", "", 0, 1},
      {R"(type="ball" armature="1" range="0 0.0054")", "", 2, 1},
      {"",
       R"(<fixed range="-1 0.0108"><joint joint="first" coef="2"/></fixed>)", 0,
       1},
      {"", R"(<spatial range="0 1.0054"><site site="post"/><site site="tip"/>
              </spatial>)",
       0, 1}};
  for (const auto& [joint, tendon, dof, speed] : cases) {
    SCOPED_TRACE(absl::StrCat(joint, tendon));
    const Scene scene = Scene::FromXml(absl::Substitute(kArm, joint, tendon));
    scene.d()->qvel[dof] = speed;
    ExpectMeanSlope(scene, dof);
  }
}

// The struck body goes from sticking to slipping in the same step. Along the
// motion, a mean slope has A (x₁ − x₀) = x₂ − x₁.
TEST(SmoothImpact, NeighboursMayStickSlipOrLetGo) {
  for (const char* shape :
       {R"(type="box" size="0.05 0.2 0.05")", R"(size="0.05")"}) {
    SCOPED_TRACE(shape);
    const Scene scene = Scene::FromXml(absl::Substitute(R"(
      <mujoco>
        <option timestep="0.001" cone="elliptic"/>
        <worldbody>
          <geom type="plane" size="1 1 1" friction="0.2" priority="1" contype="2"
                conaffinity="2"/>
          <body pos="-1 0 0.05">
            <joint type="slide" axis="1 0 0"/>
            <geom type="box" size="0.05 0.01 0.01" mass="5" condim="1"/>
          </body>
          <body pos="0 0 0.05">
            <freejoint/>
            <geom $0 contype="3" conaffinity="3" condim="1"/>
          </body>
        </worldbody>
      </mujoco>)",
                                                        shape));
    scene.Step(300);
    scene.d()->qpos[0] = 0.9 - 0.0004;
    scene.d()->qvel[0] = 1;
    ASSERT_GT(
        CountRows(scene, mjCNSTR_CONTACT_ELLIPTIC, mjCNSTRSTATE_QUADRATIC), 0);
    const Jacobians smooth = DifferentiateWith(scene, kSmooth);
    scene.Step(2);
    ASSERT_GT(scene.d()->qvel[1] - 0.05 * scene.d()->qvel[5], 0.005)
        << "it does not slip";
    const double secant = scene.d()->qvel[1] / kTravel;
    EXPECT_NEAR(smooth.a(scene.m()->nv + 1, 0), secant, 0.1 * secant);
  }
}

TEST(SmoothImpact, CoversWhatIsTooSlowForTheSplitStep) {
  const Scene scene = Falling(kPlane, kBall);
  const StepOptions both = {.time_of_impact = true, .smooth = true};
  const Chained fast = ChainSlope(scene, kSteps, 2, both);
  EXPECT_EQ(fast.events, 1);
  EXPECT_EQ(fast.smoothed_steps, 0);
  EXPECT_EQ(fast.slope,
            ChainSlope(scene, kSteps, 2, {.time_of_impact = true}).slope);

  constexpr double kSlow = 0.02;
  scene.d()->qpos[2] = 0.1 + 0.0054 * kSlow;
  scene.d()->qvel[2] = -kSlow;
  const std::vector<double> secant =
      SecantSlope(scene, kSteps, 2, kSlow * kTravel);
  const Chained slow = ChainSlope(scene, kSteps, 2, both);
  EXPECT_EQ(slow.events, 0);
  EXPECT_LT(RelativeError(slow.slope, secant), 0.1);
  EXPECT_GT(
      RelativeError(
          ChainSlope(scene, kSteps, 2, {.time_of_impact = true}).slope, secant),
      0.5);
}

}  // namespace
}  // namespace mjgrad::testing
