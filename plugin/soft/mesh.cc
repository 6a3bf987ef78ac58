#include "plugin/soft/mesh.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"

namespace mjgrad::soft {
namespace {

// The least 6 V / (longest edge)³. A regular tetrahedron has 0.71.
constexpr double kMinQuality = 1e-7;

// Returns false if the element is too flat to have gradients.
bool Measure(const Field& rest, Tetrahedron& element) {
  std::array<Vec3d, 3> side;
  for (int k = 0; k < 3; ++k) {
    side[k] = At(rest, element.vertex[k + 1]) - At(rest, element.vertex[0]);
  }
  double longest = 0;
  for (const auto& [a, b] : kEdgeCorners) {
    longest = std::max(longest, Norm(At(rest, element.vertex[a]) -
                                     At(rest, element.vertex[b])));
  }
  const double determinant = Dot(side[0], Cross(side[1], side[2]));
  if (!(std::abs(determinant) > kMinQuality * std::pow(longest, 3))) {
    return false;
  }
  element.volume = std::abs(determinant) / 6;
  element.gradient[0] = {};
  for (int k = 0; k < 3; ++k) {
    element.gradient[k + 1] =
        Cross(side[(k + 1) % 3], side[(k + 2) % 3]) / determinant;
    element.gradient[0] -= element.gradient[k + 1];
  }
  return true;
}

void FindEdges(Mesh& mesh) {
  for (const Tetrahedron& element : mesh.elements) {
    for (const auto& [a, b] : kEdgeCorners) {
      mesh.edges.push_back({element.vertex[a], element.vertex[b]});
    }
  }
  std::ranges::sort(mesh.edges);
  mesh.edges.erase(std::ranges::unique(mesh.edges).begin(), mesh.edges.end());
  for (Tetrahedron& element : mesh.elements) {
    for (int k = 0; k < 6; ++k) {
      const auto [a, b] = kEdgeCorners[k];
      const std::array edge = {element.vertex[a], element.vertex[b]};
      element.edge[k] = static_cast<int>(
          std::ranges::lower_bound(mesh.edges, edge) - mesh.edges.begin());
    }
  }
  for (const auto& [i, j] : mesh.edges) {
    mesh.mean_edge_length +=
        Norm(At(mesh.spec.rest, i) - At(mesh.spec.rest, j)) /
        static_cast<double>(mesh.edges.size());
  }
}

}  // namespace

absl::Status CheckMaterial(const Material& material) {
  if (!(material.young > 0 && std::isfinite(material.young))) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "young is %g; give Young's modulus as a positive number of pascals",
        material.young));
  }
  if (!(material.poisson >= 0 && material.poisson < 0.5)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "poisson is %g; it must be at least 0 and below 0.5, so use 0.49 for a "
        "nearly incompressible material",
        material.poisson));
  }
  return absl::OkStatus();
}

absl::StatusOr<Mesh> Mesh::Create(const MeshSpec& spec) {
  Mesh mesh;
  mesh.spec = spec;
  for (const std::array<int, 4>& corners : spec.elements) {
    Tetrahedron element{.vertex = corners};
    std::ranges::sort(element.vertex);
    if (!Measure(spec.rest, element)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "element %d (vertices %d %d %d %d) is degenerate: it has no volume "
          "at rest; remove it or remesh",
          mesh.elements.size(), corners[0], corners[1], corners[2],
          corners[3]));
    }
    mesh.elements.push_back(element);
  }
  FindEdges(mesh);
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    if (mesh.pinned(v)) mesh.pins.push_back(v);
  }
  return mesh;
}

}  // namespace mjgrad::soft
