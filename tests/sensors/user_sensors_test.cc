#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/sensors/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr char kOneResidual[] = R"(<user dim="1" needstage="acc"/>)";

// A mixture of all the entries, in which none can hide behind another.
double Mix(const double* values, mjtSize count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += std::sin(1 + i) * values[i];
  return sum;
}

struct FieldReader {
  std::string name;
  std::function<double(const mjModel* m, mjData* d)> read;
  SensorReads declared;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MJGRAD_READS(field, count, group)                  \
  FieldReader {                                            \
    #field,                                                \
        []([[maybe_unused]] const mjModel* m, mjData* d) { \
          return Mix(d->field, count);                     \
        },                                                 \
    {                                                      \
      .group = true                                        \
    }                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

std::vector<FieldReader> FollowedFields() {
  return {{"inputs",
           [](const mjModel*, mjData* d) {
             return d->qpos[7] * d->ctrl[1] + d->qvel[2] * d->act[0] +
                    d->qpos[9];
           },
           {}},
          {"sensors",
           [](const mjModel*, mjData* d) { return Mix(d->sensordata + 1, 6); },
           {.sensors = true}},
          MJGRAD_READS(site_xpos, 3 * m->nsite, poses),
          MJGRAD_READS(subtree_com, 3 * m->nbody, poses),
          MJGRAD_READS(cinert, 10 * m->nbody, poses),
          MJGRAD_READS(cdof_dot, 6 * m->nv, velocities),
          MJGRAD_READS(ten_length, m->ntendon, tendons),
          MJGRAD_READS(ten_velocity, m->ntendon, tendons),
          MJGRAD_READS(actuator_length, m->nu, actuators),
          MJGRAD_READS(actuator_velocity, m->nu, actuators),
          MJGRAD_READS(actuator_force, m->nu, actuators),
          MJGRAD_READS(qfrc_actuator, m->nv, actuators),
          MJGRAD_READS(act_dot, m->na, actuators),
          MJGRAD_READS(qacc, m->nv, qacc),
          MJGRAD_READS(qfrc_bias, m->nv, joint_forces),
          MJGRAD_READS(qfrc_passive, m->nv, joint_forces),
          MJGRAD_READS(qfrc_constraint, m->nv, joint_forces),
          MJGRAD_READS(efc_force, d->nefc, contacts),
          MJGRAD_READS(cacc, 6 * m->nbody, body_forces),
          MJGRAD_READS(cfrc_int, 6 * m->nbody, body_forces),
          MJGRAD_READS(cfrc_ext, 6 * m->nbody, body_forces),
          {"jacobian",
           [](const mjModel* m, mjData* d) {
             std::array<double, 30> jacobian;
             mj_jacBodyCom(m, d, jacobian.data(), nullptr, 3);
             return Mix(jacobian.data(), 30);
           },
           {.poses = true}},
          {"momentum",
           [](const mjModel* m, mjData* d) {
             if (!d->flg_subtreevel) mj_subtreeVel(m, d);
             return Mix(d->subtree_angmom, 3 * m->nbody);
           },
           {.velocities = true}},
          {"contact_forces",
           [](const mjModel* m, mjData* d) {
             double sum = 0;
             for (int i = 0; i < d->ncon; ++i) {
               const mjContact& contact = d->contact[i];
               std::array<double, 6> force;
               mj_contactForce(m, d, i, force.data());
               sum += Mix(force.data(), 6) * Mix(contact.frame, 9) +
                      1e3 * (contact.dist + Mix(contact.pos, 3));
             }
             return sum;
           },
           {.contacts = true}}};
}

class FollowedField : public ::testing::TestWithParam<FieldReader> {};

TEST_P(FollowedField, IsRightWithoutAnotherForwardPass) {
  const Scene scene = SensorRig(kOneResidual);
  ScopedSensorCallback callback([](const mjModel* m, mjData* d, int) {
    d->sensordata[0] = GetParam().read(m, d);
  });
  const Jacobians found = DifferentiateWith(scene, {});
  EXPECT_LE(callback.position_stages, 3);  // Two are the probe's doing.
  const SensorOptions options = {.reads = GetParam().declared};
  callback.position_stages = 0;
  const Jacobians declared = DifferentiateWith(scene, {.sensors = &options});
  EXPECT_EQ(callback.position_stages, 0);

  const Jacobians oracle = CentralDifferences(scene);
  EXPECT_GT(mju_norm(oracle.C.data(), oracle.nx), 0.1);
  EXPECT_LT(RowError(found, oracle, 0, 1), 1e-6);
  EXPECT_LT(RowError(declared, oracle, 0, 1), 1e-6);
  EXPECT_TRUE(found.report.Has(Note::Kind::kSensorFallback));
  EXPECT_FALSE(found.report.Has(Note::Kind::kFallback));

  // C and D alone trace less, to the same result.
  Jacobians alone(scene.m());
  Workspace workspace;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {}, {.C = alone.C, .D = alone.D},
                         workspace)
                  .ok());
  EXPECT_LT(RowError(alone, oracle, 0, 7), 1e-6);
}
INSTANTIATE_TEST_SUITE_P(Each, FollowedField,
                         ::testing::ValuesIn(FollowedFields()),
                         [](const auto& info) { return info.param.name; });

