#include "plugin/laws/soft_constraint.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>

#include "plugin/math/var.h"

namespace mjgrad {
namespace {

// Two power laws that meet at the midpoint, from (0, 0) to (1, 1).
Var Sigmoid(const Var& x, const Var& midpoint, const Var& power) {
  if (x.value <= 0) return 0;
  if (x.value >= 1) return 1;
  if (x.value <= midpoint.value) return midpoint * Pow(x / midpoint, power);
  return 1 - (1 - midpoint) * Pow((1 - x) / (1 - midpoint), power);
}

}  // namespace

Softness Softness::Of(Solref solref, const Solimp& solimp, const Var& violation,
                      double min_time_constant) {
  const Var at_surface = Clip(solimp[0], mjMINIMP, mjMAXIMP);
  const Var at_depth = Clip(solimp[1], mjMINIMP, mjMAXIMP);
  const Var blend =
      solimp[2].value <= mjMINVAL
          ? 0.5
          : Sigmoid(Abs(violation) / solimp[2],
                    Clip(solimp[3], mjMINIMP, mjMAXIMP), Max(solimp[4], 1));
  const Var impedance = MultiplyAdd(at_surface, blend, at_depth - at_surface);

  if ((solref[0].value > 0) != (solref[1].value > 0)) {
    solref = {0.02, 1};  // MuJoCo's default replaces mixed formats.
  }
  if (solref[0].value <= 0) {  // (−stiffness, −damping)
    return {impedance, -solref[0] / (at_depth * at_depth) * impedance,
            -solref[1] / at_depth};
  }
  const Var time = at_depth * Max(solref[0], min_time_constant);
  const Var period = time * solref[1];
  return {impedance, impedance / (period * period), 2 / time};
}

void SlippingConeForces(std::span<const Var> residuals, const Var& regularizer,
                        std::span<const Var> friction, const Var& mu,
                        std::span<Var> forces) {
  // With slip uₖ = frictionₖ residualₖ:
  //   f₀ = (|u| − residual₀) / (R (1 + μ²)),  fₖ = −f₀ frictionₖ uₖ / |u|.
  std::array<Var, 6> slip;
  Sum squared;
  for (std::size_t k = 1; k < residuals.size(); ++k) {
    slip[k] = friction[k - 1] * residuals[k];
    squared.Add(slip[k] * slip[k]);
  }
  const Var speed = Sqrt(squared.Total());
  forces[0] = (speed - residuals[0]) / (regularizer * (1 + mu * mu));
  const Var ratio = -forces[0] / speed;
  for (std::size_t k = 1; k < residuals.size(); ++k) {
    forces[k] = ratio * (friction[k - 1] * slip[k]);
  }
}

}  // namespace mjgrad
