// Callbacks that act only on the mjModel or the mjData that they know, as those
// of MuJoCo MPC do.

#include <mujoco/mujoco.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/hessian.h"
#include "mjgrad/linearized_batch.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/mujoco_plugins/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr const char* kSlider = R"(<worldbody><body>
  <joint name="z" type="slide"/><geom size="0.1" mass="1"/></body></worldbody>)";

class KeyedCallback : public ::testing::Test {
 protected:
  static Scene Slider(const std::string& sections = "") {
    return Own(Scene::FromXml("<mujoco>" + sections + kSlider + "</mujoco>"));
  }

  static Scene Own(Scene scene) {
    own_model = scene.m();
    own_data = scene.d();
    own_qpos = scene.d()->qpos;
    return scene;
  }

  // It does not even look at the data that it is given.
  static void Spring(const mjModel* m, mjData* d) {
    if (m == own_model && d == own_data) d->qfrc_passive[0] -= 1000 * *own_qpos;
  }

  static void SenseSquare(const mjModel* m, mjData* d, int /*stage*/) {
    if (m == own_model) d->sensordata[0] = d->xpos[5] * d->xpos[5];
  }

  void TearDown() override { mj_resetCallbacks(); }

  static inline const mjModel* own_model = nullptr;
  static inline const mjData* own_data = nullptr;
  static inline const double* own_qpos = nullptr;
};

TEST_F(KeyedCallback, GivesTheSlopeOfAPassiveForceAndLeavesTheData) {
  for (const char* option : {"", "<option><flag sleep='enable'/></option>"}) {
    const Scene scene = Slider(option);
    mjcb_passive = Spring;
    const char* buffer = static_cast<const char*>(scene.d()->buffer);
    const std::string before(buffer, scene.d()->nbuffer);
    EXPECT_NEAR(Differentiate(scene).a(1, 0), -1000 * 0.002, 1e-7);
    double force_by_position = 0;
    ASSERT_EQ(
        mjgrad_inverse(scene.m(), scene.d(), 1e-6, false, &force_by_position,
                       nullptr, nullptr, nullptr, nullptr, nullptr, nullptr),
        0);
    EXPECT_NEAR(force_by_position, 1000, 1e-4);
    EXPECT_TRUE(std::string(buffer, scene.d()->nbuffer) == before);
    mj_resetCallbacks();
  }
}

TEST_F(KeyedCallback, GivesTheSlopeOfASensorEvenWithSleep) {
  const Scene scene = Slider(R"(<option><flag sleep="enable"/></option>
    <sensor><user dim="1" needstage="pos"/></sensor>)");
  scene.d()->qpos[0] = 0.3;
  mjcb_sensor = SenseSquare;
  EXPECT_NEAR(Differentiate(scene).C[0], 0.6, 1e-5);
  mjcb_sensor = [](const mjModel* m, mjData* d, int stage) {
    if (d == own_data) SenseSquare(m, d, stage);
  };
  EXPECT_NEAR(Differentiate(scene).C[0], 0.6, 1e-5);
}

TEST_F(KeyedCallback, GivesTheSlopeOfAGainAndOfFilteredContact) {
  const Scene scene =
      Slider(R"(<actuator><general joint="z" gaintype="user"/></actuator>
    <worldbody><geom type="plane" size="1 1 1"/></worldbody>)");
  mjcb_act_gain = [](const mjModel*, const mjData* d, int) {
    return d == own_data ? 7.0 : 0.0;
  };
  mjcb_contactfilter = [](const mjModel*, mjData* d, int, int) {
    return d == own_data ? 1 : 0;
  };
  const Jacobians jacobians = Differentiate(scene);
  EXPECT_NEAR(jacobians.b(1, 0), 7 * 0.002, 1e-9);
  EXPECT_NEAR(jacobians.a(1, 0), 0, 1e-9);
}

TEST_F(KeyedCallback, ActsInSubsteps) {
  const Scene scene = Own(WithPlugin("substeps", 2, kSlider));
  mjcb_passive = Spring;
  scene.d()->qpos[0] = -9.81 / 1000;  // It hovers there.
  scene.Step(50);
  for (int i = 0; i < 50; ++i) StepToiOrThrow(scene.m(), scene.d());
  EXPECT_NEAR(scene.d()->qpos[0], -9.81 / 1000, 1e-12);
}

