#include "plugin/math/rotation.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

// Below this squared angle, series replace the quotients that cancel.
constexpr double kSmallSquaredAngle = 1e-4;

// I + a [φ]× + b [φ]×².
Mat3 SkewPolynomial(const Vec3d& phi, double a, double b) {
  const Mat3 skew = Mat3::Skew(phi);
  return Mat3::Identity() + a * skew + b * (skew * skew);
}

struct ExpCoefficients {
  double first;   // sin θ / θ
  double second;  // (1 − cos θ) / θ²
  double third;   // (θ − sin θ) / θ³
};

ExpCoefficients CoefficientsOf(const Vec3d& phi) {
  const double s = Dot(phi, phi);
  if (s < kSmallSquaredAngle) {
    return {1 - s / 6 * (1 - s / 20), (1 - s / 12 * (1 - s / 30)) / 2,
            (1 - s / 20 * (1 - s / 42)) / 6};
  }
  const double angle = std::sqrt(s);
  const double sinc = std::sin(angle) / angle;
  const double half_sine = std::sin(angle / 2);
  return {sinc, 2 * half_sine * half_sine / s, (1 - sinc) / s};
}

}  // namespace

Vec3v operator*(const Rotation<Var>& r, const Vec3v& a) {
  const Vec3v rotated = r.matrix * a;
  return AddCross(rotated, r.spin, Value(rotated));
}

Vec3v Unrotate(const Rotation<Var>& r, const Vec3v& a) {
  return r.matrix.Transposed() * AddCross(a, Value(a), r.spin);
}

Rotation<double> RotationExp(const Vec3d& phi) {
  const ExpCoefficients c = CoefficientsOf(phi);
  return {SkewPolynomial(phi, c.first, c.second)};
}

Rotation<Var> RotationExp(const Vec3v& phi) {
  // spin = J δφ, with J the left Jacobian of SO(3).
  const Vec3d value = Value(phi);
  const ExpCoefficients c = CoefficientsOf(value);
  return {SkewPolynomial(value, c.first, c.second),
          SkewPolynomial(value, c.second, c.third) * (phi - value)};
}

Vec3v RotationLog(const Rotation<Var>& r) {
  std::array<double, 9> matrix;
  for (int i = 0; i < 3; ++i) Store(r.matrix.rows[i], &matrix[3 * i]);
  std::array<double, 4> quaternion;
  mju_mat2Quat(quaternion.data(), matrix.data());
  Vec3d phi;
  mju_quat2Vel(phi.entries.data(), quaternion.data(), 1);

  // δφ = J⁻¹ spin.
  const double s = Dot(phi, phi);
  const double half = std::sqrt(s) / 2;
  const double second = s < kSmallSquaredAngle
                            ? (1 + s / 60 * (1 + s / 42)) / 12
                            : (1 - half / std::tan(half)) / s;
  return SkewPolynomial(phi, -0.5, second) * r.spin + phi;
}

Mat3 QuaternionToMatrix(const double* quaternion) {
  std::array<double, 4> unit;
  mju_copy4(unit.data(), quaternion);
  mju_normalize4(unit.data());
  std::array<double, 9> matrix;
  mju_quat2Mat(matrix.data(), unit.data());
  return Mat3::Load(matrix.data());
}

}  // namespace mjgrad
