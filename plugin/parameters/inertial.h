// A rigid body's mass distribution, in plain numbers.

#ifndef MJGRAD_PLUGIN_PARAMETERS_INERTIAL_H_
#define MJGRAD_PLUGIN_PARAMETERS_INERTIAL_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>

namespace mjgrad::parameters {

using Quat = std::array<double, 4>;
using Tensor = std::array<double, 6>;  // Symmetric: xx yy zz xy xz yz.
using Matrix = std::array<double, 9>;

Matrix ToMatrix(std::span<const double, 6> tensor);
Tensor ToTensor(const Matrix& matrix);

// R diag(moments) Rᵀ, where R is the rotation `axes`.
Tensor FromPrincipal(const double* moments, const double* axes);

// The parallel-axis term: tensor += mass (|r|² 1 − r rᵀ).
void AddPointMass(double mass, const double* r, Tensor& tensor);

struct Inertial {
  static Inertial OfBody(const mjModel* m, int body);

  // The same, in a frame where its own has this pose.
  Inertial At(const double* pos, const double* quat) const;

  // Joins `part` to this one, or with the sign −1 takes it away.
  void Add(double sign, const Inertial& part);

  // Finds the principal moments, and turns `axes` onto the nearest principal
  // axes. An eigensolver that sorts them, or starts afresh, would make them
  // jump.
  void Diagonalize(double* moments, double* axes) const;

  double mass = 0;
  std::array<double, 3> com{};
  Tensor tensor{};  // About the COM.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_INERTIAL_H_
