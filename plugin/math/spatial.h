// Spatial algebra, as in MuJoCo's c-frame: world axes, one reference point for
// each kinematic tree, angular part first.

#ifndef MJGRAD_PLUGIN_MATH_SPATIAL_H_
#define MJGRAD_PLUGIN_MATH_SPATIAL_H_

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// A motion (angular velocity, velocity at the reference point) or a wrench
// (torque about the reference point, force).
template <typename T>
struct Spatial {
  Vec3<T> angular;
  Vec3<T> linear;

  T& operator[](int i) { return i < 3 ? angular[i] : linear[i - 3]; }
  const T& operator[](int i) const {
    return i < 3 ? angular[i] : linear[i - 3];
  }

  friend Spatial operator+(const Spatial& a, const Spatial& b) {
    return {a.angular + b.angular, a.linear + b.linear};
  }
  friend Spatial operator-(const Spatial& a, const Spatial& b) {
    return {a.angular - b.angular, a.linear - b.linear};
  }
  friend Spatial operator*(const T& s, const Spatial& a) {
    return {s * a.angular, s * a.linear};
  }
  Spatial& operator+=(const Spatial& b) { return *this = *this + b; }
};

using Spatiald = Spatial<double>;
using Spatialv = Spatial<Var>;

inline Spatiald LoadSpatial(const double* from) {
  return {LoadVec3(from), LoadVec3(from + 3)};
}

inline Spatiald Value(const Spatialv& a) {
  return {Value(a.angular), Value(a.linear)};
}

inline Spatialv Constant(const Spatiald& a) { return {a.angular, a.linear}; }

// The power of a wrench on a motion.
template <typename T>
T Dot(const Spatial<T>& a, const Spatial<T>& b) {
  return Dot(a.angular, b.angular) + Dot(a.linear, b.linear);
}

// a + s b.
template <typename T>
Spatial<T> AddScaled(const Spatial<T>& a, const T& s, const Spatial<T>& b) {
  return {AddScaled(a.angular, s, b.angular), AddScaled(a.linear, s, b.linear)};
}

// v × m: the rate of a motion vector m that is carried along by v.
template <typename T>
Spatial<T> CrossMotion(const Spatial<T>& v, const Spatial<T>& m) {
  return {Cross(v.angular, m.angular),
          AddCross(Cross(v.angular, m.linear), v.linear, m.angular)};
}

// v ×* f: the rate of a wrench f that is carried along by v.
template <typename T>
Spatial<T> CrossForce(const Spatial<T>& v, const Spatial<T>& f) {
  return {AddCross(Cross(v.angular, f.angular), v.linear, f.linear),
          Cross(v.angular, f.linear)};
}

// A rigid body's inertia about the reference point.
struct SpatialInertia {
  // From the 10 numbers of mjData's cinert or crb.
  static SpatialInertia Load(const double* c) {
    return {{{Vec3d(c[0], c[3], c[4]), Vec3d(c[3], c[1], c[5]),
              Vec3d(c[4], c[5], c[2])}},
            LoadVec3(c + 6),
            c[9]};
  }

  // The momentum of a motion.
  Spatiald operator*(const Spatiald& v) const {
    return {rotational * v.angular + Cross(first_moment, v.linear),
            mass * v.linear - Cross(first_moment, v.angular)};
  }

  SpatialInertia& operator+=(const SpatialInertia& other) {
    rotational = rotational + other.rotational;
    first_moment += other.first_moment;
    mass += other.mass;
    return *this;
  }

  Mat3 rotational;     // kg m²
  Vec3d first_moment;  // Mass × centre of mass, kg m.
  double mass = 0;
};

// The matrix B with B x = v ×* (I x) − I (v × x) + x ×* (I v), for a body of
// inertia I and velocity v. It is the rate of I plus a skew part, and it sees
// only the angular half of x.
struct CoriolisFactor {
  static CoriolisFactor Of(const SpatialInertia& inertia, const Spatiald& v) {
    const Spatiald momentum = inertia * v;
    const Mat3 half_rate =
        Mat3::Skew(v.angular) * inertia.rotational -
        Mat3::Skew(v.linear) * Mat3::Skew(inertia.first_moment);
    return {half_rate + half_rate.Transposed() - Mat3::Skew(momentum.angular),
            momentum.linear};
  }

  // B x.
  Spatiald operator*(const Spatiald& x) const {
    return {rotational * x.angular, 2 * Cross(x.angular, linear_momentum)};
  }

  // The angular half of Bᵀ x; the other half is zero.
  Vec3d TransposeTimes(const Spatiald& x) const {
    return rotational.Transposed() * x.angular +
           2 * Cross(linear_momentum, x.linear);
  }

  CoriolisFactor& operator+=(const CoriolisFactor& other) {
    rotational = rotational + other.rotational;
    linear_momentum += other.linear_momentum;
    return *this;
  }

  Mat3 rotational;
  Vec3d linear_momentum;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_SPATIAL_H_
