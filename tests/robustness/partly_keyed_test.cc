// Callbacks that act on every mjData and mjModel, but add a term for the
// caller's; and those with noise or a memory, which must not be taken for such.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/hessian.h"
#include "mjgrad/linearized_batch.h"
#include "mjgrad/parameters.h"
#include "mjgrad/rollout.h"
#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "plugin/parameters/spec_index.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;
using Term = std::function<double(const mjModel*, const mjData*)>;

// A ball that is pressed into the floor, with every kind of callback.
std::string PressedBall(const std::string& extra = "") {
  return "<mujoco>" + extra + R"(<worldbody>
    <geom type="plane" size="1 1 1" pos="0 0 -0.099"/>
    <body name="ball"><joint name="z" type="slide"/><geom size="0.1"/></body>
    <body mocap="true"/></worldbody>
    <actuator><general joint="z" dyntype="user" gaintype="user" biastype="user"/>
      <motor joint="z"/></actuator>
    <sensor><user dim="1" needstage="acc"/><jointvel joint="z"/></sensor>
    <keyframe><key act="0.5" ctrl="0.1 0"/></keyframe></mujoco>)";
}

class PartlyKeyed : public ::testing::Test {
 protected:
  static inline Term term;

  // Each callback has an effect of its own, and adds `term` to it.
  struct Kind {
    const char* name;
    void (*install)();
  };

  template <mjtNum* mjData::* kField, int kIndex>
  static constexpr Kind kPassive = {"mjcb_passive", [] {
                                      mjcb_passive = [](const mjModel* m,
                                                        mjData* d) {
                                        d->qfrc_passive[0] += 1 - d->qvel[0];
                                        (d->*kField)[kIndex] += term(m, d);
                                      };
                                    }};

  template <mjfAct* kCallback>
  static void InstallForActuators() {
    *kCallback = [](const mjModel* m, const mjData* d, int) {
      return 1 + d->qpos[0] + term(m, d);
    };
  }

  static constexpr Kind kSensor = {
      "mjcb_sensor", [] {
        mjcb_sensor = [](const mjModel* m, mjData* d, int) {
          d->sensordata[0] = 1 + d->qpos[0] + term(m, d);
        };
      }};

  static std::vector<Kind> Kinds(bool with_filter = true) {
    std::vector<Kind> kinds = {
        kPassive<&mjData::qfrc_passive, 0>,
        kSensor,
        {"mjcb_act_dyn", InstallForActuators<&mjcb_act_dyn>},
        {"mjcb_act_gain", InstallForActuators<&mjcb_act_gain>},
        {"mjcb_act_bias", InstallForActuators<&mjcb_act_bias>}};
    if (!with_filter) return kinds;
    kinds.push_back({"mjcb_contactfilter", [] {
                       mjcb_contactfilter = [](const mjModel* m, mjData* d, int,
                                               int) {
                         return term(m, d) > 0 ? 0 : 1;
                       };
                     }});
    return kinds;
  }

  static Scene Start(const std::string& extra = "") {
    Scene scene = Scene::FromXml(PressedBall(extra));
    mj_resetDataKeyframe(scene.m(), scene.d(), 0);
    return scene;
  }

  static void Use(const Kind& kind, Term added) {
    mj_resetCallbacks();
    term = std::move(added);
    kind.install();
  }

  static Term OnlyFor(const void* key, const Term& added) {
    return [=](const mjModel* m, const mjData* d) {
      return m == key || d == key ? added(m, d) : 0;
    };
  }

  static double Constant(const mjModel*, const mjData*) { return 2; }

  static std::string Roll(const Scene& scene, const StepOptions& options = {}) {
    Workspace workspace;
    std::array<double, 3> slope;
    RolloutResult result = {.by_start = slope};
    return Rollout(scene.m(), scene.d(), Problem(options), result, workspace)
        .message();
  }

