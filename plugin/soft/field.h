// Vector fields over vertices, stored flat: x, y and z of each vertex in turn.

#ifndef MJGRAD_PLUGIN_SOFT_FIELD_H_
#define MJGRAD_PLUGIN_SOFT_FIELD_H_

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"

namespace mjgrad::soft {

using Field = std::vector<double>;

inline Vec3d At(std::span<const double> field, std::size_t vertex) {
  return LoadVec3(&field[3 * vertex]);
}

inline void Set(std::span<double> field, std::size_t vertex,
                const Vec3d& value) {
  Store(value, &field[3 * vertex]);
}

inline void Add(std::span<double> field, std::size_t vertex,
                const Vec3d& value) {
  Set(field, vertex, At(field, vertex) + value);
}

// a · b, over the length of a.
inline double Inner(std::span<const double> a, std::span<const double> b) {
  return mju_dot(a.data(), b.data(), static_cast<int>(a.size()));
}

inline double Length(std::span<const double> a) {
  return std::sqrt(Inner(a, a));
}

// sum += scale × a, over the length of a.
inline void Accumulate(double scale, std::span<const double> a,
                       std::span<double> sum) {
  mju_addToScl(sum.data(), a.data(), scale, static_cast<int>(a.size()));
}

// Row `row` of a row-major matrix with `width` columns.
template <typename Matrix>
auto Row(Matrix& matrix, std::size_t row, std::size_t width) {
  return std::span(matrix).subspan(row * width, width);
}

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_FIELD_H_
