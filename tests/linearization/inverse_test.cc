// Inverse, under each integrator and each fallback.

#include "mjgrad/inverse.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Every kind of damping that an integrator treats implicitly, and a contact.
Scene DampedSwimmer(const std::string& options) {
  Scene scene = Scene::FromXml(absl::StrCat(
      R"(<mujoco><option timestep="0.01" density="50" viscosity="0.1" )",
      options, R"(<worldbody><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.07"><freejoint/><geom size="0.1"/><site name="imu"/>
        <body pos="0.1 0 0.2"><joint name="hinge" axis="0 1 0.3" damping="0.2 0.1 0.3"/><joint type="ball" damping="0.1" armature="0.01"/>
          <geom type="capsule" size="0.03 0.1" pos="0.1 0 0"/><site name="tip" pos="0.2 0 0"/></body></body>
      <body pos="1 0 1"><freejoint/><geom type="box" size="0.1 0.2 0.3"/></body></worldbody>
      <tendon><spatial damping="3"><site site="imu"/><site site="tip"/></spatial></tendon>
      <actuator><position joint="hinge" kp="4" kv="0.5"/></actuator>
      <sensor><accelerometer site="imu"/><force site="imu"/><e_kinetic/></sensor></mujoco>)"));
  std::mt19937 random(1);
  Randomize(scene, random, 0.02);
  mju_scl(scene.d()->qvel, scene.d()->qvel, 20, scene.m()->nv);
  mj_forward(scene.m(), scene.d());
  EXPECT_EQ(scene.d()->ncon, 1);
  scene.d()->qacc[6] += 3;
  return scene;
}

using InverseArrays = std::array<std::vector<double>, 7>;

// Central differences of mj_inverse, in mjd_inverseFD's layout.
InverseArrays InverseDifferences(const Scene& scene) {
  constexpr double kEps = 1e-6;
  const mjModel* m = scene.m();
  const Scene work = scene.Copy();
  mjData* d = work.d();
  InverseArrays result;
  for (int i = 0; i < 7; ++i) {
    for (int dof = 0; dof < m->nv; ++dof) {
      std::array<std::vector<double>, 2> sides;
      for (const int side : {0, 1}) {
        mj_copyData(d, m, scene.d());
        std::vector<double> nudge(m->nv);
        nudge[dof] = side == 0 ? kEps : -kEps;
        if (i % 3 == 0) {
          mj_integratePos(m, d->qpos, nudge.data(), 1);
        } else {
          mju_addTo(i % 3 == 1 ? d->qvel : d->qacc, nudge.data(), m->nv);
        }
        mj_inverse(m, d);
        const double* out =
            std::array{d->qfrc_inverse, d->sensordata, d->M}[i / 3];
        sides[side].assign(
            out, out + std::array{m->nv, m->nsensordata, m->nC}[i / 3]);
      }
      for (int k = 0; k < std::ssize(sides[0]); ++k)
        result[i].push_back((sides[0][k] - sides[1][k]) / (2 * kEps));
    }
  }
  return result;
}

std::string ExpectInverseWithin(const Scene& scene, double tolerance) {
  const InverseArrays expected = InverseDifferences(scene);
  InverseArrays ours = expected;
  for (std::vector<double>& array : ours) std::ranges::fill(array, 7);
  Workspace workspace;
  EXPECT_EQ(
      Inverse(scene.m(), scene.d(), {},
              {ours[0], ours[1], ours[2], ours[3], ours[4], ours[5], ours[6]},
              workspace)
          .message(),
      "");
  for (int i = 0; i < 7; ++i)
    EXPECT_LT(RelativeError(ours[i], expected[i]), tolerance) << "array " << i;
  return workspace.report().ToString();
}

TEST(Inverse, IsAnalyticForDiscreteAccelerations) {
  for (const char* integrator : {"Euler", "implicit", "implicitfast"}) {
    SCOPED_TRACE(integrator);
    const Scene scene = DampedSwimmer(
        absl::StrCat(R"(noslip_iterations="2" integrator=")", integrator,
                     R"("><flag invdiscrete="enable"/></option>)"));
    EXPECT_THAT(ExpectInverseWithin(scene, 1e-6),
                ::testing::StartsWith("analytic"));
    const std::vector<double> discrete = InverseDifferences(scene)[2];
    scene.m()->opt.enableflags = 0;
    EXPECT_GT(RelativeError(discrete, InverseDifferences(scene)[2]), 1e-6);
  }
}

TEST(Inverse, DifferencesOnlyThePassiveForceOfACallback) {
  const Scene scene =
      DampedSwimmer(R"(><flag invdiscrete="enable"/></option>)");
  scene.m()->tendon_damping[0] = 0;
  mjcb_passive = [](const mjModel*, mjData* d) {
    d->qfrc_passive[6] -= d->xpos[8] * d->qvel[2];
  };
  const absl::Cleanup reset = mj_resetCallbacks;
  const std::string report = ExpectInverseWithin(scene, 1e-6);
  EXPECT_THAT(report, ::testing::HasSubstr("passive forces were differenced"));
  EXPECT_THAT(report, ::testing::Not(::testing::HasSubstr("whole")));
}

// Forward differences, as in mjd_inverseFD.
TEST(Inverse, FallsBackWhole) {
  EXPECT_THAT(
      ExpectInverseWithin(
          DampedSwimmer(R"(><flag diagexact="enable"/></option>)"), 1e-4),
      ::testing::HasSubstr("whole"));
}

TEST(Inverse, NamesAnArrayOfTheWrongSize) {
  const Scene scene = DampedSwimmer("/>");
  std::vector<double> small(3);
  Workspace workspace;
  EXPECT_THAT(
      Inverse(scene.m(), scene.d(), {}, {.DfDv = small}, workspace).message(),
      ::testing::HasSubstr("DfDv has 3 entries"));
}

}  // namespace
}  // namespace mjgrad::testing
