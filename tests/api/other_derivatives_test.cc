// Continuous-time and inverse dynamics, external inputs and user sensors.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/math/rotation.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

Scene Robot(const std::string& sensors = "") {
  Scene scene = Scene::FromXml(absl::StrCat(
      R"(<mujoco><default><joint damping="0.2" armature="0.01"/></default><worldbody><geom type="plane" size="1 1 1"/>
         <body name="hand" mocap="true" pos="0.1 0 0.4"><geom size="0.1" pos="0 0.02 -0.12"/></body>
         <body name="base" pos="0 0 0.09"><freejoint/><geom size="0.12" condim="4"/><site name="imu" pos="0.02 0 0"/>
           <body name="arm" pos="0.2 0 0"><joint name="j" axis="0 1 0.3"/><joint name="b" type="ball"/>
             <geom type="capsule" size="0.03 0.1" pos="0.1 0 0"/></body></body></worldbody>
         <equality><weld body1="hand" body2="arm" solref="0.2 1"/></equality>
         <actuator><position name="a" joint="j" kp="4" timeconst="0.1"/><velocity joint="b" gear="1 1 0"/></actuator>
         <sensor><accelerometer site="imu"/><force site="imu"/><gyro site="imu"/><actuatorfrc actuator="a"/>)",
      sensors, "</sensor></mujoco>"));
  Converge(scene.m());
  std::mt19937 random(4);
  Randomize(scene, random, 0.02);
  scene.d()->xfrc_applied[19] = 2;
  mj_forward(scene.m(), scene.d());
  EXPECT_EQ(scene.d()->ncon, 3);
  return scene;
}

using Nudge = std::function<void(mjData*, int column, double step)>;
using Measure = std::function<std::vector<double>(mjData*)>;

// The Jacobian of `measure` by central differences; transposed if asked.
std::vector<double> Differences(const Scene& scene, mjtSize columns,
                                const Nudge& nudge, const Measure& measure,
                                double eps = 1e-6, bool transposed = false) {
  const Scene work = scene.Copy();
  std::vector<double> jacobian;
  for (int column = 0; column < columns; ++column) {
    const auto at = [&](double step) {
      mj_copyData(work.d(), scene.m(), scene.d());
      nudge(work.d(), column, step);
      return measure(work.d());
    };
    const std::vector<double> plus = at(eps);
    const std::vector<double> minus = at(-eps);
    jacobian.resize(plus.size() * columns);
    for (std::size_t row = 0; row < plus.size(); ++row) {
      jacobian[transposed ? column * plus.size() + row
                          : row * columns + column] =
          (plus[row] - minus[row]) / (2 * eps);
    }
  }
  return jacobian;
}

Nudge Entry(double* mjData::* field) {
  return [field](mjData* d, int column, double step) {
    (d->*field)[column] += step;
  };
}

Nudge StateEntry(const mjModel* m) {
  return [m](mjData* d, int column, double step) {
    std::vector<double> direction(2 * m->nv + m->na);
    direction[column] = step;
    mj_integratePos(m, d->qpos, direction.data(), 1);
    mju_addTo(d->qvel, &direction[m->nv], m->nv);
    mju_addTo(d->act, &direction[2 * m->nv], m->na);
  };
}

void MocapEntry(mjData* d, int column, double step) {
  std::array<double, 6> direction{};
  direction[column] = step;
  mju_addTo3(d->mocap_pos, direction.data());
  mju_quatIntegrate(d->mocap_quat, &direction[3], 1);
}

Measure After(const mjModel* m, const StepFunction& run,
              double* mjData::* field, mjtSize size) {
  return [=](mjData* d) {
    run(m, d);
    return std::vector<double>(d->*field, d->*field + size);
  };
}

