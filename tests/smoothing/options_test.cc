// `smooth` and `reach` through each way of asking for a derivative.

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/parameters.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/smoothing/slopes.h"
#include "tests/support/allocations.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

// A pusher slides along x towards a puck. They touch at qpos[0] = 0.
constexpr char kPusher[] = R"(
  <mujoco>
    <option timestep="0.001" gravity="0 0 0"/>
    <worldbody>
      <body pos="-0.2 0 0">
        <joint name="pusher" type="slide" axis="1 0 0"/>
        <geom name="pusher" size="0.1" mass="1"/>
      </body>
      <body>
        <joint type="slide" axis="1 0 0"/>
        <geom name="puck" size="0.1" mass="1"/>
        <site name="skin" size="0.11"/>
      </body>
    </worldbody>
    <actuator><motor joint="pusher"/></actuator>
    <sensor><touch site="skin"/><accelerometer site="skin"/></sensor>
  </mujoco>)";

Scene Pusher(double position, double speed) {
  Scene scene = Scene::FromXml(kPusher);
  scene.d()->qpos[0] = position;
  scene.d()->qvel[0] = speed;
  return scene;
}

double PuckSpeed(const RolloutPoint& point, const PointGradient& by) {
  by.state[3] = 1;
  return point.qvel[1];
}

TEST(Smooth, IsExactFarOutsideDeepInsideAndAtRest) {
  const Scene resting = Scene::FromFile(SourcePath("models/tumble.xml"));
  resting.Step(1500);
  ASSERT_EQ(resting.d()->ncon, 4);
  const Scene far = Pusher(-0.01, 1);
  const Scene deep = Pusher(0.01, 1);
  for (const Scene* scene : {&far, &deep, &resting}) {
    const Jacobians smooth = DifferentiateWith(*scene, kSmooth);
    EXPECT_FALSE(smooth.report.Has(Note::Kind::kSmoothed));
    EXPECT_EQ(smooth.A, DifferentiateWith(*scene, {}).A);
  }
}

// With d constant and K and B given, two unit masses meet with
// a = d (B v − K g) / 2 each, where g is taken half a travel earlier.
TEST(Smooth, MatchesTheClosedFormOfOneCrossing) {
  const Scene scene = Pusher(-0.0003, 1);
  mjModel* m = scene.m();
  for (int geom = 0; geom < 2; ++geom) {
    m->geom_condim[geom] = 1;
    m->geom_solimp[mjNIMP * geom] = m->geom_solimp[mjNIMP * geom + 1] = 0.9;
  }
  m->body_invweight0[2] = m->body_invweight0[4] = 1;
  const double h = 0.001;
  const double damping = 2 / (0.9 * 0.02);
  const double stiffness = 0.9 / (0.9 * 0.9 * 0.02 * 0.02);
  const double jump = 0.9 * (damping + stiffness * (0.0007 - 0.0005)) / 2;
  const double slope = h * jump / 0.001;

  Jacobians ours(m);
  ASSERT_EQ(mjgrad_transitionSmooth(m, scene.d(), 1e-6, false, ours.A.data(),
                                    ours.B.data(), nullptr, nullptr),
            0);
  EXPECT_NEAR(ours.a(3, 0), slope, 1e-9 * slope);
  EXPECT_NEAR(ours.a(2, 0), -slope, 1e-9 * slope);
  EXPECT_NEAR(ours.a(3, 1), -slope, 1e-9 * slope);
  EXPECT_NEAR(ours.a(1, 0), h * slope, 1e-9 * h * slope);
  EXPECT_THAT(
      mjgrad_lastReport(),
      HasSubstr("smoothed: the contact of geom 'pusher' and geom 'puck'"));
}

TEST(Smooth, LeavesSensorsAndControlsExact) {
  const Scene scene = Pusher(0.0002, 1);
  const Jacobians exact = DifferentiateWith(scene, {});
  const Jacobians smooth = DifferentiateWith(scene, kSmooth);
  ASSERT_NE(exact.C[0], 0);
  EXPECT_NE(smooth.A, exact.A);
  EXPECT_EQ(smooth.B, exact.B);
  EXPECT_EQ(smooth.C, exact.C);
  EXPECT_EQ(smooth.D, exact.D);
}

