// MuJoCo's soft constraint law. For a row with Jacobian J and violation r,
//   residual = J a − aref = J a + B J v + K d(r) r,
//   force = −residual / R,  R = (1 − d) / d × inverse weight,
// unless the row is satisfied or saturated. Matches mj_makeImpedance and
// mj_constraintUpdate.

#ifndef MJGRAD_PLUGIN_LAWS_SOFT_CONSTRAINT_H_
#define MJGRAD_PLUGIN_LAWS_SOFT_CONSTRAINT_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "plugin/math/var.h"

namespace mjgrad {

using Solref = std::array<Var, mjNREF>;
using Solimp = std::array<Var, mjNIMP>;

template <std::size_t N>
std::array<Var, N> LoadConstants(const double* values) {
  std::array<Var, N> result;
  std::copy_n(values, N, result.begin());
  return result;
}

struct Softness {
  // `violation` is distance minus margin. Time constants are raised to
  // `min_time_constant`.
  static Softness Of(Solref solref, const Solimp& solimp, const Var& violation,
                     double min_time_constant);

  Var Regularizer(const Var& inverse_weight) const {
    return Max((1 - impedance) / impedance * inverse_weight, mjMINVAL);
  }

  Var impedance;  // d
  Var stiffness;  // K d, in 1/s².
  Var damping;    // B, in 1/s.
};

// The forces of an elliptic contact that slips, from its rows' residuals, the
// normal row's R, the friction coefficients and mjContact's mu.
void SlippingConeForces(std::span<const Var> residuals, const Var& regularizer,
                        std::span<const Var> friction, const Var& mu,
                        std::span<Var> forces);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_SOFT_CONSTRAINT_H_
