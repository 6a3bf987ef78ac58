// What holds for the smoothed derivative at any state of any model.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/converged_step/row_weights.h"
#include "plugin/smoothing/boundary_law.h"
#include "tests/smoothing/slopes.h"
#include "tests/support/corpus.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"
#include "tests/support/random_model.h"

namespace mjgrad::testing {
namespace {

std::vector<double> RandomVector(int size, std::mt19937& random) {
  std::vector<double> values(size);
  for (double& value : values) value = std::normal_distribution()(random);
  return values;
}

// The kinetic energy's norm of a vector over the dofs.
double EnergyNorm(const Scene& scene, const double* rates) {
  const int nv = static_cast<int>(scene.m()->nv);
  std::vector<double> momentum(nv);
  mj_mulM(scene.m(), scene.d(), momentum.data(), rates);
  return std::sqrt(mju_dot(momentum.data(), rates, nv));
}

// Returns whether anything was smoothed.
bool CheckProperties(const Scene& scene, std::mt19937& random) {
  const mjModel* m = scene.m();
  const int nv = static_cast<int>(m->nv);
  const int nx = static_cast<int>(2 * nv + m->na);
  static auto* const kWorkspace = new Workspace();
  const std::vector<double> v = RandomVector(nx, random);
  const std::vector<double> w = RandomVector(nx, random);
  std::vector<double> exact(nx), av(nx), atw(nx);
  // A result that is not finite would be an error.
  EXPECT_TRUE(TransitionJvp(m, scene.d(), {}, {v}, {exact}, *kWorkspace).ok());
  EXPECT_TRUE(
      TransitionJvp(m, scene.d(), kSmooth, {v}, {av}, *kWorkspace).ok());
  const bool smoothed = kWorkspace->report().Has(Note::Kind::kSmoothed);
  if (kWorkspace->report().Has(Note::Kind::kFallback)) return false;
  EXPECT_TRUE(
      TransitionVjp(m, scene.d(), kSmooth, {w}, {atw}, *kWorkspace).ok());
  EXPECT_NEAR(mju_dot(w.data(), av.data(), nx),
              mju_dot(atw.data(), v.data(), nx),
              1e-11 * mju_norm(w.data(), nx) * mju_norm(av.data(), nx));
  if (!smoothed) {
    // Without constraints the exact one saves a solve, and so rounds otherwise.
    mj_forward(m, scene.d());
    EXPECT_LE(RelativeError(av, exact), HasWeightRows(scene.d()) ? 0 : 1e-12);
    return false;
  }
  // The floor on a window keeps each boundary from moving the next position by
  // much more than the position moved. The exact slope has no such bound.
  mj_forward(m, scene.d());
  EXPECT_LT(EnergyNorm(scene, av.data()),
            4 * std::max(EnergyNorm(scene, v.data()),
                         EnergyNorm(scene, exact.data())));
  return true;
}

TEST(SmoothProperties, HoldOnRandomModels) {
  int smoothed = 0;
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Scene scene = Scene::FromXml(RandomModel(random));
    Randomize(scene, random, 0.3);
    for (int state = 0; state < 10; ++state) {
      scene.Step(10);
      smoothed += CheckProperties(scene, random) ? 1 : 0;
    }
  }
  EXPECT_GT(smoothed, 30);
}

TEST(SmoothProperties, HoldOnTheCorpus) {
  int smoothed = 0;
  for (const std::string& path : CorpusPaths()) {
    SCOPED_TRACE(path);
    const Scene scene = Scene::FromFile(path);
    if (scene.m()->nkey > 0) mj_resetDataKeyframe(scene.m(), scene.d(), 0);
    std::mt19937 random(1);
    for (int state = 0; state < 6; ++state) {
      Stir(scene, random);
      scene.Step(25);
      smoothed += CheckProperties(scene, random) ? 1 : 0;
    }
  }
  EXPECT_GT(smoothed, 5);
}

TEST(BoundaryLaw, GivesMujocosContactForces) {
  int sliding = 0;
  int compared = 0;
  for (int seed = 0; seed < 80; ++seed) {
    std::mt19937 random(seed);
    const Scene scene = Scene::FromFile(SourcePath("models/tumble.xml"));
    mjModel* m = scene.m();
    mjData* d = scene.d();
    m->opt.cone = seed % 2;
    m->opt.impratio = 1 + seed % 3;
    m->geom_condim[0] = m->geom_condim[1] =
        std::array{1, 3, 4, 6}[seed / 2 % 4];
    m->geom_solimp[2] = m->geom_solimp[mjNIMP + 2] = 0.05;
    Converge(m);
    Randomize(scene, random, 0.1 * (seed % 5));
    d->qpos[2] = 0.12;
    mj_forward(m, d);
    std::vector<double> rows(d->nefc);
    mj_mulJacVec(m, d, rows.data(), d->qacc);
    mju_subFrom(rows.data(), d->efc_aref, d->nefc);
    for (int i = 0; i < d->ncon; ++i, ++compared) {
      const mjContact& contact = d->contact[i];
      const double* row = &rows[contact.efc_address];
      const bool pyramid = m->opt.cone == mjCONE_PYRAMIDAL && contact.dim > 1;
      const BoundaryLaw law(m, contact);
      const BoundaryLaw::Depth depth = law.At(contact.dist);
      FrameVector residual = {pyramid ? (row[0] + row[1]) / 2 : row[0]};
      residual[0] -= depth.spring;
      for (int k = 1; k < contact.dim; ++k) {
        residual[k] = pyramid ? (row[2 * k - 2] - row[2 * k - 1]) /
                                    (2 * contact.friction[k - 1])
                              : row[k];
      }
      FrameVector expected;
      mj_contactForce(m, d, i, expected.data());
      EXPECT_LT(RelativeError(law.Force(residual, depth).force, expected),
                1e-9);
      sliding += d->efc_state[contact.efc_address] == mjCNSTRSTATE_CONE;
    }
  }
  EXPECT_GT(compared, 40);
  EXPECT_GT(sliding, 3);
}

}  // namespace
}  // namespace mjgrad::testing
