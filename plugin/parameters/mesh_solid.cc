#include "plugin/parameters/mesh_solid.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "plugin/collision/solid.h"
#include "plugin/math/vec3.h"
#include "plugin/parameters/inertial.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad::parameters {
namespace {

struct Triangle {
  Vec3d sum() const { return corners[0] + corners[1] + corners[2]; }

  // Its area, or the volume of its cone from `apex`. Only an exact inertia lets
  // a cone take volume away.
  double Weight(int inertia, const Vec3d& apex) const {
    const Vec3d area =
        0.5 * Cross(corners[1] - corners[0], corners[2] - corners[0]);
    const double volume = Dot(area, corners[0] - apex) / 3;
    switch (inertia) {
      case mjMESH_INERTIA_SHELL:
        return Norm(area);
      case mjMESH_INERTIA_EXACT:
        return volume;
      case mjMESH_INERTIA_CONVEX:
      case mjMESH_INERTIA_LEGACY:
        return std::abs(volume);
      default:
        RefuseUnknown("mesh inertia", inertia);
    }
  }

  std::array<Vec3d, 3> corners;
};

std::vector<Triangle> TrianglesOf(const mjModel* m, int geom, int inertia,
                                  const Tensor& stretch) {
  const int mesh = m->geom_dataid[geom];
  const MeshHull hull(m, geom);
  const std::span<const int> faces =
      inertia == mjMESH_INERTIA_CONVEX
          ? hull.triangles
          : std::span<const int>(m->mesh_face + 3 * m->mesh_faceadr[mesh],
                                 3 * m->mesh_facenum[mesh]);
  const Mat3 map = Mat3::Load(ToMatrix(stretch).data());
  std::vector<Triangle> triangles(faces.size() / 3);
  for (std::size_t i = 0; i < faces.size(); ++i)
    triangles[i / 3].corners[i % 3] = map * hull.MeshVertex(faces[i]);
  return triangles;
}

// The weighted mean of the triangles' centres.
Vec3d MeanCentre(std::span<const Triangle> triangles, int inertia,
                 const Vec3d& apex) {
  double total = 0;
  Vec3d sum;
  for (const Triangle& triangle : triangles) {
    const double weight = triangle.Weight(inertia, apex);
    total += weight;
    sum += weight * triangle.sum();
  }
  return sum / (3 * total);
}

}  // namespace

Tensor InMeshFrame(const mjModel* m, int mesh, const double* factors) {
  Quat inverse;
  mju_negQuat(inverse.data(), m->mesh_quat + 4 * mesh);
  return FromPrincipal(factors, inverse.data());
}

Inertial WeighMesh(const mjModel* m, int geom, int inertia,
                   const Tensor& stretch) {
  const std::vector<Triangle> triangles =
      TrianglesOf(m, geom, inertia, stretch);
  const Vec3d apex = MeanCentre(triangles, mjMESH_INERTIA_SHELL, {});
  const Vec3d com = 0.75 * MeanCentre(triangles, inertia, apex) + 0.25 * apex;

  // About the COM, a simplex of n corners x has the second moment
  // weight × (Σ x xᵀ + (Σ x)(Σ x)ᵀ) / (n (n + 1)).
  const double share = inertia == mjMESH_INERTIA_SHELL ? 1.0 / 12 : 1.0 / 20;
  Inertial result = {.com = com.entries};
  for (const Triangle& triangle : triangles) {
    const double weight = triangle.Weight(inertia, com);
    const auto& [a, b, c] = triangle.corners;
    result.mass += weight;
    for (const Vec3d& x :
         {a - com, b - com, c - com, triangle.sum() - 3.0 * com})
      AddPointMass(share * weight, x.entries.data(), result.tensor);
  }
  return result;
}

}  // namespace mjgrad::parameters