  static RolloutProblem Problem(const StepOptions& options = {}) {
    RolloutProblem problem = {
        .steps = 3,
        .final_loss =
            [](const RolloutPoint& point, const PointGradient& by) {
              by.sensordata[0] = by.sensordata[1] = 1;
              return point.sensordata[0] + point.sensordata[1];
            },
        .uses_sensors = true};
    problem.options = options;
    return problem;
  }

  // The errors of the calls that follow a motion, of three steps at the start's
  // height. The batches share the data between two threads.
  static std::vector<std::string> ErrorsOfMotions(const Scene& scene,
                                                  std::size_t threads = 2) {
    const mjModel* m = scene.m();
    const mjData* d = scene.d();
    std::vector<Workspace> workspaces(threads);
    const std::array<double, 9> states = {0, 0, 0.5, 0, 0, 0.5, 0, 0, 0.5};
    std::array<double, 27> a;
    std::array<double, 18> c;
    std::vector<RolloutResult> results(2);
    const BatchProblem batch = {.environments = 1,
                                .substeps = 3,
                                .sensors = BatchProblem::Sensors::kAfterAction};
    std::vector<double> row(LinearizedBatch::OutputSize(m, batch));
    return {Roll(scene),
            RolloutBatch(m, std::array{d, d}, std::vector(2, Problem()),
                         results, workspaces)
                .message(),
            TransitionBatch(m, d, states, {}, {}, {.A = a, .C = c}, workspaces)
                .message(),
            RolloutHvp(m, d, Problem(), {.state = std::array{1.0, 0.0, 0.0}},
                       {.state = std::span(a).first(3)}, workspaces[0])
                .message(),
            LinearizedBatch()
                .Run(m, d, batch, std::span(states).first(5), row, workspaces)
                .message()};
  }

  static auto Refuses(const Kind& kind) {
    return HasSubstr(std::string(kind.name) + " acts only on your own");
  }

  void TearDown() override { mj_resetCallbacks(); }
};

// The oracle is the same term without its key.
TEST_F(PartlyKeyed, IsRightOrRefusedAtEachEntryPoint) {
  const Term added = [](const mjModel*, const mjData* d) {
    return 2 + 50 * d->qpos[0];
  };
  const std::array<std::string, 4> on_copies = {"Rollout", "RolloutBatch",
                                                "TransitionBatch", "WholeBody"};
  for (const char* extra :
       {"", "<option><flag sleep='enable'/></option>", kImpactPluginXml}) {
    const Scene scene = Start(extra);
    for (const Kind& kind : Kinds()) {
      for (const EntryPoint& entry : EntryPoints()) {
        SCOPED_TRACE(std::string(entry.name) + ", " + kind.name + extra);
        Workspace workspace;
        const auto run = [&](const Term& each) {
          Use(kind, each);
          return entry.Run(scene.m(), scene.d(), workspace);
        };
        const Outcome expected = run(added);
        ASSERT_EQ(expected.error, "");
        EXPECT_TRUE(run(OnlyFor(scene.m(), added)) == expected);
        const Outcome keyed = run(OnlyFor(scene.d(), added));
        const bool unread =
            kind.install == kSensor.install && entry.name == on_copies.back();
        if (std::ranges::count(on_copies, entry.name) > 0 && !unread) {
          EXPECT_THAT(keyed.error, Refuses(kind));
        } else {
          EXPECT_TRUE(keyed == expected) << keyed.error;
        }
      }
    }
    mj_resetCallbacks();
  }
}

TEST_F(PartlyKeyed, IsRefusedAtALaterStepAndLeavesTheData) {
  const Scene scene = Start();
  mj_forward(scene.m(), scene.d());
  const auto bytes = [d = scene.d()] {
    return std::string(reinterpret_cast<const char*>(d), sizeof(mjData)) +
           std::string(static_cast<const char*>(d->buffer), d->nbuffer) +
           std::string(static_cast<const char*>(d->arena), d->parena);
  };
  const std::string before = bytes();
  for (const Kind& kind : Kinds()) {
    const auto from = [&](double time) {
      return OnlyFor(scene.d(), [time](const mjModel*, const mjData* d) {
        return d->time > time ? 1 : 0;
      });
    };
    Use(kind, from(0.003));
    EXPECT_THAT(ErrorsOfMotions(scene), ::testing::Each(Refuses(kind)));
    EXPECT_THAT(Roll(scene), HasSubstr("at step 2"));
    Use(kind, from(0.007));
    EXPECT_THAT(ErrorsOfMotions(scene), ::testing::Each(""));
    EXPECT_TRUE(bytes() == before);
  }
}