TEST(Smooth, RolloutsAndBatchesUseItAndKeepTheirMotion) {
  const Scene scene = Pusher(-0.0054, 1);
  constexpr int kCount = 16;
  Workspace workspace;
  const auto roll = [&](const StepOptions& options,
                        std::vector<double>& by_start) {
    std::vector<double> states(4 * (kCount + 1));
    RolloutResult result = {.by_start = by_start, .states = states};
    EXPECT_TRUE(
        Rollout(scene.m(), scene.d(),
                {.steps = kCount, .final_loss = PuckSpeed, .options = options},
                result, workspace)
            .ok());
    return states;
  };
  std::vector<double> by_start(4);
  const std::vector<double> states = roll({}, by_start);
  EXPECT_EQ(roll({.smooth = true, .reach = 0.05}, by_start), states);
  EXPECT_EQ(roll(kSmooth, by_start), states);
  EXPECT_TRUE(workspace.report().Has(Note::Kind::kSmoothed));
  const double secant = SecantSlope(scene, kCount, 0, 0.001)[3];
  EXPECT_NEAR(by_start[0], secant, 0.1 * std::abs(secant));

  std::vector<double> matrices(16 * (kCount + 1));
  ASSERT_TRUE(TransitionBatch(scene.m(), scene.d(), states,
                              std::vector<double>(kCount + 1), kSmooth,
                              {.A = matrices}, {&workspace, 1})
                  .ok());
  scene.Step(5);
  const Jacobians crossing = DifferentiateWith(scene, kSmooth);
  ASSERT_GT(crossing.a(3, 0), 1);
  EXPECT_NEAR(matrices[16 * 5 + 12], crossing.a(3, 0), 1e-9);
}

// A larger pusher is a pusher that starts nearer.
TEST(Smooth, SeesAGeomsSizeMoveTheImpact) {
  const std::unique_ptr<mjSpec, void (*)(mjSpec*)> spec(
      mj_parseXMLString(kPusher, nullptr, nullptr, 0), mj_deleteSpec);
  Parameters parameters;
  ASSERT_TRUE(
      parameters
          .Select(spec.get(), std::vector<std::string>{"geom/pusher/size"})
          .ok());
  const Scene scene = Pusher(-0.0054, 1);
  const Scene start(mj_copyModel(nullptr, parameters.model()));
  mj_copyState(start.m(), scene.d(), start.d(), mjSTATE_INTEGRATION);
  std::vector<double> by_size(parameters.size());
  RolloutResult result = {.by_parameters = by_size};
  Workspace workspace;
  ASSERT_TRUE(Rollout(parameters.model(), start.d(),
                      {.steps = 16,
                       .final_loss = PuckSpeed,
                       .options = kSmooth,
                       .parameters = &parameters},
                      result, workspace)
                  .ok());
  const double secant = SecantSlope(scene, 16, 0, 0.001)[3];
  EXPECT_NEAR(by_size[0] / parameters.values_by_coordinates()[0], secant,
              0.1 * std::abs(secant));
}

TEST(Smooth, SeesAMocapBodyMoveTheImpact) {
  const Scene scene = Scene::FromXml(R"(
    <mujoco><worldbody>
      <body mocap="true"><geom type="box" size="1 1 0.1"/></body>
      <body pos="0 0 0.201"><joint type="slide"/><geom size="0.1"/></body>
    </worldbody></mujoco>)");
  scene.d()->qvel[0] = -1;
  std::vector<double> a(4);
  std::vector<double> by_mocap(12);
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), kSmooth,
                         {.A = a, .next_state_by = {.mocap = by_mocap}},
                         workspace)
                  .ok());
  ASSERT_LT(a[2], -10);
  EXPECT_NEAR(by_mocap[6 + 2], -a[2], 1e-9);
}