TEST(Acceleration, MatchesDifferencesOfMjForward) {
  const Scene scene = Robot();
  const mjModel* m = scene.m();
  const mjtSize nx = 2 * m->nv + m->na;
  const Measure qacc = After(m, mj_forward, &mjData::qacc, m->nv);
  const Measure act_dot = After(m, mj_forward, &mjData::act_dot, m->na);
  const std::array expected = {
      Differences(scene, nx, StateEntry(m), qacc),
      Differences(scene, m->nu, Entry(&mjData::ctrl), qacc),
      Differences(scene, nx, StateEntry(m), act_dot),
      Differences(scene, m->nu, Entry(&mjData::ctrl), act_dot),
      Differences(scene, 6, MocapEntry, qacc)};
  auto ours = expected;
  for (auto& matrix : ours) std::ranges::fill(matrix, 7);
  Workspace workspace;
  ASSERT_TRUE(
      Acceleration(m, scene.d(), {},
                   {ours[0], ours[1], ours[2], ours[3], {.mocap = ours[4]}},
                   workspace)
          .ok());
  EXPECT_TRUE(workspace.report().analytic());
  for (std::size_t i = 0; i < ours.size(); ++i)
    EXPECT_LT(RelativeError(ours[i], expected[i]), 1e-6) << i;
}

TEST(ExternalInputs, MatchDifferencesOfMjStep) {
  const Scene scene = Robot();
  const mjModel* m = scene.m();
  const mjtSize nx = 2 * m->nv + m->na;
  const std::array<std::pair<mjtSize, Nudge>, 3> inputs = {
      {{m->nv, Entry(&mjData::qfrc_applied)},
       {6 * m->nbody, Entry(&mjData::xfrc_applied)},
       {6, MocapEntry}}};
  constexpr std::array kArrays = {&ExternalJacobians::qfrc_applied,
                                  &ExternalJacobians::xfrc_applied,
                                  &ExternalJacobians::mocap};
  for (const auto method : {Transition, TransitionByDifferences}) {
    for (int i = 0; i < 3; ++i) {
      const auto& [columns, nudge] = inputs[i];
      const double eps = i < 2 ? 1e-3 : 1e-6;  // N, or m.
      std::vector<double> state(nx * columns);
      std::vector<double> sensors(m->nsensordata * columns);
      TransitionJacobians wanted;
      wanted.next_state_by.*kArrays[i] = state;
      wanted.sensors_by.*kArrays[i] = sensors;
      Workspace workspace;
      ASSERT_TRUE(method(m, scene.d(), {.eps = eps}, wanted, workspace).ok());
      EXPECT_EQ(workspace.report().analytic(), method == Transition);
      EXPECT_LT(RelativeError(
                    std::span(state).subspan(m->nv * columns, m->nv * columns),
                    Differences(scene, columns, nudge,
                                After(m, mj_step, &mjData::qvel, m->nv), eps)),
                1e-6)
          << i;
      EXPECT_LT(RelativeError(sensors,
                              Differences(scene, columns, nudge,
                                          After(m, mj_step, &mjData::sensordata,
                                                m->nsensordata),
                                          eps)),
                1e-6)
          << i;
    }
  }
}

TEST(Inverse, MatchesDifferencesOfMjInverse) {
  for (const bool discrete : {false, true}) {
    for (const bool actuation : {false, true}) {
      const Scene scene = Robot();
      mjModel* m = scene.m();
      m->opt.enableflags |= discrete ? mjENBL_INVDISCRETE : 0;
      scene.d()->qacc[6] += 3;
      const auto inverse = [actuation](const mjModel* model, mjData* d) {
        mj_inverse(model, d);
        if (!actuation) return;
        mj_fwdActuation(model, d);
        mj_inverse(model, d);  // Again, for the actuators' sensors.
        mju_subFrom(d->qfrc_inverse, d->qfrc_actuator, model->nv);
      };
      const std::array measures = {
          After(m, inverse, &mjData::qfrc_inverse, m->nv),
          After(m, inverse, &mjData::sensordata, m->nsensordata),
          After(m, inverse, &mjData::M, m->nC)};
      const std::array nudges = {StateEntry(m), Entry(&mjData::qvel),
                                 Entry(&mjData::qacc)};
      std::array<std::vector<double>, 7> expected;
      std::array<std::vector<double>, 7> ours;
      for (int i = 0; i < 7; ++i) {
        expected[i] = Differences(scene, m->nv, nudges[i % 3], measures[i / 3],
                                  1e-6, /*transposed=*/true);
        ours[i].resize(expected[i].size());
      }
      ASSERT_EQ(mjgrad_inverse(m, scene.d(), 1e-6, actuation, ours[0].data(),
                               ours[1].data(), ours[2].data(), ours[3].data(),
                               ours[4].data(), ours[5].data(), ours[6].data()),
                0);
      EXPECT_TRUE(std::string(mjgrad_lastReport()).starts_with("analytic"))
          << mjgrad_lastReport();
      for (int i = 0; i < 7; ++i)
        EXPECT_LT(RelativeError(ours[i], expected[i]), 1e-6)
            << i << discrete << actuation;
    }
  }
}

