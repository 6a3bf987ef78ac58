// A soft body at rest: its tetrahedra, masses, pins, muscles and material.

#ifndef MJGRAD_PLUGIN_SOFT_MESH_H_
#define MJGRAD_PLUGIN_SOFT_MESH_H_

#include <array>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"

namespace mjgrad::soft {

// Each energy is (wV/2)‖Gx − p‖², for a weight w and a projection p.
struct Material {
  bool operator==(const Material&) const = default;

  // 2μ.
  double rotation_weight() const { return young / (1 + poisson); }

  // 3λ: the distance to ∏σ = 1 is tr(ε)/√3 at small strain.
  double volume_weight() const {
    return 3 * young * poisson / ((1 + poisson) * (1 - 2 * poisson));
  }

  double young = 0;             // Pa
  double poisson = 0;           // In [0, 0.5).
  double muscle_stiffness = 0;  // Pa
};

// Fails unless the moduli are in range.
absl::Status CheckMaterial(const Material& material);

// One muscle's share of one element.
struct Fibre {
  bool operator==(const Fibre&) const = default;

  int element = 0;
  int muscle = 0;
  std::array<double, 3> direction = {};  // A unit vector, at rest.
};

struct MeshSpec {
  bool operator==(const MeshSpec&) const = default;

  Field rest;                // m
  std::vector<double> mass;  // kg, by vertex. Zero marks a pin.
  std::vector<std::array<int, 4>> elements;
  std::vector<Fibre> fibres;
  int num_muscles = 0;
};

// The corners at the ends of a tetrahedron's edges.
inline constexpr std::array<std::array<int, 2>, 6> kEdgeCorners = {
    {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}};

struct Tetrahedron {
  std::array<int, 4> vertex;  // Increasing.
  std::array<int, 6> edge;    // In the order of kEdgeCorners.
  // Of the shape functions: F = Σ xₐ gradientₐᵀ.
  std::array<Vec3d, 4> gradient;
  double volume;
};

struct Mesh {
  // Fails, naming the element, if a tetrahedron is degenerate.
  static absl::StatusOr<Mesh> Create(const MeshSpec& spec);

  int num_vertices() const { return static_cast<int>(spec.mass.size()); }
  bool pinned(int vertex) const { return spec.mass[vertex] == 0; }

  MeshSpec spec;
  std::vector<Tetrahedron> elements;
  std::vector<std::array<int, 2>> edges;  // Sorted, lower vertex first.
  std::vector<int> pins;                  // Increasing.
  double mean_edge_length = 0;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_MESH_H_
