#include "plugin/collision/landing_corners.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "plugin/collision/polytope_face.h"
#include "plugin/collision/solid.h"

namespace mjgrad {
namespace {

// The surface that a mesh lands on, in its own geom's frame.
class Ground {
 public:
  Ground(const Solid<double>& solid, const Vec3d& outward) : solid_(solid) {
    if (solid.type == mjGEOM_PLANE) return;
    face_.emplace(solid, FaceToward(solid, outward));
    // Corners far apart give a sound normal on a face of many.
    const int third = std::max(face_->size() / 3, 1);
    part_.vertex = {face_->Corner(0), face_->Corner(third),
                    face_->Corner(2 * third), -1};
    normal_ = solid.Direction(part_);
    origin_ = solid.Vertex(part_.vertex[0]);
  }

  const Part& part() const { return part_; }
  const Vec3d& normal() const { return normal_; }

  // Whether `point` is under the face, or less than `margin` over it.
  bool Holds(const Vec3d& point, double margin) const {
    if (Dot(normal_, point - origin_) >= margin) return false;
    for (int k = 0; face_.has_value() && k < face_->size(); ++k) {
      const Vec3d corner = solid_.Vertex(face_->Corner(k));
      const Vec3d edge = solid_.Vertex(face_->Corner(k + 1)) - corner;
      if (Dot(normal_, Cross(edge, point - corner)) < 0) return false;
    }
    return true;
  }

 private:
  const Solid<double>& solid_;
  std::optional<Face> face_;
  Part part_{.shape = PartShape::kPlane};
  Vec3d normal_ = UnitVector(2);
  Vec3d origin_;
};

void VisitCorners(const mjModel* m, const mjData* d, const mjContact& contact,
                  int side,
                  absl::FunctionRef<void(const ContactFeature&)> visit) {
  const int geom = contact.geom[side];
  const int other = contact.geom[1 - side];
  const Solid<double> mesh(m, geom, GeomStateOf(m, d, geom));
  const Solid<double> base(m, other, GeomStateOf(m, d, other));
  const Vec3d up = (side == 1 ? 1.0 : -1.0) * LoadVec3(contact.frame);
  const Ground ground(base, Unrotate(base.state.pose.rotation, up));
  const Vec3d center = LoadVec3(d->subtree_com + 3 * m->geom_bodyid[geom]);

  // Each slot keeps the corner with the best score. Four are the farthest along
  // the tangents. Two are the nearest in angle, on each side, to the ray from
  // the first slot's corner through the centre: that triangle holds the centre.
  std::array<int, 6> corners;
  std::array<double, 6> scores;
  corners.fill(-1);
  const auto offer = [&](int slot, int vertex, double score) {
    if (corners[slot] >= 0 && score <= scores[slot]) return;
    corners[slot] = vertex;
    scores[slot] = score;
  };
  const auto arm = [&](int vertex) {
    const Vec3d offset = mesh.state.pose.ToWorld(mesh.Vertex(vertex)) - center;
    return AddScaled(offset, -Dot(offset, up), up);
  };
  const auto for_each_sunken = [&](const auto& take) {
    const MeshHull hull(m, geom);
    for (int i = 0; i < hull.num_vertices; ++i) {
      const Vec3d point = mesh.state.pose.ToWorld(hull.HullVertex(i));
      if (ground.Holds(base.state.pose.ToLocal(point), contact.includemargin))
        take(hull.MeshIndex(i));
    }
  };
  // Skewed, so that a shape that lies along the axes has no ties.
  const Vec3d along =
      0.8 * LoadVec3(contact.frame + 3) + 0.57 * LoadVec3(contact.frame + 6);
  for_each_sunken([&](int vertex) {
    Vec3d direction = along;
    for (int slot = 0; slot < 4; ++slot, direction = Cross(up, direction))
      offer(slot, vertex, Dot(direction, arm(vertex)));
  });
  if (corners[0] < 0) return;
  for_each_sunken([&](int vertex) {
    const double sine = Dot(up, Cross(arm(corners[0]), arm(vertex)));
    offer(sine >= 0 ? 4 : 5, vertex,
          std::abs(std::atan2(sine, Dot(arm(corners[0]), arm(vertex)))));
  });

  ContactFeature feature = {.geom = std::to_array(contact.geom)};
  for (const int vertex : corners) {
    if (vertex < 0) continue;
    if (base.type == mjGEOM_PLANE) {
      feature.kind = ContactKind::kPlanePin;
      feature.touch.local = mesh.Vertex(vertex);
    } else {
      feature.kind = ContactKind::kConvex;
      feature.touch.part[side] = {.vertex = {vertex, -1, -1, -1}};
      feature.touch.part[1 - side] = ground.part();
      feature.touch.local =
          Unrotate(GeomStateOf(m, d, contact.geom[0]).pose.rotation,
                   LoadVec3(contact.frame));
    }
    visit(feature);
  }
}

}  // namespace

void ForEachLandingCorner(
    const mjModel* m, const mjData* d, const mjContact& contact,
    absl::FunctionRef<void(const ContactFeature&)> visit) {
  for (const int side : {0, 1}) {
    const int base = m->geom_type[contact.geom[1 - side]];
    if (m->geom_type[contact.geom[side]] == mjGEOM_MESH &&
        (base == mjGEOM_PLANE || base == mjGEOM_BOX || base == mjGEOM_MESH))
      VisitCorners(m, d, contact, side, visit);
  }
}

}  // namespace mjgrad
