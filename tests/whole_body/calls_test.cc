// How the calls treat their caller: prerequisites, callbacks, sleep and errors.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "mjgrad/mjgrad.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"
#include "tests/whole_body/fixtures.h"

namespace mjgrad::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsNan;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A pendulum on a static stand, one on a mocap body, and a sleeping box.
constexpr char kSleepy[] = R"(<mujoco>
  <option><flag sleep="enable"/></option>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body name="stand" pos="1 0 2" euler="20 30 40"><geom size=".05"/>
      <body pos="0 .3 0"><joint name="swing" type="ball"/>
        <geom size=".05" pos=".3 0 0"/></body></body>
    <body mocap="true" pos="-1 0 2"><geom size=".05"/>
      <body pos="0 .3 0"><joint name="carried" axis="0 1 0"/>
        <geom size=".05" pos=".3 0 0"/></body></body>
    <body name="box" pos="0 2 .0999" sleep="init"><freejoint/>
      <geom type="box" size=".1 .1 .1"/></body>
  </worldbody>
  <actuator><motor joint="carried"/></actuator></mujoco>)";

std::string Bytes(const mjData* d) {
  return std::string(reinterpret_cast<const char*>(d), sizeof(mjData)) +
         std::string(static_cast<const char*>(d->buffer), d->nbuffer);
}

// Makes each kind of call, and expects that not one byte of `d` changes.
void CallEverything(const mjModel* m, mjData* d) {
  const std::string before = Bytes(d);
  const std::vector<Frame> frames = AllFrames(m);
  Vector drift(6 * frames.size()), estimate = drift, acceleration = drift;
  Vector jacp(3 * m->nv);
  Workspace workspace;
  EXPECT_EQ(WholeBody(m, d, {.frames = frames},
                      {.drift = drift, .acceleration = acceleration}, workspace)
                .message(),
            "");
  EXPECT_TRUE(
      EstimateJacobianRates(m, d, frames, {}, {.drift = estimate}, workspace)
          .ok());
  EXPECT_LT(Distance(drift, estimate), 1e-7);
  EXPECT_EQ(mjgrad_jacDot(m, d, jacp.data(), nullptr, d->xipos + 6, 2), 0);
  EXPECT_TRUE(Bytes(d) == before);
}

TEST(Acceleration, OfAFallingBallIsGravityWithNoPriorCall) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <body><freejoint/><geom size=".1"/></body></worldbody></mujoco>)");
  Randomize(scene, 1);
  const Frame frames[] = {Frame::Body(1), Frame::SubtreeCom(0)};
  Vector acceleration(12);
  Workspace workspace;
  ASSERT_TRUE(WholeBody(scene.m(), scene.d(), {.frames = frames},
                        {.acceleration = acceleration}, workspace)
                  .ok());
  EXPECT_LT(Distance(acceleration,
                     Vector{0, 0, 0, 0, 0, -9.81, 0, 0, 0, 0, 0, -9.81}),
            1e-12);
}

TEST(Acceleration, IsThatOfForwardDynamicsInContact) {
  const Scene scene = Scene::FromFile(SampleModelPath("humanoid/humanoid.xml"));
  scene.d()->ctrl[3] = 0.4;
  scene.d()->xfrc_applied[6] = 20;
  scene.Step(20);
  const std::vector<Frame> frames = AllFrames(scene.m());
  Vector found(6 * frames.size()), given = found;
  Workspace workspace;
  ASSERT_TRUE(WholeBody(scene.m(), scene.d(), {.frames = frames},
                        {.acceleration = found}, workspace)
                  .ok());
  mj_forward(scene.m(), scene.d());
  ASSERT_GT(scene.d()->ncon, 0);
  ASSERT_TRUE(WholeBody(scene.m(), scene.d(),
                        {.frames = frames, .qacc = Qacc(scene)},
                        {.acceleration = given}, workspace)
                  .ok());
  EXPECT_LT(Distance(found, given), 1e-10);
}

TEST(Calls, LeaveARolloutAloneFromInsideTheControlCallback) {
  const Scene plain = Scene::FromXml(kSleepy);
  const Scene controlled = plain.Copy();
  plain.Step(20);
  static int calls;
  calls = 0;
  mjcb_control = [](const mjModel* m, mjData* d) {
    ++calls;
    CallEverything(m, d);
  };
  controlled.Step(20);
  mjcb_control = nullptr;
  EXPECT_EQ(calls, 20);
  EXPECT_EQ(controlled.d()->ntree_awake, 2);
  EXPECT_GT(Largest(Qvel(plain)), 0.1);
  EXPECT_EQ(Distance(Qvel(controlled), Qvel(plain)), 0);
}

TEST(Calls, SeeEditsToSleepingStaticAndMocapBodies) {
  const Scene scene = Scene::FromXml(kSleepy);
  const std::vector<Frame> frames = AllFrames(scene.m());
  Vector rate(6 * frames.size() * scene.m()->nv), estimate = rate;
  Workspace workspace;
  for (int seed = 0; seed < 2; ++seed) {
    Randomize(scene, seed);
    scene.m()->body_pos[3] += 0.5;
    ASSERT_EQ(scene.d()->ntree_awake, 2);
    ASSERT_TRUE(WholeBody(scene.m(), scene.d(), {.frames = frames},
                          {.jacobian_rate = rate}, workspace)
                    .ok());
    ASSERT_TRUE(EstimateJacobianRates(scene.m(), scene.d(), frames, {},
                                      {.jacobian_rate = estimate}, workspace)
                    .ok());
    const Vector expected = EngineJacobianRates(scene, frames);
    EXPECT_LT(Distance(rate, expected), 1e-10);
    EXPECT_LT(Distance(estimate, expected), 1e-7);
  }
}

