// Rotations and poses. A traced rotation has 3 tangents, not 9: δR = [spin]× R,
// with the spin in the frame that R maps into.

#ifndef MJGRAD_PLUGIN_MATH_ROTATION_H_
#define MJGRAD_PLUGIN_MATH_ROTATION_H_

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

template <typename T>
struct Rotation {
  Mat3 matrix = Mat3::Identity();
  Vec3<T> spin;  // Its value is zero; unused for T = double.
};

// R a.
inline Vec3d operator*(const Rotation<double>& r, const Vec3d& a) {
  return r.matrix * a;
}
Vec3v operator*(const Rotation<Var>& r, const Vec3v& a);

// Rᵀ a.
inline Vec3d Unrotate(const Rotation<double>& r, const Vec3d& a) {
  return r.matrix.Transposed() * a;
}
Vec3v Unrotate(const Rotation<Var>& r, const Vec3v& a);

template <typename T>
Rotation<T> operator*(const Rotation<T>& a, const Rotation<T>& b) {
  return {a.matrix * b.matrix, a.spin + a.matrix * b.spin};
}

template <typename T>
Rotation<T> Inverse(const Rotation<T>& r) {
  const Mat3 transposed = r.matrix.Transposed();
  return {transposed, -(transposed * r.spin)};
}

// The rotation by the angle |φ| about φ.
Rotation<double> RotationExp(const Vec3d& phi);
Rotation<Var> RotationExp(const Vec3v& phi);

// Its inverse, with the angle in [0, π].
Vec3v RotationLog(const Rotation<Var>& r);

// The rotation of a quaternion (w, x, y, z), which need not have unit length.
Mat3 QuaternionToMatrix(const double* quaternion);

template <typename T>
struct Pose {
  Vec3<T> position;
  Rotation<T> rotation;

  Vec3<T> ToWorld(const Vec3<T>& local) const {
    return position + rotation * local;
  }
  Vec3<T> ToLocal(const Vec3<T>& world) const {
    return Unrotate(rotation, world - position);
  }
  Vec3<T> Axis(int index) const { return rotation * UnitVector(index); }
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_ROTATION_H_
