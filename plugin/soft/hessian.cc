#include "plugin/soft/hessian.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"

namespace mjgrad::soft {
namespace {

constexpr int kMaxIterations = 5000;

}  // namespace

void Hessian::Multiply(std::span<const double> direction,
                       std::span<double> product) {
  displacement_.resize(unknowns.field_size());
  force_.resize(unknowns.field_size());
  unknowns.Expand(direction, displacement_);
  stiffness.Multiply(unknowns.mesh(), displacement_, force_);
  for (int v = 0; v < unknowns.mesh().num_vertices(); ++v) {
    Add(force_, v, unknowns.matrix().inertia(v) * At(displacement_, v));
  }
  for (const ContactBlock& contact : contacts) {
    Add(force_, contact.vertex,
        contact.stiffness * At(displacement_, contact.vertex));
  }
  unknowns.Reduce(force_, product);
  for (int k = unknowns.field_size(); k < unknowns.size(); ++k) {
    product[k] += unknowns.carrier_inertia() * direction[k];
  }
}

LinearOutcome Hessian::Solve(std::span<const double> right,
                             const LinearGoal& goal,
                             std::span<double> solution) {
  std::ranges::fill(solution, 0);
  residual_.assign(right.begin(), right.end());
  direction_.assign(right.size(), 0);
  preconditioned_.resize(right.size());
  product_.resize(right.size());
  const double small_enough = goal.tolerance * Length(right);
  double previous = 1;
  LinearOutcome outcome;
  for (; outcome.iterations < kMaxIterations; ++outcome.iterations) {
    outcome.converged = Length(residual_) <= small_enough;
    if (outcome.converged) break;
    unknowns.Precondition(residual_, preconditioned_);
    const double current = Inner(residual_, preconditioned_);
    const double carry = current / previous;
    for (std::size_t i = 0; i < right.size(); ++i) {
      direction_[i] = preconditioned_[i] + carry * direction_[i];
    }
    previous = current;
    Multiply(direction_, product_);
    const double curvature = Inner(direction_, product_);
    if (goal.descent && !(curvature > 0)) {
      // On the first iteration this is the projective step, which descends.
      Accumulate(1, direction_, solution);
      break;
    }
    const double length = current / curvature;
    if (!std::isfinite(length)) break;
    Accumulate(length, direction_, solution);
    Accumulate(-length, product_, residual_);
  }
  return outcome;
}

}  // namespace mjgrad::soft