TEST(Calls, AcceptAModelWithoutJoints) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <body><geom size="1"/></body><body><geom size="1"/></body>
    </worldbody></mujoco>)");
  CallEverything(scene.m(), scene.d());
}

class BadInput : public ::testing::Test {
 protected:
  // The error that both the analytic call and the estimator give.
  std::string ErrorFor(const mjModel* m, const mjData* d, const Frame& frame,
                       int size = 6) {
    Vector drift(size), estimate(size);
    const std::string error =
        WholeBody(m, d, {.frames = {&frame, 1}}, {.drift = drift}, workspace)
            .message();
    EXPECT_EQ(EstimateJacobianRates(m, d, {&frame, 1}, {}, {.drift = estimate},
                                    workspace)
                  .message(),
              error);
    if (!error.empty()) {
      EXPECT_THAT(drift, Each(IsNan()));
      EXPECT_THAT(estimate, Each(IsNan()));
    }
    return error;
  }

  const Scene scene = Scene::FromXml(kSleepy);
  mjModel* const m = scene.m();
  mjData* const d = scene.d();
  Workspace workspace;
};

TEST_F(BadInput, IsNamed) {
  const Frame good = Frame::Body(2);
  EXPECT_THAT(ErrorFor(nullptr, d, good), HasSubstr("mjModel is null"));
  EXPECT_THAT(ErrorFor(m, nullptr, good), HasSubstr("mjData is null"));
  EXPECT_THAT(ErrorFor(m, d, good, 5), HasSubstr("drift has 5 entries"));
  EXPECT_THAT(ErrorFor(m, d, Frame::Site(0)), HasSubstr("no site 0"));
  EXPECT_THAT(ErrorFor(m, d, Frame::Geom(-1)), HasSubstr("mj_name2id"));
  EXPECT_THAT(ErrorFor(m, d, Frame::SubtreeCom(6)), HasSubstr("no body 6"));
  EXPECT_THAT(ErrorFor(m, d, Frame::Point(1, {0, kNan, 0})),
              HasSubstr("point is not finite"));
  m->body_mass[5] = 1;
  EXPECT_THAT(ErrorFor(m, d, Frame::SubtreeCom(5)), HasSubstr("mj_setConst"));
  m->body_mass[5] = 0;
  EXPECT_THAT(ErrorFor(m, d, Frame::SubtreeCom(5)),
              HasSubstr("body 'box' has no mass"));
  d->qvel[1] = kNan;
  EXPECT_THAT(ErrorFor(m, d, good), HasSubstr("qvel[1] of joint 'swing'"));
}

TEST_F(BadInput, InOptionsIsNamed) {
  const Frame frames[] = {Frame::Body(2)};
  Vector six(6), qacc(m->nv, kNan);
  EXPECT_THAT(
      EstimateJacobianRates(m, d, frames, {.eps = 0}, {.drift = six}, workspace)
          .message(),
      HasSubstr("eps is 0"));
  EXPECT_THAT(WholeBody(m, d, {.qacc = six}, {}, workspace).message(),
              HasSubstr("qacc has 6 entries"));
  EXPECT_THAT(WholeBody(m, d, {.qacc = qacc}, {}, workspace).message(),
              HasSubstr("qacc[0] of joint 'swing'"));
  EXPECT_THAT(WholeBody(m, d, {.centroidal_body = 9}, {.centroidal_drift = six},
                        workspace)
                  .message(),
              HasSubstr("centroidal_body: there is no body 9"));
}

TEST_F(BadInput, InControlsMattersOnlyToForwardDynamics) {
  const Frame frames[] = {Frame::Body(2)};
  Vector six(6);
  d->ctrl[0] = kNan;
  EXPECT_EQ(ErrorFor(m, d, frames[0]), "");
  EXPECT_THAT(
      WholeBody(m, d, {.frames = frames}, {.acceleration = six}, workspace)
          .message(),
      HasSubstr("ctrl[0]"));
}

TEST_F(BadInput, FailsJacDotWithAWarning) {
  static int warnings;
  warnings = 0;
  const auto previous = mju_user_warning;
  mju_user_warning = [](const char*) { ++warnings; };
  Vector jacp(3 * m->nv), jacr = jacp;
  EXPECT_NE(mjgrad_jacDot(m, d, jacp.data(), jacr.data(), d->xpos, 99), 0);
  EXPECT_THAT(mjgrad_lastError(), HasSubstr("no body 99"));
  EXPECT_THAT(jacp, Each(IsNan()));
  EXPECT_THAT(jacr, Each(IsNan()));
  EXPECT_NE(mjgrad_jacDot(m, d, jacp.data(), nullptr, nullptr, 1), 0);
  EXPECT_THAT(mjgrad_lastError(), HasSubstr("point is null"));
  EXPECT_NE(mjgrad_jacDot(nullptr, d, jacp.data(), nullptr, d->xpos, 1), 0);
  mju_user_warning = previous;
  EXPECT_EQ(warnings, 3);
}

}  // namespace
}  // namespace mjgrad::testing