TEST_F(PartlyKeyed, IsRefusedWithinAStep) {
  const Scene scene = Start("<option integrator='RK4'/>");
  const Kind kind = Kinds().front();
  Use(kind, OnlyFor(scene.d(), [](const mjModel*, const mjData* d) {
        return d->time == 0.001 ? 1 : 0;
      }));
  EXPECT_THAT(Roll(scene), Refuses(kind));
}

TEST_F(PartlyKeyed, IsRefusedForTheStateAndTheInputs) {
  const Scene scene = Start();
  for (const Kind& kind :
       {kPassive<&mjData::qfrc_applied, 0>, kPassive<&mjData::xfrc_applied, 8>,
        kPassive<&mjData::ctrl, 1>, kPassive<&mjData::qvel, 0>,
        kPassive<&mjData::act, 0>, kPassive<&mjData::mocap_pos, 0>}) {
    Use(kind, OnlyFor(scene.d(), Constant));
    EXPECT_THAT(ErrorsOfMotions(scene), ::testing::Each(Refuses(kind)));
  }
}

TEST_F(PartlyKeyed, IsRefusedWhereItIsZeroButHasASlope) {
  using Reader = double (*)(const mjData*);
  const std::vector<Reader> readers = {
      [](const mjData* d) { return d->qpos[0]; },
      [](const mjData* d) { return d->qvel[0] - d->ctrl[1]; },
      [](const mjData* d) { return d->act[0] - 0.5; },
      [](const mjData* d) { return d->mocap_pos[0]; },
      [](const mjData* d) { return d->xpos[5] - d->xpos[8]; },
      [](const mjData* d) { return d->cvel[11]; },
      [](const mjData* d) { return d->sensordata[1]; },
      [](const mjData* d) { return d->contact[0].pos[2] + 0.0995; }};
  const Scene scene = Start();
  mj_forward(scene.m(), scene.d());
  // With declared reads, it may see only the results of a true forward pass.
  const SensorOptions declared = {.reads = SensorReads{.anything = true}};
  for (const Kind& kind : Kinds(/*with_filter=*/false)) {
    for (const Reader read : readers) {
      const double here = read(scene.d());
      Use(kind, OnlyFor(scene.d(), [=](const mjModel*, const mjData* d) {
            return read(d) - here;
          }));
      const auto at_once = ::testing::AllOf(Refuses(kind), HasSubstr("step 0"));
      EXPECT_THAT(Roll(scene), at_once);
      EXPECT_THAT(Roll(scene, {.sensors = &declared}), at_once);
    }
  }
  double worst = 0;
  Use(kSensor, [&](const mjModel*, const mjData* d) {
    worst = std::max(worst, std::abs(d->xpos[5] - d->qpos[0]));
    return 0;
  });
  EXPECT_EQ(Roll(scene, {.sensors = &declared}), "");
  EXPECT_EQ(worst, 0);
}

TEST_F(PartlyKeyed, IsShownOnlyValidData) {
  const Scene scene = Start();
  scene.m()->actuator_ctrllimited[1] = true;
  scene.d()->ctrl[1] = scene.m()->actuator_ctrlrange[3] = 1;
  const SensorOptions declared = {.reads = SensorReads{.anything = true}};
  for (const Kind& kind : Kinds()) {
    double worst = 0;
    Use(kind, [&](const mjModel*, const mjData* d) {
      worst = std::max({worst, d->ctrl[1] - 1,
                        std::abs(mju_norm(d->xquat + 4, 4) - 1),
                        std::abs(mju_norm(d->mocap_quat, 4) - 1)});
      return 0;
    });
    const bool sensor = kind.install == kSensor.install;
    EXPECT_EQ(Roll(scene, {.sensors = sensor ? &declared : nullptr}), "");
    EXPECT_LT(worst, 1e-14) << kind.name;
  }
}

