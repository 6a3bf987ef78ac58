// Callbacks that write what the rest of the step takes as input, or read what
// its sensors give.

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

class UnusualCallback : public ::testing::Test {
 protected:
  struct Writer {
    const char* field;
    mjfGeneric write;
  };

  static double Drag(const mjData* d) {
    return -3 * d->qvel[0] * std::abs(d->qvel[0]) - 20 * d->qpos[0];
  }

  // Each gives the same result however often it is called.
  static std::vector<Writer> Assigners() {
    return {{"qfrc_applied",
             [](const mjModel*, mjData* d) { d->qfrc_applied[0] = Drag(d); }},
            {"xfrc_applied",
             [](const mjModel*, mjData* d) { d->xfrc_applied[8] = Drag(d); }},
            {"ctrl", [](const mjModel*, mjData* d) { d->ctrl[0] = Drag(d); }},
            {"ctrl", [](const mjModel*, mjData* d) { d->ctrl[0] = 0.25; }},
            {"act", [](const mjModel*, mjData* d) { d->act[0] = Drag(d); }}};
  }

  // A ball that falls at 1 m/s, 2 mm above the floor. A step takes 10 ms.
  static Scene Start(const std::string& option = "contype='0'",
                     const std::string& integrator = "Euler") {
    Scene scene = Scene::FromXml(
        "<mujoco><size nuserdata='1'/><option timestep='.01' integrator='" +
        integrator + "'/><default><geom conaffinity='0' " + option +
        R"(/></default><worldbody>
      <geom type="plane" size="1 1 1" pos="0 0 -.102" conaffinity="1"/>
      <body><joint name="z" type="slide"/><geom size=".1" mass="1"/>
        <site name="s"/></body></worldbody>
      <actuator><motor joint="z"/>
        <general joint="z" dyntype="filter" dynprm=".1" biastype="user"/>
      </actuator>
      <sensor><force site="s"/><accelerometer site="s"/><user dim="1"/>
        <framepos objtype="site" objname="s"/><jointvel joint="z"/></sensor>
      </mujoco>)");
    scene.d()->qvel[0] = -1;
    return scene;
  }

  static Jacobians Ours(const Scene& scene, const StepOptions& options = {}) {
    Jacobians out(scene.m());
    Workspace workspace;
    const Status status =
        Transition(scene.m(), scene.d(), options, out.spans(), workspace);
    EXPECT_EQ(status.message(), "");
    out.report = workspace.report();
    return out;
  }

  // The final height, after ten of MuJoCo's steps.
  static double Height(const Scene& start, double nudge) {
    const Scene scene = start.Copy();
    scene.d()->qvel[0] += nudge;
    scene.Step(10);
    return scene.d()->qpos[0];
  }

  static void ExpectRolloutOfMujoco(const Scene& scene) {
    std::array<double, 3> slope;
    RolloutResult result = {.by_start = slope};
    Workspace workspace;
    const Loss height = [](const RolloutPoint& at, const PointGradient& by) {
      by.state[0] = 1;
      return at.qpos[0];
    };
    ASSERT_TRUE(Rollout(scene.m(), scene.d(),
                        {.steps = 10, .final_loss = height}, result, workspace)
                    .ok());
    EXPECT_NEAR(result.loss, Height(scene, 0), 1e-12);
    EXPECT_NEAR(slope[1], (Height(scene, 1e-6) - Height(scene, -1e-6)) / 2e-6,
                1e-7);
  }

  void TearDown() override { mj_resetCallbacks(); }
};

// After mj_forward the callback writes the very values that are there.
TEST_F(UnusualCallback, HasTheSlopesOfWholeSteps) {
  for (const char* integrator : {"Euler", "implicitfast", "RK4"}) {
    for (const auto& [field, write] : Assigners()) {
      for (const bool forward : {true, false}) {
        SCOPED_TRACE(std::string(field) + ", " + integrator);
        const Scene scene = Start("contype='0'", integrator);
        mjcb_passive = write;
        if (forward) mj_forward(scene.m(), scene.d());
        const Jacobians expected = CentralDifferences(scene);
        for (const StepOptions& options :
             {StepOptions{}, StepOptions{.smooth = true},
              StepOptions{.time_of_impact = true}}) {
          const Jacobians ours = Ours(scene, options);
          EXPECT_LT(RelativeError(ours, expected), 1e-6);
          EXPECT_THAT(ours.report.ToString(),
                      ::testing::HasSubstr(std::string("writes ") + field));
        }
        mj_resetCallbacks();
      }
    }
  }
}

