#include "plugin/laws/friction_block.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>

#include "plugin/math/var.h"

namespace mjgrad {
namespace {

// MuJoCo's one threshold for determinants, pivots, Newton steps and costs.
constexpr double kNegligible = 1e-10;
constexpr int kMultiplierIterations = 20;

// Relative to the bound's square: nearer than this, a force is on the bound.
constexpr double kOnBound = 1e-8;

template <typename T>
using BlockVector = FrictionBlock::VectorOf<T>;
template <typename T>
using BlockMatrix = BlockVector<BlockVector<T>>;

template <typename T>
T BlockDot(int n, const BlockVector<T>& a, const BlockVector<T>& b) {
  T sum = 0;
  for (int i = 0; i < n; ++i) sum = MultiplyAdd(sum, a[i], b[i]);
  return sum;
}

// Overwrites A with the factors of A + shift I.
template <typename T>
void FactorBlock(int n, const T& shift, BlockMatrix<T>& a) {
  for (int k = 0; k < n; ++k) {
    a[k][k] = 1.0 / (a[k][k] + shift);
    for (int i = n - 1; i > k; --i) {
      const T multiplier = a[i][k] * a[k][k];
      for (int j = k + 1; j <= i; ++j)
        a[i][j] = MultiplyAdd(a[i][j], -multiplier, a[j][k]);
      a[i][k] = multiplier;
    }
  }
}

template <typename T>
BlockVector<T> SolveBlock(int n, const BlockMatrix<T>& factor,
                          BlockVector<T> x) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) x[i] = MultiplyAdd(x[i], -factor[i][j], x[j]);
  }
  for (int i = n - 1; i >= 0; --i) {
    x[i] = x[i] * factor[i][i];
    for (int j = i + 1; j < n; ++j)
      x[i] = MultiplyAdd(x[i], -factor[j][i], x[j]);
  }
  return x;
}

// The force x = (A + λ I)⁻¹ pull, and Newton's step on |x|² = bound².
template <typename T>
struct Multiplier {
  Multiplier(int n, BlockMatrix<T> a, const BlockVector<T>& pull,
             const T& bound, const T& at)
      : lambda(at) {
    FactorBlock(n, lambda, a);
    force = SolveBlock(n, a, pull);
    fall = SolveBlock(n, a, force);
    excess = BlockDot(n, force, force) - bound * bound;
    step = excess / (2.0 * BlockDot(n, force, fall));
  }

  T lambda;
  BlockVector<T> force;
  BlockVector<T> fall;  // −∂force/∂λ
  T excess;
  T step;
};

template <typename T>
Multiplier<T> FindMultiplier(int n, const BlockMatrix<T>& a,
                             const BlockVector<T>& pull, const T& bound) {
  Multiplier<T> last(n, a, pull, bound, 0);
  for (int i = 1; i < kMultiplierIterations; ++i) {
    if (Value(last.excess) < kNegligible || Value(last.step) < kNegligible)
      break;
    last = {n, a, pull, bound, last.lambda + last.step};
  }
  return last;
}

const Var& Symmetric(const FrictionBlock::Matrix& a, int i, int j) {
  return a[std::max(i, j)][std::min(i, j)];
}

// For a block whose free force is beyond the bound.
FrictionBlock::Vector ForceOnBound(const FrictionBlock& block,
                                   const FrictionBlock::Vector& slip) {
  const int n = block.size;
  FrictionBlock::Vector pull;
  BlockVector<double> pull_values = {};
  BlockMatrix<double> values = {};
  for (int i = 0; i < n; ++i) {
    Sum sum;
    sum.AddScaled(-1, slip[i]);
    for (int j = 0; j < n; ++j) {
      sum.AddProduct(Symmetric(block.response, i, j), block.force[j]);
      values[i][j] = block.response[i][j].value;
    }
    pull[i] = sum.Total();
    pull_values[i] = pull[i].value;
  }
  const double bound = block.bound.value;
  const Multiplier<double> found =
      FindMultiplier(n, values, pull_values, bound);
  FrictionBlock::Vector force;
  if (std::abs(found.excess) <= kOnBound * bound * bound) {
    // At a root, one Newton step carries the whole tangent.
    const Multiplier<Var> root(n, block.response, pull, block.bound,
                               found.lambda);
    for (int i = 0; i < n; ++i) {
      force[i] = Chain(root.force[i].value, 1, root.force[i],
                       -root.fall[i].value, root.step);
    }
  } else {
    force = FindMultiplier(n, block.response, pull, block.bound).force;
  }
  if (found.lambda == 0) return force;
  const Var scale =
      block.bound / Sqrt(Max(BlockDot(n, force, force), mjMINVAL));
  for (int i = 0; i < n; ++i) force[i] *= scale;
  return force;
}

}  // namespace

void FrictionBlock::Prepare() {
  factor = response;
  double determinant = 1;
  double smallest_pivot = mjMAXVAL;
  FactorBlock<Var>(size, 0, factor);
  for (int i = 0; i < size; ++i) {
    determinant /= factor[i][i].value;
    smallest_pivot = std::min(smallest_pivot, 1 / factor[i][i].value);
  }
  singular = size == 1   ? !(4 * determinant >= mjMINVAL)
             : size <= 3 ? !(determinant >= kNegligible)
                         : !(smallest_pivot >= kNegligible);
}

FrictionBlock::Change FrictionBlock::Update(const Vector& slip) {
  Change change;
  Vector next;
  bool free = false;
  if (!singular) {
    change.force = SolveBlock(size, factor, slip);
    double excess = -bound.value * bound.value;
    for (int i = 0; i < size; ++i) {
      change.force[i] = -change.force[i];
      next[i] = force[i] + change.force[i];
      excess += next[i].value * next[i].value;
    }
    change.near_switch =
        std::abs(excess) < kOnBound * bound.value * bound.value;
    free = size == 1 ? excess <= 0 : excess < kNegligible;
    if (!free && size > 1) next = ForceOnBound(*this, slip);
    if (!free && size == 1) next[0] = next[0].value > 0 ? bound : -bound;
  }
  for (int i = 0; !free && i < size; ++i) change.force[i] = next[i] - force[i];

  for (int i = 0; i < size; ++i) {
    double mean_slip = slip[i].value;
    for (int j = 0; j < size; ++j)
      mean_slip += Symmetric(response, i, j).value * change.force[j].value / 2;
    change.cost += change.force[i].value * mean_slip;
  }
  if (change.cost > kNegligible) return {};
  force = next;
  return change;
}

}  // namespace mjgrad
