#include "plugin/soft/elasticity.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/projection.h"

namespace mjgrad::soft {
namespace {

// Elements for each thread between sums: their blocks then stay in cache.
constexpr std::size_t kBatchSize = 512;

Mat3 Outer(const Vec3d& a, const Vec3d& b) {
  return {{a[0] * b, a[1] * b, a[2] * b}};
}

// mᵀ a.
Vec3d Combine(const Mat3& m, const Vec3d& a) {
  return a[0] * m.rows[0] + a[1] * m.rows[1] + a[2] * m.rows[2];
}

// The forces on the corners from the stress U diag(principal) Wᵀ.
std::array<Vec3d, 4> CornerForces(const Tetrahedron& element,
                                  const SignedSvd& svd,
                                  const Vec3d& principal) {
  std::array<Vec3d, 4> force;
  for (int a = 1; a < 4; ++a) {
    Vec3d local = svd.right * element.gradient[a];
    for (int k = 0; k < 3; ++k) local[k] *= -element.volume * principal[k];
    force[a] = Combine(svd.left, local);
    force[0] -= force[a];
  }
  return force;
}

void Scatter(const Tetrahedron& element, const std::array<Vec3d, 4>& corners,
             std::span<double> field) {
  for (int a = 0; a < 4; ++a) Add(field, element.vertex[a], corners[a]);
}

}  // namespace

void Stiffness::Multiply(const Mesh& mesh, std::span<const double> displacement,
                         std::span<double> product) const {
  // Edges are sorted, so each row is finished before any earlier one adds to
  // it.
  std::size_t edge = by_edge.size();
  for (int i = mesh.num_vertices() - 1; i >= 0; --i) {
    const Vec3d own = At(displacement, i);
    Vec3d sum = by_vertex[i] * own;
    while (edge > 0 && mesh.edges[edge - 1][0] == i) {
      const int j = mesh.edges[--edge][1];
      sum += by_edge[edge] * At(displacement, j);
      Add(product, j, Combine(by_edge[edge], own));
    }
    Set(product, i, sum);
  }
}

Elasticity::Elasticity(const Mesh& mesh, int num_threads)
    : mesh_(mesh),
      pool_(num_threads),
      elements_(mesh.elements.size()),
      batch_(std::min(mesh.elements.size(), kBatchSize * num_threads)) {
  for (const Fibre& fibre : mesh.spec.fibres) {
    FibreState& state = fibres_.emplace_back();
    for (int a = 0; a < 4; ++a) {
      state.weight[a] = Dot(mesh.elements[fibre.element].gradient[a],
                            LoadVec3(fibre.direction.data()));
    }
  }
}

double Elasticity::Evaluate(const Material& material,
                            std::span<const double> positions,
                            std::span<const double> activation,
                            std::span<double> force) {
  material_ = material;
  pool_.ForRanges(static_cast<int>(elements_.size()), [&](int begin, int end) {
    for (int e = begin; e < end; ++e) EvaluateElement(e, positions);
  });
  std::ranges::fill(force, 0);
  double energy = 0;
  for (std::size_t e = 0; e < elements_.size(); ++e) {
    energy += elements_[e].energy;
    Scatter(mesh_.elements[e], elements_[e].force, force);
  }
  return energy + EvaluateFibres(positions, activation, force);
}

void Elasticity::EvaluateElement(int index, std::span<const double> positions) {
  const Tetrahedron& element = mesh_.elements[index];
  const Vec3d origin = At(positions, element.vertex[0]);
  Mat3 deformation;
  for (int a = 1; a < 4; ++a) {
    deformation = deformation + Outer(At(positions, element.vertex[a]) - origin,
                                      element.gradient[a]);
  }
  ElementState& state = elements_[index];
  state.svd = Decompose(deformation);
  state.volume = ProjectVolume(state.svd.sigma);
  const Vec3d strain = state.svd.sigma - Vec3d(1, 1, 1);
  const Vec3d swelling = state.svd.sigma - state.volume.stretch;
  const Vec3d shear_stress = material_.rotation_weight() * strain;
  const Vec3d volume_stress = material_.volume_weight() * swelling;
  state.energy = 0.5 * element.volume *
                 (Dot(shear_stress, strain) + Dot(volume_stress, swelling));
  state.force = CornerForces(element, state.svd, shear_stress + volume_stress);
}

// E = (wV/2)(‖F m‖ − target)².
double Elasticity::EvaluateFibres(std::span<const double> positions,
                                  std::span<const double> activation,
                                  std::span<double> force) {
  double energy = 0;
  for (std::size_t f = 0; f < fibres_.size(); ++f) {
    const Fibre& fibre = mesh_.spec.fibres[f];
    const Tetrahedron& element = mesh_.elements[fibre.element];
    FibreState& state = fibres_[f];
    Vec3d axis;
    for (int a = 1; a < 4; ++a) {
      axis += state.weight[a] * (At(positions, element.vertex[a]) -
                                 At(positions, element.vertex[0]));
    }
    state.direction = Normalized(axis);
    state.stretch = Norm(axis);
    state.target = 1 - activation[fibre.muscle];
    const double excess = state.stretch - state.target;
    const double tension = material_.muscle_stiffness * element.volume * excess;
    energy += 0.5 * tension * excess;
    for (int a = 0; a < 4; ++a) {
      Add(force, element.vertex[a],
          -tension * state.weight[a] * state.direction);
    }
  }
  return energy;
}

// With gₐ = Wᵀ gradientₐ, moving corner b by U û gives F̂ = û g_bᵀ, and corner a
// feels V U (slope : F̂) gₐ.
void Elasticity::FindEdgeBlocks(int index, EdgeBlocks& blocks) const {
  const Tetrahedron& element = mesh_.elements[index];
  const ElementState& state = elements_[index];
  const StressSlope slope =
      DifferentiateStress(state.svd.sigma, state.volume,
                          element.volume * material_.rotation_weight(),
                          element.volume * material_.volume_weight());
  const Vec3d same = 0.5 * (slope.symmetric + slope.skew);
  const Vec3d swapped = 0.5 * (slope.symmetric - slope.skew);
  std::array<Vec3d, 4> g;
  for (int a = 0; a < 4; ++a) g[a] = state.svd.right * element.gradient[a];
  const Mat3 u = state.svd.left.Transposed();

  for (int edge = 0; edge < 6; ++edge) {
    const Mat3 outer =
        Outer(g[kEdgeCorners[edge][0]], g[kEdgeCorners[edge][1]]);
    const auto& o = outer.rows;
    const auto& diagonal = slope.diagonal.rows;
    Mat3 local;
#pragma GCC unroll 3
    for (int k = 0; k < 3; ++k) {
      const int i = (k + 1) % 3;
      const int j = (k + 2) % 3;
      local.rows[k][k] =
          diagonal[k][k] * o[k][k] + same[j] * o[i][i] + same[i] * o[j][j];
      local.rows[i][j] = diagonal[i][j] * o[i][j] + swapped[k] * o[j][i];
      local.rows[j][i] = diagonal[j][i] * o[j][i] + swapped[k] * o[i][j];
    }
    for (int k = 0; k < 3; ++k) {
      blocks[edge].rows[k] = Combine(state.svd.left, Combine(local, u.rows[k]));
    }
  }
}

// ∂²E/∂(F m)² = wV (I − (target/stretch)(I − nnᵀ)).
void Elasticity::AddFibreStiffness(Stiffness& stiffness) const {
  for (std::size_t f = 0; f < fibres_.size(); ++f) {
    const Tetrahedron& element = mesh_.elements[mesh_.spec.fibres[f].element];
    const FibreState& state = fibres_[f];
    const double ratio = state.target / std::max(state.stretch, 1e-9);
    const Mat3 slope = (material_.muscle_stiffness * element.volume) *
                       ((1 - ratio) * Mat3::Identity() +
                        Outer(ratio * state.direction, state.direction));
    for (int edge = 0; edge < 6; ++edge) {
      const auto [a, b] = kEdgeCorners[edge];
      Mat3& block = stiffness.by_edge[element.edge[edge]];
      block = block + (state.weight[a] * state.weight[b]) * slope;
    }
  }
}

void Elasticity::FindStiffness(Stiffness& stiffness) {
  stiffness.by_edge.assign(mesh_.edges.size(), Mat3());
  const int num_elements = static_cast<int>(elements_.size());
  const int batch_size = static_cast<int>(batch_.size());
  for (int first = 0; first < num_elements; first += batch_size) {
    const int count = std::min(batch_size, num_elements - first);
    pool_.ForRanges(count, [&](int begin, int end) {
      for (int k = begin; k < end; ++k) FindEdgeBlocks(first + k, batch_[k]);
    });
    for (int k = 0; k < count; ++k) {
      for (int edge = 0; edge < 6; ++edge) {
        Mat3& block = stiffness.by_edge[mesh_.elements[first + k].edge[edge]];
        block = block + batch_[k][edge];
      }
    }
  }
  AddFibreStiffness(stiffness);

  // A translation costs nothing, so each row of blocks sums to zero.
  stiffness.by_vertex.assign(mesh_.num_vertices(), Mat3());
  for (std::size_t edge = 0; edge < mesh_.edges.size(); ++edge) {
    const auto [i, j] = mesh_.edges[edge];
    const Mat3& block = stiffness.by_edge[edge];
    stiffness.by_vertex[i] = stiffness.by_vertex[i] - block;
    stiffness.by_vertex[j] = stiffness.by_vertex[j] - block.Transposed();
  }
}

void Elasticity::FindSensitivities(std::vector<double>& rows) const {
  const std::size_t width = mesh_.spec.rest.size();
  rows.assign((2 + mesh_.spec.num_muscles) * width, 0);

  // The slopes of the two weights by Young's modulus and Poisson's ratio.
  const double young = material_.young;
  const double nu = material_.poisson;
  const double denominator = (1 + nu) * (1 - 2 * nu);
  const std::array rotation = {1 / (1 + nu), -young / ((1 + nu) * (1 + nu))};
  const std::array volume = {
      3 * nu / denominator,
      3 * young * (1 + 2 * nu * nu) / (denominator * denominator)};
  for (std::size_t e = 0; e < elements_.size(); ++e) {
    const SignedSvd& svd = elements_[e].svd;
    for (int k = 0; k < 2; ++k) {
      const Vec3d stress =
          rotation[k] * (svd.sigma - Vec3d(1, 1, 1)) +
          volume[k] * (svd.sigma - elements_[e].volume.stretch);
      Scatter(mesh_.elements[e], CornerForces(mesh_.elements[e], svd, stress),
              Row(rows, k, width));
    }
  }
  for (std::size_t f = 0; f < fibres_.size(); ++f) {
    const Fibre& fibre = mesh_.spec.fibres[f];
    const Tetrahedron& element = mesh_.elements[fibre.element];
    const Vec3d pull =
        -material_.muscle_stiffness * element.volume * fibres_[f].direction;
    for (int a = 0; a < 4; ++a) {
      Add(Row(rows, 2 + fibre.muscle, width), element.vertex[a],
          fibres_[f].weight[a] * pull);
    }
  }
}

}  // namespace mjgrad::soft
