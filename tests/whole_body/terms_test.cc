// The identities that the terms satisfy on random trees. Errors are absolute.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/mjgrad.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"
#include "tests/whole_body/fixtures.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kSeeds = 9;
constexpr double kExact = 1e-10;
constexpr double kStale = 7;  // What outputs hold beforehand.

Vector MassMatrix(const mjModel* m, mjData* d) {
  Vector dense(m->nv * m->nv);
  mj_fullM(m, d, dense.data());
  return dense;
}

Vector Bias(const mjModel* m, mjData* d) {
  mj_fwdVelocity(m, d);
  return {d->qfrc_bias, d->qfrc_bias + m->nv};
}

Vector Gravity(const mjModel* m, mjData* d) {
  mju_zero(d->qvel, static_cast<int>(m->nv));
  return Bias(m, d);
}

Vector PlusTranspose(const Vector& matrix, int size) {
  Vector transpose(matrix.size());
  mju_transpose(transpose.data(), matrix.data(), size, size);
  return Plus(transpose, matrix);
}

TEST(RandomForests, HaveEveryOrderOfJoints) {
  std::set<std::vector<int>> orders;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Scene scene = RandomForest(seed);
    const mjModel* m = scene.m();
    for (int body = 0; body < m->nbody; ++body) {
      if (m->body_jntnum[body] == 0) continue;
      const int* types = m->jnt_type + m->body_jntadr[body];
      orders.emplace(types, types + m->body_jntnum[body]);
    }
  }
  EXPECT_EQ(orders.size(), 1 + 3 + 7 + 15);  // Free, then by length.
  EXPECT_TRUE(orders.contains({mjJNT_BALL, mjJNT_SLIDE}));
}

class Forest : public ::testing::TestWithParam<int> {
 protected:
  void Find(const WholeBodyQuery& query, const WholeBodyTerms& terms) {
    ASSERT_EQ(WholeBody(m, scene.d(), query, terms, workspace).message(), "");
    EXPECT_TRUE(workspace.report().analytic());
  }

  const Scene scene = RandomForest(GetParam());
  const mjModel* const m = scene.m();
  const int nv = static_cast<int>(m->nv);
  const std::vector<Frame> frames = AllFrames(m);
  const std::size_t rows = 6 * frames.size();
  Workspace workspace;
};

INSTANTIATE_TEST_SUITE_P(Seeds, Forest, ::testing::Range(0, kSeeds));

TEST_P(Forest, JacobiansAndRatesMatchTheEngine) {
  Vector jacobian(rows * nv, kStale), rate(rows * nv, kStale);
  Vector velocity(rows), drift(rows);
  Find({.frames = frames}, {.jacobian = jacobian, .jacobian_rate = rate});
  Find({.frames = frames}, {.velocity = velocity, .drift = drift});
  ASSERT_GT(Largest(drift), 1);
  EXPECT_LT(Distance(jacobian, EngineJacobians(scene, frames)), 1e-13);
  EXPECT_LT(Distance(rate, EngineJacobianRates(scene, frames)), kExact);
  EXPECT_LT(Distance(velocity, Times(jacobian, Qvel(scene))), kExact);
  EXPECT_LT(Distance(drift, Times(rate, Qvel(scene))), kExact);
}

TEST_P(Forest, EstimatorAgrees) {
  Vector rate(rows * nv), drift(rows);
  Find({.frames = frames}, {.jacobian_rate = rate, .drift = drift});
  for (const bool centered : {true, false}) {
    Vector estimated_rate(rows * nv, kStale), estimated_drift(rows, kStale);
    ASSERT_TRUE(
        EstimateJacobianRates(m, scene.d(), frames, {.centered = centered},
                              {estimated_rate, estimated_drift}, workspace)
            .ok());
    EXPECT_FALSE(workspace.report().analytic());
    EXPECT_LT(Distance(estimated_rate, rate), 1e-7) << centered;
    EXPECT_LT(Distance(estimated_drift, drift), 1e-7) << centered;
  }
}

TEST_P(Forest, EstimatorAdaptsItsStepToTheSpeed) {
  for (const double factor : {1e-4, 1e7}) {
    mju_scl(scene.d()->qvel, scene.d()->qvel, factor, nv);
    Vector drift(rows), estimate(rows);
    Find({.frames = frames}, {.drift = drift});
    ASSERT_TRUE(EstimateJacobianRates(m, scene.d(), frames, {},
                                      {.drift = estimate}, workspace)
                    .ok());
    EXPECT_LT(Distance(estimate, drift), 1e-8 * Largest(drift)) << factor;
  }
}

