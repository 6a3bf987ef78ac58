#include "tests/support/derivatives.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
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

// An entry of [A B; C D].
template <typename Matrices>
auto& EntryOf(Matrices& j, int row, int column) {
  const int columns = column < j.nx ? j.nx : j.nu;
  auto& matrix =
      row < j.nx ? (column < j.nx ? j.A : j.B) : (column < j.nx ? j.C : j.D);
  return matrix[(row < j.nx ? row : row - j.nx) * columns +
                (column < j.nx ? column : column - j.nx)];
}

double MatrixScale(std::span<const double> matrix) {
  double scale = 0.01;
  for (const double entry : matrix) scale = std::max(scale, std::abs(entry));
  return scale;
}

struct BlockSizes {
  double gap = 0;  // The largest of each in the block.
  double entry = 0;
  double noise = 0;
  double matrix_scale = 0;
};

std::vector<BlockSizes> MeasureBlocks(const Jacobians& a, const Jacobians& b) {
  const std::array scales = {MatrixScale(b.A), MatrixScale(b.B),
                             MatrixScale(b.C), MatrixScale(b.D)};
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  std::vector<BlockSizes> blocks;
  for (std::size_t r = 0; r + 1 < b.row_edges.size(); ++r) {
    for (std::size_t c = 0; c + 1 < b.column_edges.size(); ++c) {
      BlockSizes& block = blocks.emplace_back();
      block.matrix_scale = scales[2 * (r >= 3) + (c >= 3)];
      for (int i = b.row_edges[r]; i < b.row_edges[r + 1]; ++i) {
        for (int j = b.column_edges[c]; j < b.column_edges[c + 1]; ++j) {
          const double gap = std::abs(EntryOf(a, i, j) - EntryOf(b, i, j));
          block.gap = std::max(block.gap, std::isfinite(gap) ? gap : kUnknown);
          block.entry = std::max(block.entry, std::abs(EntryOf(b, i, j)));
          block.noise = std::max(
              block.noise,
              b.noise.empty() ? kUnknown : b.noise[i * (b.nx + b.nu) + j]);
        }
      }
    }
  }
  return blocks;
}

}  // namespace

Jacobians::Jacobians(const mjModel* m)
    : nx(2 * m->nv + m->na),
      nu(m->nu),
      A(nx * nx),
      B(nx * nu),
      C(m->nsensordata * nx),
      D(m->nsensordata * nu) {
  const int nv = m->nv;
  row_edges = {0, nv, 2 * nv, nx};
  for (int id = 0; id < m->nsensor; ++id)
    row_edges.push_back(row_edges.back() + m->sensor_dim[id]);
  column_edges = {0, nv, 2 * nv, nx, nx + nu};
}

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
  const std::vector<double> middle = Outputs(m, nominal.d(), nominal.d());
  result.noise.resize(middle.size() * (nx + nu));
  for (int column = 0; column < nx + nu; ++column) {
    const auto at = [&](double nudge) {
      mj_copyState(m, scene.d(), work.get(), mjSTATE_INTEGRATION);
      Nudge(m, work.get(), column, nudge);
      step(m, work.get());
      return Outputs(m, work.get(), nominal.d());
    };
    const std::array values = {at(-eps), at(-eps / 2), at(eps / 2), at(eps)};
    for (int row = 0; row < std::ssize(values[0]); ++row) {
      const auto change = [&](int k) { return values[k][row] - middle[row]; };
      EntryOf(result, row, column) =
          (8 * (change(2) - change(1)) - (change(3) - change(0))) / (6 * eps);
      // A smooth function has next to no fourth difference.
      const double fourth = change(0) + change(3) - 4 * (change(1) + change(2));
      const double rounding = std::numeric_limits<double>::epsilon() *
                              std::max(1.0, std::abs(middle[row]));
      result.noise[row * (nx + nu) + column] =
          std::max(std::abs(fourth) / 4, rounding) / eps;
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
  // A small block has few samples of its noise, so they count this many times.
  constexpr double kNoiseMargin = 16;
  double error = 0;
  for (const BlockSizes& block : MeasureBlocks(a, b)) {
    if (block.gap == 0) continue;
    if (std::isinf(block.gap)) return block.gap;
    error = std::max(error,
                     block.gap / std::clamp(kNoiseMargin * block.noise / 1e-6,
                                            block.entry, block.matrix_scale));
  }
  return error;
}

std::optional<double> ErrorIfSmooth(const Scene& scene, const Jacobians& ours,
                                    const StepFunction& step) {
  std::optional<double> error;
  for (const double eps : {2e-6, 2e-5, 2e-7}) {
    const Jacobians oracle = CentralDifferences(scene, step, eps);
    if (std::ranges::any_of(MeasureBlocks(ours, oracle),
                            [](const BlockSizes& block) {
                              return block.noise > 5e-7 * block.matrix_scale;
                            })) {
      continue;
    }
    error = std::min(error.value_or(mjMAXVAL), RelativeError(ours, oracle));
    if (error < 1e-6) break;
  }
  return error;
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
         << "error in the worst block: " << RelativeError(ours, oracle)
         << "; in all of A, B, C, D: " << RelativeError(ours.A, oracle.A)
         << ", " << RelativeError(ours.B, oracle.B) << ", "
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