TEST(UserSensors, AreRightWhateverTheCallbackReads) {
  using Reader = double (*)(const mjModel*, mjData*);
  static Reader reader = nullptr;
  static const mjModel* expected_model = nullptr;
  const std::vector<Reader> readers = {
      [](const mjModel*, mjData* d) {
        return d->qpos[7] * d->ctrl[1] + d->qvel[2] * d->act[0];
      },
      [](const mjModel*, mjData* d) {
        return d->sensordata[0] * d->actuator_force[1] + d->qacc[2];
      },
      [](const mjModel*, mjData* d) {
        return d->xpos[11] * d->subtree_linvel[6] + d->cvel[19] * d->ctrl[0];
      },
      [](const mjModel*, mjData* d) {
        return d->contact[0].dist * d->efc_force[7] + d->cacc[20] + d->M[9];
      },
      [](const mjModel*, mjData* d) {
        return d->qfrc_bias[6] + d->actuator_velocity[1] +
               d->cfrc_ext[17] / 1000;
      },
      [](const mjModel* m, mjData* d) {
        std::array<double, 6> force;
        mj_contactForce(m, d, 1, force.data());
        return force[0];
      },
      [](const mjModel* m, mjData* d) {
        std::vector<double> jacobian(3 * m->nv);
        mj_jacBodyCom(m, d, jacobian.data(), nullptr, 3);
        return jacobian[6] + mju_dot(jacobian.data(), d->qvel, m->nv);
      }};
  const Scene scene = Robot(
      R"(<user dim="1" needstage="pos"/><user dim="2" needstage="acc" cutoff="1000"/><subtreelinvel body="base"/>)");
  mjcb_sensor = [](const mjModel* m, mjData* d, int stage) {
    EXPECT_TRUE(expected_model == nullptr || m == expected_model);
    if (stage == mjSTAGE_POS) d->sensordata[10] = std::sin(d->qpos[7]);
    if (stage != mjSTAGE_ACC) return;
    d->sensordata[11] = reader(m, d) + d->sensordata[10];
    d->sensordata[12] = 2000 + d->qvel[0];
  };
  for (std::size_t i = 0; i < readers.size(); ++i) {
    reader = readers[i];
    expected_model = scene.m();
    const Jacobians ours = Differentiate(scene);
    expected_model = nullptr;
    EXPECT_TRUE(ours.report.Has(Note::Kind::kSensorFallback));
    EXPECT_FALSE(ours.report.Has(Note::Kind::kFallback));
    const Jacobians oracle = CentralDifferences(scene);
    EXPECT_LT(RelativeError(std::span(ours.C).subspan(10 * ours.nx),
                            std::span(oracle.C).subspan(10 * ours.nx)),
              1e-6)
        << i;
    EXPECT_LT(RelativeError(std::span(ours.D).subspan(10 * ours.nu),
                            std::span(oracle.D).subspan(10 * ours.nu)),
              1e-6)
        << i;
  }
  mjcb_sensor = nullptr;
}

}  // namespace
}  // namespace mjgrad::testing
