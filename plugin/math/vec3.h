// 3-vectors of any scalar, and 3×3 matrices of doubles.
//
// Products of Var vectors are overloaded to record one slot for each component
// instead of one for each arithmetic operation.

#ifndef MJGRAD_PLUGIN_MATH_VEC3_H_
#define MJGRAD_PLUGIN_MATH_VEC3_H_

#include <array>
#include <concepts>

#include "plugin/math/var.h"

namespace mjgrad {

template <typename T>
struct Vec3 {
  Vec3() = default;
  Vec3(const T& x, const T& y, const T& z) : entries{x, y, z} {}

  // Constants mix freely with variables.
  template <std::same_as<double> U>
  // NOLINTNEXTLINE(google-explicit-constructor)
  Vec3(const Vec3<U>& constant)
      : entries{T(constant[0]), T(constant[1]), T(constant[2])} {}

  T& operator[](int i) { return entries[i]; }
  const T& operator[](int i) const { return entries[i]; }

  friend Vec3 operator+(const Vec3& a, const Vec3& b) {
    return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
  friend Vec3 operator-(const Vec3& a, const Vec3& b) {
    return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
  }
  friend Vec3 operator-(const Vec3& a) { return {-a[0], -a[1], -a[2]}; }
  friend Vec3 operator*(const T& s, const Vec3& a) {
    return {s * a[0], s * a[1], s * a[2]};
  }
  friend Vec3 operator/(const Vec3& a, const T& s) { return (1.0 / s) * a; }
  Vec3& operator+=(const Vec3& b) { return *this = *this + b; }
  Vec3& operator-=(const Vec3& b) { return *this = *this - b; }

  std::array<T, 3> entries{};
};

using Vec3d = Vec3<double>;
using Vec3v = Vec3<Var>;

template <std::floating_point Real>
Vec3d LoadVec3(const Real* from) {
  return {from[0], from[1], from[2]};
}

inline void Store(const Vec3d& a, double* to) {
  for (int i = 0; i < 3; ++i) to[i] = a[i];
}

inline Vec3d UnitVector(int axis) {
  Vec3d unit;
  unit[axis] = 1;
  return unit;
}

template <typename T>
Vec3d Value(const Vec3<T>& a) {
  return {Value(a[0]), Value(a[1]), Value(a[2])};
}

inline bool IsActive(const Vec3v& a) {
  return a[0].active() || a[1].active() || a[2].active();
}

template <typename T>
T Dot(const Vec3<T>& a, const Vec3<T>& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
Var Dot(const Vec3v& a, const Vec3v& b);

template <typename T>
Vec3<T> Cross(const Vec3<T>& a, const Vec3<T>& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2],
          a[0] * b[1] - a[1] * b[0]};
}
Vec3v Cross(const Vec3v& a, const Vec3v& b);

// a + s b.
inline Vec3d AddScaled(const Vec3d& a, double s, const Vec3d& b) {
  return a + s * b;
}
Vec3v AddScaled(const Vec3v& a, const Var& s, const Vec3v& b);

// a + b × c.
inline Vec3d AddCross(const Vec3d& a, const Vec3d& b, const Vec3d& c) {
  return a + Cross(b, c);
}
Vec3v AddCross(const Vec3v& a, const Vec3v& b, const Vec3v& c);

template <typename T>
T Norm(const Vec3<T>& a) {
  return Sqrt(Dot(a, a));
}

// Like mju_normalize3, a vector too short to have a direction becomes x̂.
template <typename T>
Vec3<T> Normalized(const Vec3<T>& a) {
  const T norm = Norm(a);
  if (Value(norm) < 1e-15) return UnitVector(0);
  return a / norm;
}

struct Mat3 {
  static Mat3 Identity() {
    return {{UnitVector(0), UnitVector(1), UnitVector(2)}};
  }

  // From 9 numbers in row-major order, as MuJoCo stores them.
  static Mat3 Load(const double* from) {
    return {{LoadVec3(from), LoadVec3(from + 3), LoadVec3(from + 6)}};
  }

  // The matrix [a]× with [a]× b = a × b.
  static Mat3 Skew(const Vec3d& a) {
    return {
        {Vec3d(0, -a[2], a[1]), Vec3d(a[2], 0, -a[0]), Vec3d(-a[1], a[0], 0)}};
  }

  Vec3d Column(int j) const { return {rows[0][j], rows[1][j], rows[2][j]}; }
  Mat3 Transposed() const { return {{Column(0), Column(1), Column(2)}}; }

  std::array<Vec3d, 3> rows;
};

inline Vec3d operator*(const Mat3& m, const Vec3d& a) {
  return {Dot(m.rows[0], a), Dot(m.rows[1], a), Dot(m.rows[2], a)};
}
Vec3v operator*(const Mat3& m, const Vec3v& a);

inline Mat3 operator*(const Mat3& a, const Mat3& b) {
  const Mat3 columns = b.Transposed();
  return {{columns * a.rows[0], columns * a.rows[1], columns * a.rows[2]}};
}
inline Mat3 operator*(double s, const Mat3& m) {
  return {{s * m.rows[0], s * m.rows[1], s * m.rows[2]}};
}
inline Mat3 operator+(const Mat3& a, const Mat3& b) {
  return {
      {a.rows[0] + b.rows[0], a.rows[1] + b.rows[1], a.rows[2] + b.rows[2]}};
}
inline Mat3 operator-(const Mat3& a, const Mat3& b) { return a + -1 * b; }

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_VEC3_H_