TEST(UserSensors, GoThroughMujocoForFieldsWithNoTangent) {
  for (const FieldReader& reader :
       {MJGRAD_READS(M, m->nC, anything),
        MJGRAD_READS(efc_aref, d->nefc, anything),
        MJGRAD_READS(qacc_smooth, m->nv, anything),
        FieldReader{"both", [](const mjModel* m, mjData* d) {
                      return d->M[9] * Mix(d->efc_force, d->nefc) +
                             Mix(d->qfrc_constraint, m->nv) + d->cacc[20];
                    }}}) {
    const Scene scene = SensorRig(kOneResidual);
    const ScopedSensorCallback callback([&](const mjModel* m, mjData* d, int) {
      d->sensordata[0] = reader.read(m, d);
    });
    const Jacobians ours = DifferentiateWith(scene, {});
    EXPECT_GT(callback.position_stages, scene.m()->nv);
    EXPECT_FALSE(ours.report.Has(Note::Kind::kFallback));
    EXPECT_LT(RowError(ours, CentralDifferences(scene), 0, 1), 1e-6)
        << reader.name;
  }
}

TEST(UserSensors, GoThroughMujocoForAPassiveForceThatIsNotOurs) {
  const Scene scene = SensorRig(kOneResidual);
  const ScopedSensorCallback callback([](const mjModel*, mjData* d, int) {
    d->sensordata[0] = d->qfrc_passive[6];
  });
  scene.d()->qvel[1] = 0;  // So that the value alone would not give it away.
  mjcb_passive = [](const mjModel*, mjData* d) {
    d->qfrc_passive[6] -= 7 * d->qvel[1];
  };
  const Jacobians ours = DifferentiateWith(scene, {});
  const Jacobians oracle = CentralDifferences(scene);
  mjcb_passive = nullptr;
  EXPECT_LT(RowError(ours, oracle, 0, 1), 1e-6);
}

TEST(UserSensors, ReadEarlierStagesAndDifferencedSensorsAndAreCutOff) {
  const Scene scene = SensorRig(
      R"(<user dim="1" needstage="pos"/><user dim="2" needstage="acc" cutoff="1000"/>
         <distance geom1="floor" geom2="arm" cutoff="9"/>)");
  const ScopedSensorCallback callback([](const mjModel*, mjData* d, int stage) {
    if (stage == mjSTAGE_POS) d->sensordata[0] = std::sin(d->qpos[7]);
    if (stage != mjSTAGE_ACC) return;
    d->sensordata[1] = d->sensordata[0] * d->qvel[3] + d->sensordata[3] +
                       d->cam_xmat[1] + d->ten_J[0];
    d->sensordata[2] = 2000 + d->qvel[0];
  });
  EXPECT_LT(
      RowError(DifferentiateWith(scene, {}), CentralDifferences(scene), 0, 4),
      1e-6);
}

TEST(UserSensors, SeeEveryPoseMoveWithEveryKindOfJoint) {
  const Scene scene = Scene::FromXml(
      R"(<mujoco><default><geom size="0.1" pos="0.1 0 0.2" contype="0"/>
    <site pos="0 0.3 0.1" euler="10 20 30"/>
    <joint pos="0.1 0.2 0" axis="1 2 3" armature="0.1"/></default>
    <worldbody><body><freejoint/><geom/><site/>
      <body pos="1 0 0"><joint/><joint type="ball"/><joint type="slide"/><geom/>
        <body pos="0 1 0"><geom/><site/></body></body>
      <body pos="0 0 1"><joint type="slide"/><joint/><geom/><site/></body></body>
      <body><joint/><geom/><site/></body></worldbody>
    <sensor><user dim="14" needstage="vel"/></sensor></mujoco>)");
  std::mt19937 random(3);
  Randomize(scene, random, 0.7);
  const ScopedSensorCallback callback([](const mjModel* m, mjData* d, int) {
    double* out = d->sensordata;
    for (const std::span<const double> array :
         {std::span(d->xpos, 3 * m->nbody), std::span(d->xquat, 4 * m->nbody),
          std::span(d->xmat, 9 * m->nbody), std::span(d->xipos, 3 * m->nbody),
          std::span(d->ximat, 9 * m->nbody), std::span(d->xanchor, 3 * m->njnt),
          std::span(d->xaxis, 3 * m->njnt),
          std::span(d->geom_xpos, 3 * m->ngeom),
          std::span(d->geom_xmat, 9 * m->ngeom),
          std::span(d->site_xpos, 3 * m->nsite),
          std::span(d->site_xmat, 9 * m->nsite),
          std::span(d->subtree_com, 3 * m->nbody),
          std::span(d->cdof, 6 * m->nv), std::span(d->cvel, 6 * m->nbody)}) {
      for (std::size_t i = 0; i < array.size(); ++i)
        *out += std::sin(i + array[i]);
      ++out;
    }
  });
  const Jacobians ours = Differentiate(scene);
  EXPECT_TRUE(ours.report.Has(Note::Kind::kSensorFallback));
  EXPECT_FALSE(ours.report.Has(Note::Kind::kFallback));
  EXPECT_LT(RelativeError(ours.C, CentralDifferences(scene).C), 1e-7);
}