TEST(Smooth, HonoursAContactFilterThatKnowsOnlyItsOwnModel) {
  static const mjModel* known = nullptr;
  const Scene scene = Pusher(-0.0003, 1);
  known = scene.m();
  mjcb_contactfilter = [](const mjModel* m, mjData*, int, int) {
    return m == known ? 1 : 0;
  };
  const Jacobians filtered = DifferentiateWith(scene, kSmooth);
  mjcb_contactfilter = nullptr;
  EXPECT_EQ(filtered.a(3, 0), 0);
  EXPECT_GT(DifferentiateWith(scene, kSmooth).a(3, 0), 1);
}

TEST(Smooth, SaysSoWhenDifferencesReplaceIt) {
  const Scene scene = Pusher(-0.0003, 1);
  Jacobians out(scene.m());
  Workspace workspace;
  ASSERT_TRUE(TransitionByDifferences(scene.m(), scene.d(), kSmooth,
                                      out.spans(), workspace)
                  .ok());
  EXPECT_THAT(workspace.report().ToString(), HasSubstr("not smoothed"));
}

TEST(Smooth, AllocatesNothingAfterWarmUp) {
#ifdef MJGRAD_SANITIZED
  GTEST_SKIP() << "the sanitizer owns the allocator";
#endif
  const Scene start = Scene::FromFile(SampleModelPath("humanoid/humanoid.xml"));
  const Scene scene = start.Copy();
  Jacobians out(scene.m());
  Workspace workspace;
  int smoothed = 0;
  const auto fall = [&] {
    mj_copyState(scene.m(), start.d(), scene.d(), mjSTATE_INTEGRATION);
    for (int step = 0; step < 200; ++step) {
      const Status status =
          Transition(scene.m(), scene.d(), {.smooth = true, .reach = 0.01},
                     out.spans(), workspace);
      smoothed += status.ok() && workspace.report().Has(Note::Kind::kSmoothed);
      scene.Step();
    }
  };
  EXPECT_GT(CountAllocations(fall), 0);
  fall();
  EXPECT_EQ(CountAllocations(fall), 0);
  EXPECT_GT(smoothed, 150);
}

TEST(Reach, PullsOnlyWithinItsDistance) {
  for (const double speed : {0.0, 1.0}) {
    const Scene scene = Pusher(-0.02, speed);
    EXPECT_EQ(DifferentiateWith(scene, kSmooth).a(3, 0), 0);
    EXPECT_EQ(
        DifferentiateWith(scene, {.smooth = true, .reach = 0.019}).a(3, 0), 0);
    const Jacobians near =
        DifferentiateWith(scene, {.smooth = true, .reach = 0.03});
    EXPECT_THAT(near.report.ToString(), HasSubstr("within reach"));
    EXPECT_GT(near.a(3, 0), 0);
    EXPECT_GT(near.a(3, 2), 0);
    EXPECT_NEAR(near.a(2, 0), -near.a(3, 0), 1e-12);
  }
}

// Two equal masses that stay in reach come to share a displacement.
TEST(Reach, DoesNotRing) {
  const std::vector<double> slope =
      ChainSlope(Pusher(-0.02, 0), 600, 0, {.smooth = true, .reach = 0.05})
          .slope;
  EXPECT_NEAR(slope[0], 0.5, 0.01);
  EXPECT_NEAR(slope[1], 0.5, 0.01);
}

TEST(Reach, RefusesBadValues) {
  const Scene scene = Pusher(-0.02, 0);
  Jacobians out(scene.m());
  Workspace workspace;
  for (const StepOptions& options :
       {StepOptions{.reach = 0.1}, StepOptions{.smooth = true, .reach = -1},
        StepOptions{.smooth = true,
                    .reach = std::numeric_limits<double>::quiet_NaN()}}) {
    EXPECT_THAT(
        Transition(scene.m(), scene.d(), options, out.spans(), workspace)
            .message(),
        HasSubstr("reach"));
    EXPECT_TRUE(std::isnan(out.A[0]));
  }
}

}  // namespace
}  // namespace mjgrad::testing
