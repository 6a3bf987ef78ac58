#include "tests/support/derivatives.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// The tangent of the next state from `origin`, then the sensors.
std::vector<double> Outputs(const mjModel* m, const mjData* d,
                            const mjData* origin) {
  std::vector<double> outputs(m->nv);
  mj_differentiatePos(m, outputs.data(), 1, origin->qpos, d->qpos);
  outputs.insert(outputs.end(), d->qvel, d->qvel + m->nv);
  outputs.insert(outputs.end(), d->act, d->act + m->na);
  outputs.insert(outputs.end(), d->sensordata, d->sensordata + m->nsensordata);
  return outputs;
}

void Nudge(const mjModel* m, mjData* d, mjtSize column, double step) {
  if (column < m->nv) {
    std::vector<double> direction(m->nv);
    direction[column] = 1;
    mj_integratePos(m, d->qpos, direction.data(), step);
  } else if (column < 2 * m->nv) {
    d->qvel[column - m->nv] += step;
  } else if (column < 2 * m->nv + m->na) {
    d->act[column - 2 * m->nv] += step;
  } else {
    d->ctrl[column - 2 * m->nv - m->na] += step;
  }
}

}  // namespace

Jacobians::Jacobians(const mjModel* m)
    : nx(2 * m->nv + m->na),
      nu(m->nu),
      A(nx * nx),
      B(nx * nu),
      C(m->nsensordata * nx),
      D(m->nsensordata * nu) {}

Jacobians Differentiate(const Scene& scene, bool time_of_impact) {
  static thread_local Workspace workspace;
  Jacobians result(scene.m());
  const Status status = Transition(scene.m(), scene.d(), {time_of_impact},
                                   result.spans(), workspace);
  if (!status.ok()) throw std::runtime_error(status.message());
  result.report = workspace.report();
  return result;
}

void StepToiOrThrow(const mjModel* m, mjData* d) {
  if (mjgrad_stepTOI(m, d) != 0) throw std::runtime_error(mjgrad_lastError());
}

void Converge(mjModel* m) {
  m->opt.solver = mjSOL_NEWTON;
  m->opt.iterations = 100;
  m->opt.ls_iterations = 50;
  m->opt.tolerance = 1e-25;
  m->opt.ls_tolerance = 1e12;
  m->opt.enableflags &= ~mjENBL_SLEEP;
}

Jacobians CentralDifferences(const Scene& scene, const StepFunction& step,
                             double eps) {
  const Scene nominal = scene.Copy();
  const mjModel* m = nominal.m();
  Converge(nominal.m());
  const std::unique_ptr<mjData, void (*)(mjData*)> work(mj_makeData(m),
                                                        mj_deleteData);
  mj_resetData(m, nominal.d());
  mj_copyState(m, scene.d(), nominal.d(), mjSTATE_INTEGRATION);
  step(m, nominal.d());

  Jacobians result(m);
  const int nx = result.nx;
  const int nu = result.nu;
  for (int column = 0; column < nx + nu; ++column) {
    const auto at = [&](double nudge) {
      mj_copyState(m, scene.d(), work.get(), mjSTATE_INTEGRATION);
      Nudge(m, work.get(), column, nudge);
      step(m, work.get());
      return Outputs(m, work.get(), nominal.d());
    };
    const std::array values = {at(-eps), at(-eps / 2), at(eps / 2), at(eps)};
    for (int row = 0; row < std::ssize(values[0]); ++row) {
      const double slope = (8 * (values[2][row] - values[1][row]) -
                            (values[3][row] - values[0][row])) /
                           (6 * eps);
      if (column < nx) {
        (row < nx ? result.A[row * nx + column]
                  : result.C[(row - nx) * nx + column]) = slope;
      } else {
        (row < nx ? result.B[row * nu + column - nx]
                  : result.D[(row - nx) * nu + column - nx]) = slope;
      }
    }
  }
  return result;
}

double RelativeError(std::span<const double> a, std::span<const double> b) {
  double scale = 0.01;
  double error = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i] - b[i]))
      return std::numeric_limits<double>::infinity();
    scale = std::max(scale, std::abs(b[i]));
    error = std::max(error, std::abs(a[i] - b[i]));
  }
  return error / scale;
}

double RelativeError(const Jacobians& a, const Jacobians& b) {
  return std::max({RelativeError(a.A, b.A), RelativeError(a.B, b.B),
                   RelativeError(a.C, b.C), RelativeError(a.D, b.D)});
}

::testing::AssertionResult MatchesDifferences(const Scene& scene,
                                              bool time_of_impact, double eps) {
  const Jacobians ours = Differentiate(scene, time_of_impact);
  if (!ours.report.analytic())
    return ::testing::AssertionFailure() << ours.report.ToString();
  const Jacobians oracle =
      CentralDifferences(scene, time_of_impact ? StepToiOrThrow : mj_step, eps);
  if (RelativeError(ours, oracle) < 1e-6) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "errors in A, B, C, D: " << RelativeError(ours.A, oracle.A) << ", "
         << RelativeError(ours.B, oracle.B) << ", "
         << RelativeError(ours.C, oracle.C) << ", "
         << RelativeError(ours.D, oracle.D) << "\n"
         << ours.report.ToString();
}

int CountRows(const Scene& scene, mjtConstraint type,
              mjtConstraintState state) {
  const Scene copy = scene.Copy();
  mj_forward(copy.m(), copy.d());
  int count = 0;
  for (int row = 0; row < copy.d()->nefc; ++row) {
    count +=
        copy.d()->efc_type[row] == type && copy.d()->efc_state[row] == state;
  }
  return count;
}

void Randomize(const Scene& scene, std::mt19937& random, double size) {
  const mjModel* m = scene.m();
  mjData* d = scene.d();
  std::uniform_real_distribution<double> uniform(-size, size);
  const auto fill = [&](double* values, mjtSize count) {
    std::generate_n(values, count, [&] { return uniform(random); });
  };
  fill(d->qvel, m->nv);
  mj_integratePos(m, d->qpos, d->qvel, 1);
  fill(d->qvel, m->nv);
  fill(d->act, m->na);
  fill(d->ctrl, m->nu);
}

}  // namespace mjgrad::testing
