// MuJoCo's springs and dampers: a force −x (k + k₁ x + k₂ x²), where a damper
// has |x| for the middle x.

#ifndef MJGRAD_PLUGIN_LAWS_POLYNOMIAL_H_
#define MJGRAD_PLUGIN_LAWS_POLYNOMIAL_H_

#include "plugin/math/var.h"

namespace mjgrad {

struct Polynomial {
  // `higher` is the pair (k₁, k₂).
  static Polynomial Of(const Var& linear, const double* higher) {
    return {linear, higher[0], higher[1]};
  }

  bool IsLinear() const { return Vanishes(quadratic) && Vanishes(cubic); }
  bool IsZero() const { return Vanishes(linear) && IsLinear(); }

  // Force over displacement, for a spring. A damper passes |x|.
  Var Secant(const Var& x) const {
    if (IsLinear()) return linear;
    return MultiplyAdd(linear, x, MultiplyAdd(quadratic, x, cubic));
  }

  // The slope of x Secant(x), likewise.
  Var Slope(const Var& x) const {
    if (IsLinear()) return linear;
    return Polynomial{linear, 2 * quadratic, 3 * cubic}.Secant(x);
  }

  // A spring's energy.
  Var Potential(const Var& x) const {
    return x * x * Polynomial{linear / 2, quadratic / 3, cubic / 4}.Secant(x);
  }

  Var linear;
  Var quadratic;
  Var cubic;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_POLYNOMIAL_H_
