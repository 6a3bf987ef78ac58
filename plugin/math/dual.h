// One more derivative on top of Var. The implicit integrators use the slope of
// a force by velocity, so their own derivative needs that slope traced.

#ifndef MJGRAD_PLUGIN_MATH_DUAL_H_
#define MJGRAD_PLUGIN_MATH_DUAL_H_

#include "plugin/math/var.h"

namespace mjgrad {

struct Dual {
  Dual() = default;
  // NOLINTBEGIN(google-explicit-constructor): constants mix freely.
  Dual(double constant) : primal(constant) {}
  Dual(const Var& primal, const Var& slope = 0)
      : primal(primal), slope(slope) {}
  // NOLINTEND(google-explicit-constructor)

  Var primal;
  Var slope;
};

inline double Value(const Dual& x) { return x.primal.value; }

inline Dual operator-(const Dual& x) { return {-x.primal, -x.slope}; }
inline Dual operator+(const Dual& x, const Dual& y) {
  return {x.primal + y.primal, x.slope + y.slope};
}
inline Dual operator-(const Dual& x, const Dual& y) { return x + -y; }
inline Dual operator*(const Dual& x, const Dual& y) {
  return {x.primal * y.primal,
          MultiplyAdd(x.slope * y.primal, x.primal, y.slope)};
}
inline Dual operator/(const Dual& x, const Dual& y) {
  const Var ratio = x.primal / y.primal;
  return {ratio, MultiplyAdd(x.slope, -ratio, y.slope) / y.primal};
}

inline Dual Sqrt(const Dual& x) {
  if (Value(x) == 0) return 0.0;
  const Var root = Sqrt(x.primal);
  return {root, 0.5 * x.slope / root};
}
inline Dual Abs(const Dual& x) {
  if (Value(x) == 0) return 0.0;
  return Value(x) > 0 ? x : -x;
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_DUAL_H_
