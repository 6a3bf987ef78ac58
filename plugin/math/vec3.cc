#include "plugin/math/vec3.h"

#include "plugin/math/var.h"

namespace mjgrad {

Var Dot(const Vec3v& a, const Vec3v& b) {
  return Linearized(Dot(Value(a), Value(b)), Partial(b[0].value, a[0]),
                    Partial(b[1].value, a[1]), Partial(b[2].value, a[2]),
                    Partial(a[0].value, b[0]), Partial(a[1].value, b[1]),
                    Partial(a[2].value, b[2]));
}

Vec3v Cross(const Vec3v& a, const Vec3v& b) { return AddCross({}, a, b); }

Vec3v AddScaled(const Vec3v& a, const Var& s, const Vec3v& b) {
  return {MultiplyAdd(a[0], s, b[0]), MultiplyAdd(a[1], s, b[1]),
          MultiplyAdd(a[2], s, b[2])};
}

Vec3v AddCross(const Vec3v& a, const Vec3v& b, const Vec3v& c) {
  const auto component = [&](int i, int j, int k) {
    return Linearized(
        a[i].value + b[j].value * c[k].value - b[k].value * c[j].value,
        Partial(1, a[i]), Partial(c[k].value, b[j]), Partial(b[j].value, c[k]),
        Partial(-c[j].value, b[k]), Partial(-b[k].value, c[j]));
  };
  return {component(0, 1, 2), component(1, 2, 0), component(2, 0, 1)};
}

Vec3v operator*(const Mat3& m, const Vec3v& a) {
  const auto component = [&](const Vec3d& row) {
    return Linearized(Dot(row, Value(a)), Partial(row[0], a[0]),
                      Partial(row[1], a[1]), Partial(row[2], a[2]));
  };
  return {component(m.rows[0]), component(m.rows[1]), component(m.rows[2])};
}

}  // namespace mjgrad