TEST_F(UnusualCallback, HasTheProductsOfWholeSteps) {
  for (const auto& [field, write] : Assigners()) {
    SCOPED_TRACE(field);
    const Scene scene = Start();
    mjcb_passive = write;
    mj_forward(scene.m(), scene.d());
    const Jacobians expected = CentralDifferences(scene);
    Workspace workspace;
    std::array<double, 3> state;
    std::array<double, 2> ctrl;
    const std::array velocity = {0.0, 1.0, 0.0};
    ASSERT_TRUE(TransitionJvp(scene.m(), scene.d(), {},
                              {velocity, std::array{1.0, 0.0}}, {state},
                              workspace)
                    .ok());
    EXPECT_NEAR(state[1], expected.a(1, 1) + expected.b(1, 0), 1e-8);
    ASSERT_TRUE(TransitionVjp(scene.m(), scene.d(), {}, {velocity},
                              {state, ctrl}, workspace)
                    .ok());
    EXPECT_NEAR(state[1], expected.a(1, 1), 1e-8);
    EXPECT_NEAR(ctrl[0], expected.b(1, 0), 1e-8);
    mj_resetCallbacks();
  }
}

TEST_F(UnusualCallback, HasTheSlopesOfASplitStep) {
  for (const auto& [field, write] : Assigners()) {
    const Scene scene = Start("contype='1'");
    mjcb_passive = write;
    mj_forward(scene.m(), scene.d());
    const Jacobians ours = Ours(scene, {.time_of_impact = true});
    EXPECT_FALSE(ours.report.events().empty());
    EXPECT_LT(RelativeError(ours, CentralDifferences(scene, StepToiOrThrow)),
              1e-6)
        << field;
    mj_resetCallbacks();
  }
}

// At rest, every value that these write is zero.
TEST_F(UnusualCallback, HasTheSlopesOfAMotion) {
  for (const auto& [field, write] : Assigners()) {
    for (const double speed : {0.0, -1.0}) {
      SCOPED_TRACE(field);
      const Scene scene = Start();
      scene.m()->opt.gravity[2] = 0;
      scene.d()->qvel[0] = speed;
      mjcb_passive = write;
      ExpectRolloutOfMujoco(scene);
      Workspace workspace;
      std::array<double, 9> a;
      ASSERT_TRUE(TransitionBatch(scene.m(), scene.d(),
                                  std::array{0.0, speed, 0.0}, {}, {}, {.A = a},
                                  {&workspace, 1})
                      .ok());
      EXPECT_LT(RelativeError(a, CentralDifferences(scene).A), 1e-6);
      mj_resetCallbacks();
    }
  }
}

TEST_F(UnusualCallback, MayBeAnActuators) {
  const Scene scene = Start();
  mjcb_act_bias = [](const mjModel*, const mjData* d, int) {
    d->xfrc_applied[8] = Drag(d);
    return 0.0;
  };
  mj_forward(scene.m(), scene.d());
  EXPECT_LT(RelativeError(Ours(scene), CentralDifferences(scene)), 1e-6);
}

// These give another result if they are called again.
TEST_F(UnusualCallback, MayAddToAForceOrKeepAMemory) {
  const std::array<Writer, 2> writers = {
      {{"qfrc_applied",
        [](const mjModel*, mjData* d) { d->qfrc_applied[0] += Drag(d); }},
       {"userdata", [](const mjModel*, mjData* d) {
          d->qfrc_passive[0] += std::pow(d->qvel[0] - d->userdata[0], 2);
          d->userdata[0] = d->qvel[0];
        }}}};
  for (const auto& [field, write] : writers) {
    SCOPED_TRACE(field);
    const Scene scene = Start();
    mjcb_passive = write;
    const Jacobians expected = CentralDifferences(scene);
    EXPECT_LT(RelativeError(Ours(scene), expected), 1e-6);
    EXPECT_LT(RelativeError(Ours(scene, {.centered = false}).A, expected.A),
              1e-6);

    // A rollout forgets that at each step, and says so.
    Workspace workspace;
    RolloutResult result;
    ASSERT_TRUE(
        Rollout(scene.m(), scene.d(), {.steps = 2}, result, workspace).ok());
    EXPECT_THAT(workspace.report().ToString(),
                ::testing::HasSubstr(std::string("writes ") + field));
    mj_resetCallbacks();
  }
}

TEST_F(UnusualCallback, MayPassAValueToASensor) {
  static double drag = 0;
  const Scene scene = Start();
  mjcb_passive = [](const mjModel*, mjData* d) {
    d->qfrc_passive[0] += drag = Drag(d);
  };
  mjcb_sensor = [](const mjModel*, mjData* d, int) { d->sensordata[6] = drag; };
  const Jacobians ours = Ours(scene);
  EXPECT_NEAR(ours.C[6 * 3], -20, 1e-6);
  EXPECT_NEAR(ours.C[6 * 3 + 1], -6, 1e-6);
}

