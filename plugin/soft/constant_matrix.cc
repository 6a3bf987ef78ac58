#include "plugin/soft/constant_matrix.h"

#include <Eigen/SparseCholesky>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"

namespace mjgrad::soft {
namespace {

// A vertex's three coordinates and a spare, so that one sweep solves all three.
using Lanes = double
    __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));

struct Sweeps {
  int size;
  const int* column_start;
  const int* row;
  const double* entry;
  const double* inverse_pivot;
};

// x ← L⁻ᵀ L⁻¹ x.
[[gnu::always_inline]] inline void Substitute(const Sweeps l, double* values) {
  auto* x = reinterpret_cast<Lanes*>(values);
  for (int j = 0; j < l.size; ++j) {
    const Lanes solved = x[j] * l.inverse_pivot[j];
    x[j] = solved;
    const int end = l.column_start[j + 1];
#pragma GCC unroll 4
    for (int k = l.column_start[j]; k < end; ++k) {
      x[l.row[k]] -= l.entry[k] * solved;
    }
  }
  for (int j = l.size - 1; j >= 0; --j) {
    // Separate sums hide the latency of the additions.
    Lanes sum[4] = {};
    const int begin = l.column_start[j];
    int k = l.column_start[j + 1];
    while (k - begin >= 4) {
      k -= 4;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sum[i] += l.entry[k + i] * x[l.row[k + i]];
    }
    while (k-- > begin) sum[0] += l.entry[k] * x[l.row[k]];
    x[j] = (x[j] - (sum[0] + sum[1]) - (sum[2] + sum[3])) * l.inverse_pivot[j];
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void SubstituteWithAvx2(const Sweeps& l,
                                                    double* values) {
  Substitute(l, values);
}
#endif

void RunSweeps(const Sweeps& l, double* values) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    SubstituteWithAvx2(l, values);
    return;
  }
#endif
  Substitute(l, values);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ConstantMatrix>> ConstantMatrix::Factor(
    std::shared_ptr<const Mesh> mesh, const Material& material,
    double timestep) {
  auto matrix = std::make_shared<ConstantMatrix>();
  matrix->mesh_ = std::move(mesh);
  matrix->material_ = material;
  matrix->timestep_ = timestep;
  matrix->Assemble();
  if (!matrix->FindFactor()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the masses are lost in rounding at young %g and timestep %g; lower "
        "one of these, or raise the mass",
        material.young, timestep));
  }
  return matrix;
}

void ConstantMatrix::Assemble() {
  const Mesh& mesh = *mesh_;
  by_edge_.assign(mesh.edges.size(), 0);
  const double weight = material_.rotation_weight() + material_.volume_weight();
  for (const Tetrahedron& element : mesh.elements) {
    for (int k = 0; k < 6; ++k) {
      const auto [a, b] = kEdgeCorners[k];
      by_edge_[element.edge[k]] +=
          weight * element.volume *
          Dot(element.gradient[a], element.gradient[b]);
    }
  }
  for (const Fibre& fibre : mesh.spec.fibres) {
    const Tetrahedron& element = mesh.elements[fibre.element];
    const Vec3d direction = LoadVec3(fibre.direction.data());
    for (int k = 0; k < 6; ++k) {
      const auto [a, b] = kEdgeCorners[k];
      by_edge_[element.edge[k]] += material_.muscle_stiffness * element.volume *
                                   Dot(element.gradient[a], direction) *
                                   Dot(element.gradient[b], direction);
    }
  }
  for (const double mass : mesh.spec.mass) {
    inertia_.push_back(mass / (timestep_ * timestep_));
  }
  diagonal_ = inertia_;
  for (std::size_t edge = 0; edge < mesh.edges.size(); ++edge) {
    for (const int v : mesh.edges[edge]) diagonal_[v] -= by_edge_[edge];
  }
}

bool ConstantMatrix::FindFactor() {
  const Mesh& mesh = *mesh_;
  std::vector<int> free_vertices;
  std::vector<int> index(mesh.num_vertices(), -1);
  std::vector<Eigen::Triplet<double>> lower;
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    if (mesh.pinned(v)) continue;
    index[v] = static_cast<int>(free_vertices.size());
    free_vertices.push_back(v);
    lower.emplace_back(index[v], index[v], diagonal_[v]);
  }
  for (std::size_t edge = 0; edge < mesh.edges.size(); ++edge) {
    const auto [i, j] = mesh.edges[edge];
    if (index[i] < 0 || index[j] < 0) continue;
    lower.emplace_back(index[j], index[i], by_edge_[edge]);
  }
  const int size = static_cast<int>(free_vertices.size());
  column_start_.push_back(0);
  if (size == 0) return true;

  using Sparse = Eigen::SparseMatrix<double>;
  Sparse matrix(size, size);
  matrix.setFromTriplets(lower.begin(), lower.end());
  const Eigen::SimplicialLLT<Sparse> cholesky(matrix);
  if (cholesky.info() != Eigen::Success) return false;

  const Sparse& factor = cholesky.matrixL().nestedExpression();
  for (int j = 0; j < size; ++j) {
    vertex_of_.push_back(
        free_vertices[cholesky.permutationPinv().indices()[j]]);
    for (Sparse::InnerIterator it(factor, j); it; ++it) {
      if (!std::isfinite(it.value())) return false;
      if (it.index() == j) {
        inverse_pivot_.push_back(1 / it.value());
      } else {
        row_.push_back(it.index());
        entry_.push_back(it.value());
      }
    }
    column_start_.push_back(static_cast<int>(row_.size()));
  }
  return true;
}

void ConstantMatrix::Multiply(std::span<const double> field,
                              std::span<double> product) const {
  for (int v = 0; v < mesh_->num_vertices(); ++v) {
    Set(product, v, diagonal_[v] * At(field, v));
  }
  for (std::size_t edge = 0; edge < by_edge_.size(); ++edge) {
    const auto [i, j] = mesh_->edges[edge];
    Add(product, i, by_edge_[edge] * At(field, j));
    Add(product, j, by_edge_[edge] * At(field, i));
  }
}

void ConstantMatrix::Solve(std::span<double> field,
                           std::vector<double>& scratch) const {
  // The lanes start on a cache line, so that none straddles two.
  const std::size_t size = vertex_of_.size();
  scratch.assign(4 * size + 8, 0);
  void* start = scratch.data();
  std::size_t space = scratch.size() * sizeof(double);
  auto* lanes =
      static_cast<double*>(std::align(64, sizeof(double), start, space));
  for (std::size_t j = 0; j < size; ++j) {
    Store(At(field, vertex_of_[j]), lanes + 4 * j);
  }
  RunSweeps({static_cast<int>(size), column_start_.data(), row_.data(),
             entry_.data(), inverse_pivot_.data()},
            lanes);
  for (std::size_t j = 0; j < size; ++j) {
    Set(field, vertex_of_[j], LoadVec3(lanes + 4 * j));
  }
}

}  // namespace mjgrad::soft
