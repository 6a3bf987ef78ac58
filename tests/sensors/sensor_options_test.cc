#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/sensors/fixtures.h"
#include "tests/support/allocations.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

// Rows 0 and 1, then row 2. The gyro has rows 3 to 5, the accelerometer 6 to 8.
constexpr char kTwoResiduals[] =
    R"(<user name="first" dim="2" needstage="acc" cutoff="1e4"/><user name="second" dim="1" needstage="acc"/>)";

void Residuals(const mjModel*, mjData* d, int) {
  double* sensors = d->sensordata;
  sensors[0] = std::sin(d->qpos[7]) * d->ctrl[1] + sensors[4] * sensors[8] +
               3 * d->mocap_pos[2];
  sensors[1] = 2e4 + d->qvel[0];
  sensors[2] = d->qvel[6] * sensors[3];
}

bool FirstResidualsPartials(const mjModel* m, const mjData* d, int sensor,
                            const SensorPartials& partials) {
  if (sensor != 0) return false;
  const mjtSize nx = 2 * m->nv + m->na;
  partials.by_state[6] = std::cos(d->qpos[7]) * d->ctrl[1];
  partials.by_state[nx + m->nv] = 1;
  partials.by_ctrl[1] = std::sin(d->qpos[7]);
  partials.by_sensors[4] = d->sensordata[8];
  partials.by_sensors[8] = d->sensordata[4];
  if (!partials.by.mocap.empty()) partials.by.mocap[2] = 3;
  return true;
}

bool RowsAreZero(const Jacobians& j, int first, int end) {
  return mju_isZero(&j.C[first * j.nx], (end - first) * j.nx) != 0 &&
         mju_isZero(&j.D[first * j.nu], (end - first) * j.nu) != 0;
}

TEST(SensorOptions, ChainASuppliedJacobianAndDifferenceTheRest) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback(Residuals);
  const SensorOptions options = {.user_jacobian = FirstResidualsPartials};
  const Jacobians ours = DifferentiateWith(scene, {.sensors = &options});
  EXPECT_LT(RowError(ours, CentralDifferences(scene), 0, 9), 1e-6);
  EXPECT_TRUE(RowsAreZero(ours, 1, 2));  // It is cut off.
  EXPECT_THAT(ours.report.ToString(),
              ::testing::AllOf(HasSubstr("'second' was differenced"),
                               ::testing::Not(HasSubstr("'first'"))));
}

TEST(SensorOptions, WithEveryJacobianSuppliedAreAnalytic) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback(Residuals);
  const std::array wanted = {0};
  const SensorOptions options = {.wanted = wanted,
                                 .user_jacobian = FirstResidualsPartials};
  std::vector<double> ours(9 * 6);
  std::vector<double> reference(9 * 6);
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {.sensors = &options},
                         {.sensors_by = {.mocap = ours}}, workspace)
                  .ok());
  EXPECT_TRUE(workspace.report().analytic());
  EXPECT_EQ(callback.calls, 1);
  ASSERT_TRUE(
      TransitionByDifferences(scene.m(), scene.d(), {.sensors = &options},
                              {.sensors_by = {.mocap = reference}}, workspace)
          .ok());
  EXPECT_NE(reference[2], 0);
  EXPECT_LT(RelativeError(ours, reference), 1e-6);
}

TEST(SensorOptions, LeaveUnwantedRowsZeroEvenIfAWantedOneReadsThem) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback(Residuals);
  const std::array wanted = {2, 0};
  const SensorOptions options = {.wanted = wanted};
  const Jacobians ours = DifferentiateWith(scene, {.sensors = &options});
  const Jacobians oracle = CentralDifferences(scene);
  EXPECT_LT(RowError(ours, oracle, 0, 2), 1e-6);
  EXPECT_LT(RowError(ours, oracle, 3, 6), 1e-6);
  EXPECT_TRUE(RowsAreZero(ours, 2, 3));
  EXPECT_TRUE(RowsAreZero(ours, 6, 9));
  EXPECT_LT(RelativeError(ours.A, oracle.A), 1e-6);
}