TEST_F(PartlyKeyed, MayAdvanceAFilterInAPlainRolloutButNotBeKeyed) {
  const Scene scene = Start();
  double filtered = 0;
  Use(Kinds().front(), [&](const mjModel*, const mjData* d) {
    filtered += 0.3 * (d->qvel[0] - filtered);
    return -100 * filtered;
  });
  std::array<double, 33> states;
  RolloutResult result = {.states = states};
  Workspace workspace;
  const auto roll = [&] {
    return Rollout(scene.m(), scene.d(), {.steps = 10}, result, workspace)
        .message();
  };
  ASSERT_EQ(roll(), "");
  filtered = 0;
  scene.Step(10);
  EXPECT_NEAR(states[31], scene.d()->qvel[0], 1e-12);

  for (const Kind& kind : Kinds()) {
    if (kind.install == kSensor.install) continue;  // No sensor is wanted.
    Use(kind, OnlyFor(scene.d(), Constant));
    EXPECT_THAT(roll(), Refuses(kind));
  }
}

TEST_F(PartlyKeyed, OfTheModelIsRefusedWhereTheModelIsCopied) {
  const parameters::SpecPtr spec(
      mj_parseXMLString(PressedBall().c_str(), nullptr, nullptr, 0));
  Parameters parameters;
  ASSERT_TRUE(
      parameters
          .Select(spec.get(), std::array<std::string, 1>{"body/ball/mass"})
          .ok());
  const mjModel* m = parameters.model();
  const Scene scene = Start();
  std::array<Workspace, 2> workspaces;
  const auto errors = [&] {
    const BatchProblem batch = {.environments = 2,
                                .sensors = BatchProblem::Sensors::kBeforeAction,
                                .parameters = &parameters};
    std::vector<double> inputs(2 * LinearizedBatch::InputSize(m, batch), 0);
    std::vector<double> outputs(2 * LinearizedBatch::OutputSize(m, batch));
    inputs.back() = 0.5;  // The second one's coordinate.
    RolloutProblem problem = Problem();
    problem.parameters = &parameters;
    std::array<double, 1> slope;
    RolloutResult result = {.by_parameters = slope};
    return std::array{
        LinearizedBatch()
            .Run(m, scene.d(), batch, inputs, outputs, workspaces)
            .message(),
        Rollout(m, scene.d(), problem, result, workspaces[0]).message()};
  };
  for (const Kind& kind : Kinds(/*with_filter=*/false)) {
    Use(kind, OnlyFor(m, Constant));
    EXPECT_THAT(errors(), ::testing::Each(::testing::AllOf(
                              Refuses(kind), HasSubstr("or mjModel"))));
    // The copies have other values, and it may read those.
    Use(kind, [](const mjModel* m, const mjData*) { return m->body_mass[1]; });
    EXPECT_THAT(errors(), ::testing::Each(""));
  }
}

// The floor is a sphere 1 mm away, so MuJoCo's own step would not ask.
TEST_F(PartlyKeyed, FilterCountsForAContactThatIsStillOpen) {
  const Scene scene = Start();
  scene.m()->geom_type[0] = mjGEOM_SPHERE;
  scene.m()->geom_size[0] = scene.m()->geom_rbound[0] = 0.1;
  scene.m()->geom_pos[2] = -0.201;
  scene.d()->qvel[0] = -1;
  const Kind filter = Kinds().back();
  for (const StepOptions& options :
       {StepOptions{.time_of_impact = true}, StepOptions{.smooth = true}}) {
    const auto slope = [&](const Term& each) {
      Use(filter, each);
      Jacobians out(scene.m());
      Workspace workspace;
      EXPECT_TRUE(
          Transition(scene.m(), scene.d(), options, out.spans(), workspace)
              .ok());
      return out.a(1, 0);
    };
    const double expected = slope(Constant);
    EXPECT_GT(std::abs(expected), 1);
    EXPECT_EQ(slope(OnlyFor(scene.m(), Constant)), expected);
    EXPECT_EQ(Roll(scene, options), "");
    EXPECT_EQ(slope(OnlyFor(scene.d(), Constant)), expected);
    EXPECT_THAT(Roll(scene, options),
                ::testing::AllOf(Refuses(filter), HasSubstr("step 0")));
  }
}

