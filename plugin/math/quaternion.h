// Quaternions, for the few laws that depend on more than their rotation: MuJoCo
// exposes the sign in sensors, and uses the vector part in welds.

#ifndef MJGRAD_PLUGIN_MATH_QUATERNION_H_
#define MJGRAD_PLUGIN_MATH_QUATERNION_H_

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

struct Quaternion {
  // `value` is (w, x, y, z), and `spin` is its rotation's: δq = ½ spin q.
  static Quaternion Of(const double* value, const Vec3v& spin) {
    const Quaternion constant{value[0], LoadVec3(value + 1)};
    return Quaternion{1, 0.5 * spin} * constant;
  }

  friend Quaternion operator*(const Quaternion& a, const Quaternion& b) {
    return {a.scalar * b.scalar - Dot(a.vector, b.vector),
            AddCross(AddScaled(a.scalar * b.vector, b.scalar, a.vector),
                     a.vector, b.vector)};
  }

  Quaternion Conjugate() const { return {scalar, -vector}; }

  Var scalar;
  Vec3v vector;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_QUATERNION_H_