TEST(SensorOptions, SpareTheDynamicsWhenNoWantedSensorNeedsThem) {
  // With this flag the dynamics have no analytic form.
  const Scene scene =
      SensorRig("", R"(<option><flag diagexact="enable"/></option>)");
  const std::array gyro = {0};
  const SensorOptions options = {.wanted = gyro};
  Jacobians ours(scene.m());
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {.sensors = &options},
                         {.C = ours.C, .D = ours.D}, workspace)
                  .ok());
  EXPECT_TRUE(workspace.report().analytic());
  const Jacobians oracle = CentralDifferences(scene);
  EXPECT_LT(RowError(ours, oracle, 0, 3), 1e-8);

  ours = DifferentiateWith(scene, {.sensors = &options});
  EXPECT_TRUE(ours.report.Has(Note::Kind::kFallback));
  EXPECT_LT(RowError(ours, oracle, 0, 3), 1e-6);
  EXPECT_TRUE(RowsAreZero(ours, 3, 6));
}

TEST(SensorOptions, ThatAreUntrueFailTheCheck) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback(Residuals);
  const auto passes = [&](const SensorOptions& sensors) {
    Jacobians ours = DifferentiateWith(scene, {.sensors = &sensors});
    Workspace workspace;
    TransitionCheck check;
    EXPECT_TRUE(CheckTransition(scene.m(), scene.d(), {}, {.C = ours.C}, check,
                                workspace)
                    .ok());
    EXPECT_TRUE(check.smooth);
    return check.C.error < 1e-5;
  };
  EXPECT_TRUE(passes({.reads = SensorReads{.sensors = true}}));
  EXPECT_FALSE(passes({.reads = SensorReads{.poses = true}}));
  EXPECT_TRUE(passes({.user_jacobian = FirstResidualsPartials}));
  EXPECT_FALSE(passes({.user_jacobian = [](auto...) { return true; }}));
}

TEST(SensorOptions, ThatAreBadGetAnErrorThatNamesTheSensor) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback(Residuals);
  const auto error = [&](const SensorOptions& sensors) {
    Jacobians out(scene.m());
    Workspace workspace;
    const Status status = Transition(
        scene.m(), scene.d(), {.sensors = &sensors}, out.spans(), workspace);
    EXPECT_TRUE(std::isnan(out.C[0]));
    return status.message();
  };
  const auto partial = [](int by_row, double value) {
    return SensorOptions{.user_jacobian = [=](const mjModel*, const mjData*,
                                              int, const SensorPartials& out) {
      out.by_sensors[by_row] = value;
      return true;
    }};
  };
  EXPECT_THAT(error({.wanted = std::array{4}}), HasSubstr("has 4 sensors"));
  EXPECT_THAT(error({.wanted = std::array{-1}}), HasSubstr("holds -1"));
  EXPECT_THAT(error(partial(2, 1)), HasSubstr("by sensor 'second'"));
  EXPECT_THAT(error(partial(3, NAN)), HasSubstr("gave sensor 'first'"));
}

TEST(SensorOptions, AllocateNothingAfterTheFirstCalls) {
  const Scene scene = SensorRig(kTwoResiduals);
  const ScopedSensorCallback callback([](const mjModel* m, mjData* d, int) {
    Residuals(m, d, 0);
    d->sensordata[2] += d->cfrc_ext[17] + d->qfrc_bias[2] + d->cvel[14];
  });
  const SensorOptions options = {.user_jacobian = FirstResidualsPartials};
  Jacobians out(scene.m());
  Workspace workspace;
  const auto call = [&] {
    EXPECT_TRUE(Transition(scene.m(), scene.d(), {.sensors = &options},
                           out.spans(), workspace)
                    .ok());
  };
  call();
  call();
  EXPECT_EQ(CountAllocations(call), 0);
}

}  // namespace
}  // namespace mjgrad::testing
