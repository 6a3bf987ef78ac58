#include "plugin/converged_step/dense_newton.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

Scene ConvergedRobot(const std::string& path) {
  Scene scene = Scene::FromFile(path);
  Converge(scene.m());
  scene.m()->opt.tolerance = 1e-24;
  return scene;
}

TEST(DenseNewton, FindsMujocosOptimumAlongDrivenMotions) {
  std::set<int> states;
  for (const std::string& path : {SourcePath("models/quadruped.xml"),
                                  SampleModelPath("humanoid/humanoid.xml")}) {
    for (const mjtCone cone : {mjCONE_PYRAMIDAL, mjCONE_ELLIPTIC}) {
      const Scene scene = ConvergedRobot(path);
      mjModel* m = scene.m();
      mjData* d = scene.d();
      m->opt.cone = cone;
      m->opt.impratio = cone == mjCONE_ELLIPTIC ? 100 : 1;
      std::fill(m->dof_frictionloss + 6, m->dof_frictionloss + m->nv, 0.2);
      DenseNewton newton;
      for (int step = 0; step < 200; ++step) {
        for (int i = 0; i < m->nu; ++i)
          d->ctrl[i] = 0.4 * std::sin(0.1 * step + i);
        if (step % 5 == 0) std::fill_n(d->qacc_warmstart, m->nv, 0);
        mj_forward(m, d);
        const std::vector<double> qacc(d->qacc, d->qacc + m->nv);
        const std::vector<double> forces(d->efc_force, d->efc_force + d->nefc);
        std::fill_n(d->qacc, m->nv, NAN);
        ASSERT_TRUE(newton.Solve(m, d)) << path << " " << step;
        ASSERT_LT(RelativeError({d->qacc, qacc.size()}, qacc), 1e-10);
        ASSERT_LT(RelativeError({d->efc_force, forces.size()}, forces), 1e-9);
        states.insert(d->efc_state, d->efc_state + d->nefc);
        scene.Step();
      }
    }
  }
  EXPECT_EQ(states.size(), 5);  // Every state that a row can have.
}

// Its rows are wider than the vector registers hold at once.
TEST(DenseNewton, FindsMujocosOptimumForALongChain) {
  std::string chain;
  for (int i = 0; i < 13; ++i) {
    chain =
        R"(<body pos="0.2 0 0"><joint type="ball" damping="0.1"/><geom size="0.06"/>)" +
        chain + "</body>";
  }
  const Scene scene = Scene::FromXml(
      R"(<mujoco><worldbody><geom type="plane" size="9 9 1"/><body pos="0 0 0.05"><freejoint/><geom size="0.06"/>)" +
      chain + "</body></worldbody></mujoco>");
  Converge(scene.m());
  scene.m()->opt.tolerance = 1e-24;
  std::mt19937 random(1);
  Randomize(scene, random, 0.01);
  mjData* d = scene.d();
  mj_forward(scene.m(), d);
  ASSERT_GT(d->ncon, 2);
  const std::vector<double> qacc(d->qacc, d->qacc + 45);
  ASSERT_TRUE(DenseNewton().Solve(scene.m(), d));
  EXPECT_LT(RelativeError({d->qacc, qacc.size()}, qacc), 1e-9);
}

TEST(DenseNewton, LeavesWhatItCannotSolveToMujoco) {
  const Scene scene = ConvergedRobot(SourcePath("models/quadruped.xml"));
  mjModel* m = scene.m();
  mjData* d = scene.d();
  scene.Step(200);
  mj_forward(m, d);
  DenseNewton newton;
  ASSERT_TRUE(newton.Solve(m, d));
  d->qacc_warmstart[0] = NAN;
  EXPECT_FALSE(newton.Solve(m, d));
  d->qacc_warmstart[0] = 0;
  m->opt.jacobian = mjJAC_SPARSE;
  mj_forward(m, d);
  EXPECT_FALSE(newton.Solve(m, d));
}

}  // namespace
}  // namespace mjgrad::testing