TEST_P(Forest, JacDotMatchesTheEngine) {
  const double point[3] = {0.3, -0.2, 0.5};
  std::vector<Frame> points;
  Vector rates(m->nbody * 6 * nv, kStale);
  for (int body = 0; body < m->nbody; ++body) {
    points.push_back(Frame::Point(body, {point[0], point[1], point[2]}));
    double* angular = &rates[body * 6 * nv];
    ASSERT_EQ(mjgrad_jacDot(m, scene.d(), nullptr, angular, point, body), 0);
    ASSERT_EQ(
        mjgrad_jacDot(m, scene.d(), angular + 3 * nv, nullptr, point, body), 0);
  }
  EXPECT_LT(Distance(rates, EngineJacobianRates(scene, points)), kExact);
}

TEST_P(Forest, AccelerationIsJacobianTimesQaccPlusDrift) {
  Vector jacobian(rows * nv), velocity(rows), drift(rows), acceleration(rows);
  Find({.frames = frames, .qacc = Qacc(scene)}, {.velocity = velocity,
                                                 .jacobian = jacobian,
                                                 .drift = drift,
                                                 .acceleration = acceleration});
  Vector expected = Plus(Times(jacobian, Qacc(scene)), drift);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!frames[i].local) continue;
    double turning[3];
    mju_cross(turning, &velocity[6 * i], &velocity[6 * i + 3]);
    mju_addTo3(&expected[6 * i + 3], turning);
  }
  EXPECT_LT(Distance(acceleration, expected), kExact);
}

TEST_P(Forest, PosesMatchTheEngine) {
  std::vector<Frame> sites(m->nsite);
  for (int i = 0; i < m->nsite; ++i) sites[i] = Frame::Site(i).Local();
  Vector position(3 * m->nsite), orientation(9 * m->nsite);
  Find({.frames = sites}, {.position = position, .orientation = orientation});
  mj_kinematics(m, scene.d());
  EXPECT_LT(Distance(position, {scene.d()->site_xpos, position.size()}), 1e-14);
  EXPECT_LT(Distance(orientation, {scene.d()->site_xmat, orientation.size()}),
            1e-14);
}

TEST_P(Forest, CentroidalTermsMatchTheEngine) {
  for (int top = 0; top < m->nbody; ++top) {
    const Quantity momentum_matrix = [&](const mjModel* model, mjData* d) {
      Vector matrix(6 * nv);
      double* linear = &matrix[3 * nv];
      mj_angmomMat(model, d, matrix.data(), top);
      mj_jacSubtreeCom(model, d, linear, top);
      mju_scl(linear, linear, model->body_subtreemass[top], 3 * nv);
      return matrix;
    };
    Vector matrix(6 * nv, kStale), rate(6 * nv, kStale), drift(6, kStale);
    Find({.centroidal_body = top}, {.centroidal_matrix = matrix,
                                    .centroidal_rate = rate,
                                    .centroidal_drift = drift});
    EXPECT_LT(Distance(matrix, ValueOf(scene, momentum_matrix)), kExact) << top;
    EXPECT_LT(Distance(rate, RateOf(scene, momentum_matrix)), kExact) << top;
    EXPECT_LT(Distance(drift, Times(rate, Qvel(scene))), kExact) << top;
  }
}

TEST_P(Forest, CoriolisGivesTheBiasAndTheRateOfTheMassMatrix) {
  Vector coriolis(nv * nv, kStale), rate(nv * nv, kStale);
  Find({}, {.coriolis = coriolis});
  Find({}, {.mass_matrix_rate = rate});
  const Vector true_rate = RateOf(scene, MassMatrix);
  ASSERT_GT(Largest(true_rate), 1);
  EXPECT_LT(Distance(rate, true_rate), kExact);
  EXPECT_LT(Distance(PlusTranspose(coriolis, nv), true_rate), kExact);
  EXPECT_LT(
      Distance(Plus(Times(coriolis, Qvel(scene)), ValueOf(scene, Gravity)),
               ValueOf(scene, Bias)),
      kExact);
}

