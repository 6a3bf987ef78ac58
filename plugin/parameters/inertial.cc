#include "plugin/parameters/inertial.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <span>

namespace mjgrad::parameters {
namespace {

// Rᵀ matrix R.
Matrix InFrame(const Matrix& matrix, const double* axes) {
  Matrix rotation;
  Matrix half;
  Matrix result;
  mju_quat2Mat(rotation.data(), axes);
  mju_mulMatMat(half.data(), matrix.data(), rotation.data(), 3, 3, 3);
  mju_mulMatTMat(result.data(), rotation.data(), half.data(), 3, 3, 3);
  return result;
}

}  // namespace

Matrix ToMatrix(std::span<const double, 6> tensor) {
  return {tensor[0], tensor[3], tensor[4], tensor[3], tensor[1],
          tensor[5], tensor[4], tensor[5], tensor[2]};
}

Tensor ToTensor(const Matrix& matrix) {
  return {matrix[0], matrix[4], matrix[8], matrix[1], matrix[2], matrix[5]};
}

Tensor FromPrincipal(const double* moments, const double* axes) {
  Matrix r;
  mju_quat2Mat(r.data(), axes);
  const auto entry = [&](int i, int j) {
    double sum = 0;
    for (int k = 0; k < 3; ++k) sum += r[3 * i + k] * moments[k] * r[3 * j + k];
    return sum;
  };
  return {entry(0, 0), entry(1, 1), entry(2, 2),
          entry(0, 1), entry(0, 2), entry(1, 2)};
}

void AddPointMass(double mass, const double* r, Tensor& tensor) {
  for (int i = 0; i < 3; ++i)
    tensor[i] += mass * (mju_dot3(r, r) - r[i] * r[i]);
  tensor[3] -= mass * r[0] * r[1];
  tensor[4] -= mass * r[0] * r[2];
  tensor[5] -= mass * r[1] * r[2];
}

Inertial Inertial::OfBody(const mjModel* m, int body) {
  Inertial result = {.mass = m->body_mass[body],
                     .tensor = FromPrincipal(m->body_inertia + 3 * body,
                                             m->body_iquat + 4 * body)};
  mju_copy3(result.com.data(), m->body_ipos + 3 * body);
  return result;
}

Inertial Inertial::At(const double* pos, const double* quat) const {
  Quat inverse;
  mju_negQuat(inverse.data(), quat);
  Inertial result = {
      .mass = mass,
      .tensor = ToTensor(InFrame(ToMatrix(tensor), inverse.data()))};
  mju_trnVecPose(result.com.data(), pos, quat, com.data());
  return result;
}

void Inertial::Add(double sign, const Inertial& part) {
  const double added = sign * part.mass;
  std::array<double, 3> offset;
  mju_sub3(offset.data(), part.com.data(), com.data());
  mju_addToScl(tensor.data(), part.tensor.data(), sign, 6);
  AddPointMass(mass * added / (mass + added), offset.data(), tensor);
  mass += added;
  mju_addToScl3(com.data(), offset.data(), added / mass);
}

// Jacobi's method, each turn at most 45°.
void Inertial::Diagonalize(double* moments, double* axes) const {
  constexpr int kMaxTurns = 60;
  const Matrix matrix = ToMatrix(tensor);
  const double negligible = 1e-14 * (tensor[0] + tensor[1] + tensor[2]);
  Matrix local = InFrame(matrix, axes);
  for (int turn = 0; turn < kMaxTurns; ++turn) {
    const int i = (turn + 1) % 3;
    const int j = (turn + 2) % 3;
    if (std::abs(local[3 * i + j]) <= negligible) continue;
    std::array<double, 3> axis{};
    axis[turn % 3] = 1;
    mju_quatIntegrate(
        axes, axis.data(),
        std::atan(2 * local[3 * i + j] / (local[4 * i] - local[4 * j])) / 2);
    local = InFrame(matrix, axes);
  }
  for (int k = 0; k < 3; ++k) moments[k] = local[4 * k];
}

}  // namespace mjgrad::parameters