TEST_F(KeyedCallback, ControlsEachStageOfSubstepsUnderRungeKutta) {
  for (const StepFunction& step :
       {StepFunction(mj_step), StepFunction(StepToiOrThrow)}) {
    const Scene scene = Own(WithPlugin("substeps", 2, std::string(kSlider) + R"(
      <option integrator="RK4" timestep="0.01" gravity="0 0 0"/>
      <actuator><motor joint="z"/></actuator>)"));
    scene.d()->qpos[0] = 0.1;
    mjcb_control = [](const mjModel*, mjData* d) {
      if (d == own_data) d->ctrl[0] = -400 * d->qpos[0];
    };
    for (int i = 0; i < 200; ++i) step(scene.m(), scene.d());
    EXPECT_NEAR(scene.d()->qpos[0], 0.1 * std::cos(20 * 2.0), 1e-5);
    mj_resetCallbacks();
  }
}

// The spring is at rest throughout, so only its slope would be missed.
TEST_F(KeyedCallback, OfTheDataIsRefusedWhereTheDataIsConst) {
  const Scene scene = Slider("<option gravity='0 0 0'/>");
  mjcb_passive = Spring;
  Workspace workspace;
  std::array<double, 2> slope;
  RolloutResult result = {.by_start = slope};
  EXPECT_THAT(
      Rollout(scene.m(), scene.d(), {.steps = 3}, result, workspace).message(),
      ::testing::HasSubstr("mjcb_passive acts only on your own"));
  result = {};
  const std::array state = {1.0, 0.0};
  EXPECT_THAT(Rollout(scene.m(), scene.d(),
                      {.steps = 3, .initial_state = state}, result, workspace)
                  .message(),
              ::testing::HasSubstr("mjcb_passive acts only on your own"));
}

TEST_F(KeyedCallback, ThatActsOnlyLaterIsRefusedThere) {
  const Scene scene = Slider();
  mjcb_passive = [](const mjModel* m, mjData* d) {
    if (d->xpos[5] < -0.001) Spring(m, d);
  };
  const char* buffer = static_cast<const char*>(scene.d()->buffer);
  const std::string before(buffer, scene.d()->nbuffer);
  const auto refused = ::testing::HasSubstr("mjcb_passive acts only on your");
  std::array<Workspace, 2> workspaces;
  const auto roll = [&](int steps) {
    const std::vector<const mjData*> starts(8, scene.d());
    const std::vector<RolloutProblem> problems(8, {.steps = steps});
    std::vector<RolloutResult> results(8);
    return RolloutBatch(scene.m(), starts, problems, results, workspaces)
        .message();
  };
  EXPECT_EQ(roll(7), "");
  EXPECT_THAT(roll(8), ::testing::AllOf(refused, ::testing::HasSubstr("p 7")));

  std::array<double, 8> a;
  EXPECT_THAT(
      TransitionBatch(scene.m(), scene.d(), std::array{0.0, 0.0, -0.1, 0.0}, {},
                      {}, {.A = a}, workspaces)
          .message(),
      refused);
  const std::array start = {0.0, 0.0};
  std::array<double, 2> end;
  EXPECT_THAT(LinearizedBatch()
                  .Run(scene.m(), scene.d(), {.environments = 1, .substeps = 9},
                       start, end, workspaces)
                  .message(),
              refused);
  EXPECT_THAT(
      RolloutHvp(scene.m(), scene.d(), {.steps = 9},
                 {.state = std::array{1.0, 0.0}}, {.state = end}, workspaces[0])
          .message(),
      refused);
  EXPECT_TRUE(std::string(buffer, scene.d()->nbuffer) == before);
  EXPECT_EQ(scene.d()->time, 0);
}

// The callback never acts, so each step of each thread borrows the start. It
// lingers there, and so do the readers, for them to meet if they can.
TEST_F(KeyedCallback, LossesAndPoliciesOfABatchSeeTheirSharedStart) {
  const Scene scene = Slider();
  static constexpr std::chrono::microseconds kLinger(200);
  static std::atomic<int> loans;
  loans = 0;
  mjcb_passive = [](const mjModel*, mjData* d) {
    if (d != own_data) return;
    ++loans;
    std::this_thread::sleep_for(kLinger);
  };
  std::atomic<int> misread = 0;
  const auto read = [&](auto&&...) {
    std::this_thread::sleep_for(kLinger);
    if (scene.d()->qpos[0] != 0) ++misread;
    return 0.0;
  };
  const auto roll = [&](const RolloutProblem& problem) {
    std::array<Workspace, 3> workspaces;
    std::array<std::array<double, 2>, 6> slopes;
    std::vector<RolloutResult> results;
    results.reserve(slopes.size());
    for (auto& slope : slopes) results.push_back({.by_start = slope});
    EXPECT_EQ(RolloutBatch(scene.m(), std::vector<const mjData*>(6, scene.d()),
                           std::vector(6, problem), results, workspaces)
                  .message(),
              "");
  };
  roll({.steps = 10, .running_loss = read, .policy = {read, read}});
  EXPECT_GE(loans, 60);
  // A loss may run a batch of its own from the same start.
  roll({.steps = 1, .final_loss = [&](auto&&...) {
          roll({.steps = 1});
          return read();
        }});
  EXPECT_EQ(misread, 0);
}

TEST_F(KeyedCallback, ThatDropsALaterContactIsRefusedThere) {
  const Scene scene = Slider(R"(<worldbody><geom pos="1 0 0" size="0.1"/>
    <geom pos="0 0 -0.201" size="0.1"/><geom pos="2 0 0" size="0.1"/></worldbody>)");
  mjcb_contactfilter = [](const mjModel*, mjData* d, int first, int second) {
    return d == own_data && first * second == 3 ? 1 : 0;
  };
  Workspace workspace;
  RolloutResult result;
  EXPECT_THAT(
      Rollout(scene.m(), scene.d(), {.steps = 9}, result, workspace).message(),
      ::testing::HasSubstr("step 7: mjcb_contactfilter acts only on your own"));
}

TEST_F(KeyedCallback, OfTheModelWorksInARolloutWithSleep) {
  const Scene scene = Slider(R"(<option><flag sleep="enable"/></option>
    <sensor><user dim="1" needstage="pos"/></sensor>)");
  scene.d()->qpos[0] = 0.3;
  mjcb_sensor = SenseSquare;
  std::array<double, 2> sensors;
  RolloutResult result = {.sensors = sensors};
  Workspace workspace;
  ASSERT_EQ(
      Rollout(scene.m(), scene.d(), {.steps = 1}, result, workspace).message(),
      "");
  EXPECT_DOUBLE_EQ(sensors[0], 0.09);
}

}  // namespace
}  // namespace mjgrad::testing