TEST_P(Forest, RegressorGivesInverseDynamicsForAnyInertias) {
  const Quantity inverse_dynamics = [&](const mjModel* model, mjData* d) {
    Vector force(nv);
    mj_comVel(model, d);
    mj_rne(model, d, /*flg_acc=*/1, force.data());
    return force;
  };
  if (GetParam() == 0) scene.m()->opt.disableflags |= mjDSBL_GRAVITY;
  Vector regressor(nv * 10 * m->nbody, kStale), theta(10 * m->nbody, kStale);
  Find({.qacc = Qacc(scene)}, {.regressor = regressor});
  for (int round = 0; round < 2; ++round) {
    Find({}, {.inertial_parameters = theta});
    EXPECT_LT(
        Distance(Times(regressor, theta), ValueOf(scene, inverse_dynamics)),
        kExact);
    // The same Y must serve other bodies.
    for (int body = 1; body < m->nbody; ++body) {
      m->body_mass[body] *= 1 + 0.1 * body;
      m->body_ipos[3 * body + body % 3] += 0.1;
      m->body_inertia[3 * body + body % 3] *= 1.2;
    }
  }
}

TEST(JacDot, IsRightWhereASlideFollowsABall) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody><body>
    <joint type="ball"/><joint type="slide" axis="1 0 0"/><geom size=".1"/>
    </body></worldbody></mujoco>)");
  // The point is at (t, 0, 0), so the column of a turn about z is (0, t, 0).
  scene.d()->qvel[3] = 1;
  const double point[3] = {0, 0, 0};
  const Vector expected = {0, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0};
  Vector rate(12);
  ASSERT_EQ(mjgrad_jacDot(scene.m(), scene.d(), rate.data(), nullptr, point, 1),
            0);
  EXPECT_EQ(rate, expected);
  mj_forward(scene.m(), scene.d());
  mj_jacDot(scene.m(), scene.d(), rate.data(), nullptr, point, 1);
  EXPECT_GT(Distance(rate, expected), 0.5);
}

TEST(InertialParameters, AreAboutTheBodyOrigin) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <body euler="10 20 30"><freejoint/>
      <inertial pos="1 2 3" mass="2" diaginertia="4 5 6"/>
    </body></worldbody></mujoco>)");
  Vector theta(20);
  Workspace workspace;
  ASSERT_TRUE(WholeBody(scene.m(), scene.d(), {},
                        {.inertial_parameters = theta}, workspace)
                  .ok());
  EXPECT_LT(Distance(std::span(theta).subspan(10),
                     Vector{2, 2, 4, 6, 30, 25, 16, -4, -6, -12}),
            1e-12);
}

// Two branches. The tendon runs along the first, through a pulley, to `end`.
Scene TendonScene(const std::string& end) {
  Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <site name="anchor" pos="0 1 2"/>
    <body><joint type="ball"/><geom size=".1" pos=".1 0 0"/>
      <site name="upper" pos=".3 0 .1"/>
      <body pos=".9 0 0"><joint name="elbow" axis="0 1 0"/>
        <geom size=".1" pos=".2 0 0"/><site name="lower" pos=".2 .1 0"/></body>
      <body pos="-.9 0 0"><joint axis="1 1 0"/>
        <geom size=".1" pos="0 .2 0"/><site name="other" pos="0 .2 .1"/></body>
    </body></worldbody>
    <tendon>
      <spatial name="cable" armature="2">
        <site site="anchor"/><site site="upper"/><site site="lower"/>
        <pulley divisor="3"/><site site="lower"/><site site=")" +
                               end + R"("/></spatial>
      <fixed armature="4"><joint joint="elbow" coef="2"/></fixed>
    </tendon>
    <actuator><motor tendon="cable" gear="3" armature=".5"/></actuator>
    <option><flag contact="disable"/></option></mujoco>)");
  Randomize(scene, 1);
  return scene;
}

TEST(TendonArmature, EntersCoriolisAndTheRateOfTheMassMatrix) {
  for (const std::string end : {"anchor", "other"}) {
    const Scene scene = TendonScene(end);
    Vector coriolis(25), rate(25);
    Workspace workspace;
    ASSERT_TRUE(WholeBody(scene.m(), scene.d(), {},
                          {.coriolis = coriolis, .mass_matrix_rate = rate},
                          workspace)
                    .ok());
    EXPECT_LT(
        Distance(Plus(Times(coriolis, Qvel(scene)), ValueOf(scene, Gravity)),
                 ValueOf(scene, Bias)),
        kExact);
    EXPECT_EQ(rate, PlusTranspose(coriolis, 5));
    if (end == "other") {
      // MuJoCo's M has no entry between the two branches.
      EXPECT_THAT(workspace.report().ToString(), HasSubstr("tendon 'cable'"));
      EXPECT_NE(rate[3 * 5 + 4], 0);
      rate[3 * 5 + 4] = rate[4 * 5 + 3] = 0;
    } else {
      EXPECT_TRUE(workspace.report().notes().empty());
    }
    EXPECT_LT(Distance(rate, RateOf(scene, MassMatrix)), kExact);
  }
}

}  // namespace
}  // namespace mjgrad::testing