TEST_F(PartlyKeyed, IsNotSuspectedOfNoiseOrAMemory) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(0, 1e-9);
  int calls = 0;
  double last = 0;
  std::vector<Term> terms = {
      [&](auto...) { return normal(random); },
      [&](auto...) { return 1e-9 * static_cast<double>(random() % 2); },
      [&](auto...) { return random() % 20 == 0 ? 1e-9 : 0; },
      [&](auto...) { return last += normal(random); },
      [&](auto...) { return 1e-12 * ++calls; },
      [&](const mjModel*, const mjData* d) {
        return 1e-9 * std::exchange(last, d->qpos[0]);
      }};
  for (const int period : {2, 3, 4, 5, 31}) {
    terms.emplace_back(
        [&, period](auto...) { return ++calls % period < 2 ? 1e-9 : 0; });
    terms.emplace_back(
        [&, period](auto...) { return ++calls % period == 0 ? 1e-9 : 0; });
  }
  const Scene scene = Start();
  for (const Kind& kind : Kinds(/*with_filter=*/false)) {
    for (const Term& each : terms) {
      Use(kind, each);
      EXPECT_THAT(ErrorsOfMotions(scene, /*threads=*/1), ::testing::Each(""))
          << kind.name << ", term " << &each - terms.data();
    }
  }
  // An entry that is never read may hold anything.
  Use(kPassive<&mjData::sensordata, 0>,
      [](auto...) { return std::numeric_limits<double>::quiet_NaN(); });
  Workspace workspace;
  RolloutResult result;
  EXPECT_TRUE(
      Rollout(scene.m(), scene.d(), {.steps = 3}, result, workspace).ok());
}

TEST_F(PartlyKeyed, IsRefusedDespiteNoise) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const Scene scene = Start();
  const Term noise = [&](auto...) { return normal(random); };
  const Term rare = [&](auto...) { return random() % 3 == 0 ? 1.0 : 0.0; };
  const Term offset = [&](const mjModel*, const mjData* d) {
    return 1e-3 * normal(random) + (d == scene.d() ? 1 : 0);
  };
  for (const Kind& kind : Kinds(/*with_filter=*/false)) {
    for (const Term& each :
         {OnlyFor(scene.d(), noise), OnlyFor(scene.d(), rare), offset}) {
      Use(kind, each);
      EXPECT_THAT(Roll(scene), Refuses(kind));
    }
  }
}

// Only a sensor is set, which these calls do not reach themselves.
TEST_F(PartlyKeyed, WholeBodyTermsMayShareTheDataWithARollout) {
  const Scene scene = Start();
  scene.d()->qvel[0] = 1;
  Use(kSensor, [&](const mjModel*, const mjData* d) {
    if (d == scene.d()) std::this_thread::yield();
    return 0;
  });
  const std::jthread rollouts([&] {
    for (int i = 0; i < 20; ++i) EXPECT_EQ(Roll(scene), "");
  });
  Workspace workspace;
  for (int i = 0; i < 200; ++i) {
    std::array<double, 3> position;
    ASSERT_TRUE(WholeBody(scene.m(), scene.d(),
                          {.frames = std::array{Frame::Body(1)}},
                          {.position = position}, workspace)
                    .ok());
    ASSERT_EQ(position[2], 0);
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace mjgrad::testing