// At eps = 1e-7 these would be off by 100% or more.
TEST(UserSensors, InFloat32AreDifferencedWithTheCallersEps) {
  for (const bool followed : {true, false}) {
    const Scene scene = SensorRig(kOneResidual);
    bool rounds = false;
    const ScopedSensorCallback callback([&](const mjModel*, mjData* d, int) {
      const double value =
          10 + d->qfrc_bias[6] + d->qvel[1] + (followed ? 0 : d->M[9]);
      d->sensordata[0] = rounds ? static_cast<float>(value) : value;
    });
    const Jacobians oracle = CentralDifferences(scene);
    rounds = true;
    EXPECT_LT(RowError(DifferentiateWith(scene, {.eps = 1e-3}), oracle, 0, 1),
              1e-3);
  }
}

// A field that is not read has no slope only while the others keep their
// values.
TEST(UserSensors, AreRightWhereAFactorIsZero) {
  const Scene scene = SensorRig(kOneResidual);
  scene.d()->qvel[4] = 0;
  const ScopedSensorCallback callback([](const mjModel*, mjData* d, int) {
    d->sensordata[0] = d->qvel[4] * (d->M[9] + d->xpos[11]);
  });
  EXPECT_LT(
      RowError(DifferentiateWith(scene, {}), CentralDifferences(scene), 0, 1),
      1e-8);
}

TEST(UserSensors, AreNotCalledForColumnsThatCannotChangeThem) {
  const Scene scene = SensorRig(kOneResidual);
  const int nv = static_cast<int>(scene.m()->nv);
  const auto count = [&](bool reads_velocity) {
    const ScopedSensorCallback callback([&](const mjModel*, mjData* d, int) {
      d->sensordata[0] = d->xpos[11] + (reads_velocity ? d->qvel[9] : 0);
    });
    const Jacobians ours = DifferentiateWith(scene, {});
    EXPECT_NEAR(ours.C[nv + 9], reads_velocity ? 1 : 0, 1e-9);
    return callback.calls;
  };
  // Two calls for each velocity, less the one more that it took to find out.
  EXPECT_EQ(count(true) - count(false), 2 * nv - 1);
}

TEST(UserSensors, FollowMocapPosesAndAppliedForces) {
  const Scene scene = SensorRig(kOneResidual);
  const ScopedSensorCallback callback([](const mjModel* m, mjData* d, int) {
    d->sensordata[0] = d->mocap_pos[1] + Mix(d->geom_xpos, 3 * m->ngeom) +
                       1e-3 * Mix(d->cfrc_ext, 6 * m->nbody) +
                       d->qfrc_applied[2];
  });
  const mjModel* m = scene.m();
  std::array<std::vector<double>, 2> results;
  Workspace workspace;
  for (const auto function : {Transition, TransitionByDifferences}) {
    std::vector<double>& all = results[function == Transition ? 0 : 1];
    std::vector<double> joints(m->nsensordata * m->nv);
    std::vector<double> bodies(m->nsensordata * 6 * m->nbody);
    std::vector<double> mocap(m->nsensordata * 6);
    ASSERT_TRUE(function(m, scene.d(), {},
                         {.sensors_by = {joints, bodies, mocap}}, workspace)
                    .ok());
    all.assign(joints.begin(), joints.begin() + m->nv);
    all.insert(all.end(), bodies.begin(), bodies.begin() + 6 * m->nbody);
    all.insert(all.end(), mocap.begin(), mocap.begin() + 6);
  }
  EXPECT_GT(results[1][2], 0.5);
  EXPECT_LT(RelativeError(results[0], results[1]), 1e-6);
}

TEST(UserSensors, TurnAnErrorInAnyCallIntoAStatus) {
  const Scene scene = SensorRig(kOneResidual);
  Jacobians out(scene.m());
  Workspace workspace;
  for (const int failing_call : {2, 20, 1000}) {
    int calls = 0;
    const ScopedSensorCallback callback([&](const mjModel*, mjData* d, int) {
      if (++calls == failing_call) mju_error("a bad residual");
      d->sensordata[0] = d->qacc[0];
    });
    const Status status =
        Transition(scene.m(), scene.d(), {}, out.spans(), workspace);
    EXPECT_EQ(status.ok(), failing_call == 1000);
    if (!status.ok()) {
      EXPECT_THAT(status.message(), ::testing::HasSubstr("a bad residual"));
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