TEST_F(UnusualCallback, MayBeASensorsWithAMemory) {
  const Scene scene = Start();
  mjcb_sensor = [](const mjModel*, mjData* d, int) {
    d->sensordata[6] = std::pow(d->qvel[0] - d->userdata[0], 2);
    d->userdata[0] = d->qvel[0];
  };
  EXPECT_NEAR(Ours(scene).C[6 * 3 + 1], -2, 1e-6);
}

// Under RK4, MuJoCo's sensors keep the values of the step's start.
TEST_F(UnusualCallback, MayReadSensors) {
  const std::array<void (*)(), 2> installers = {
      [] {
        mjcb_passive = [](const mjModel*, mjData* d) {
          d->qfrc_passive[0] -= 200 * d->sensordata[9];
        };
      },
      [] {
        mjcb_act_bias = [](const mjModel*, const mjData* d, int) {
          return 5 * d->sensordata[10] * d->qvel[0];
        };
      }};
  for (const char* integrator : {"Euler", "RK4"}) {
    for (const auto install : installers) {
      SCOPED_TRACE(integrator);
      const Scene scene = Start("contype='0'", integrator);
      install();
      const Jacobians expected = CentralDifferences(scene);
      EXPECT_LT(RelativeError(Ours(scene), expected), 1e-6);

      // None of these asks for sensors.
      Workspace workspace;
      std::array<double, 9> a;
      ASSERT_TRUE(
          Transition(scene.m(), scene.d(), {}, {.A = a}, workspace).ok());
      EXPECT_LT(RelativeError(a, expected.A), 1e-6);
      std::array<double, 3> product;
      ASSERT_TRUE(TransitionJvp(scene.m(), scene.d(), {},
                                {std::array{1.0, 1.0, 0.0}}, {product},
                                workspace)
                      .ok());
      EXPECT_NEAR(product[1], expected.a(1, 0) + expected.a(1, 1), 1e-8);
      ExpectRolloutOfMujoco(scene);
      std::array<double, 6> acceleration;
      ASSERT_TRUE(WholeBody(scene.m(), scene.d(),
                            {.frames = std::array{Frame::Body(1)}},
                            {.acceleration = acceleration}, workspace)
                      .ok());
      mj_forward(scene.m(), scene.d());
      EXPECT_NEAR(
          std::accumulate(acceleration.begin(), acceleration.end(), 0.0),
          scene.d()->qacc[0], 1e-12);
      mj_resetCallbacks();
    }
  }
}

// mjcb_passive runs before the velocity's sensors.
TEST_F(UnusualCallback, MayReadTheSensorsOfTheStepBefore) {
  const Scene scene = Start();
  mjcb_passive = [](const mjModel*, mjData* d) {
    d->qfrc_passive[0] += 5 * d->sensordata[10] * d->qvel[0];
  };
  scene.Step();
  const double lagging = scene.d()->sensordata[10];
  ASSERT_EQ(lagging, -1);
  EXPECT_NEAR(Ours(scene).a(1, 1), 1 + 0.01 * 5 * lagging, 1e-8);

  std::array<double, 33> states;
  RolloutResult result = {.states = states};
  Workspace workspace;
  ASSERT_TRUE(Rollout(scene.m(), scene.d(), {.steps = 10, .uses_sensors = true},
                      result, workspace)
                  .ok());
  EXPECT_NEAR(states[30], Height(scene, 0), 1e-12);
}

// The force sensor reads m (a − g) − xfrc_applied.
TEST_F(UnusualCallback, HasTheSlopesOfInverseDynamics) {
  const Scene scene = Start();
  mjcb_passive = Assigners()[1].write;
  for (const bool forward : {false, true}) {
    if (forward) mj_forward(scene.m(), scene.d());
    std::array<std::array<double, 11>, 3> by;
    ASSERT_EQ(mjgrad_inverse(scene.m(), scene.d(), 1e-7, false, nullptr,
                             nullptr, nullptr, by[0].data(), by[1].data(),
                             by[2].data(), nullptr),
              0);
    EXPECT_NEAR(by[0][2], 20, 1e-6);
    EXPECT_NEAR(by[1][2], 6, 1e-6);
    EXPECT_NEAR(by[2][2], 1, 1e-6);
  }
}

}  // namespace
}  // namespace mjgrad::testing
