#include "plugin/collision/landing_corners.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "plugin/collision/field_corners.h"
#include "plugin/collision/polytope_face.h"
#include "plugin/collision/solid.h"

namespace mjgrad {
namespace {

// Edges that cross at a smaller sine give no sound normal. The corners of their
// faces then serve.
constexpr double kLeastCrossing = 1e-3;

using FeatureVisitor = absl::FunctionRef<void(const ContactFeature&)>;
// The point is in the world frame.
using CornerVisitor =
    absl::FunctionRef<void(const Vec3d& point, const ContactFeature&)>;

// The surface that one geom turns to the other, in its own frame.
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
  const Face& face() const { return *face_; }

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

// Where a mesh and a plane, a box or another mesh lie in each other.
class Overlap {
 public:
  Overlap(const mjModel* m, const mjData* d, const mjContact& contact)
      : margin_(contact.includemargin),
        up_(LoadVec3(contact.frame)),
        solids_{Solid<double>(m, contact.geom[0],
                              GeomStateOf(m, d, contact.geom[0])),
                Solid<double>(m, contact.geom[1],
                              GeomStateOf(m, d, contact.geom[1]))},
        feature_{
            .geom = std::to_array(contact.geom),
            .kind = ContactKind::kConvex,
            .touch = {.local = Unrotate(solids_[0].state.pose.rotation, up_)}} {
    grounds_[0].emplace(solids_[0], feature_.touch.local);
    if (solids_[0].type == mjGEOM_PLANE) return;
    grounds_[1].emplace(solids_[1],
                        Unrotate(solids_[1].state.pose.rotation, -up_));
  }

  void ForEachCorner(CornerVisitor visit) const {
    ForEachSunkenVertex(1, visit);
    if (solids_[0].type == mjGEOM_PLANE) return;
    ForEachSunkenVertex(0, visit);
    ForEachCrossing(visit);
  }

 private:
  Vec3d Point(int side, int vertex) const {
    return solids_[side].state.pose.ToWorld(solids_[side].Vertex(vertex));
  }

  void ForEachSunkenVertex(int side, CornerVisitor visit) const {
    const Solid<double>& solid = solids_[side];
    const Solid<double>& base = solids_[1 - side];
    const Ground& ground = *grounds_[1 - side];
    const auto consider = [&](int vertex) {
      const Vec3d point = Point(side, vertex);
      if (!ground.Holds(base.state.pose.ToLocal(point), margin_)) return;
      ContactFeature feature = feature_;
      if (base.type == mjGEOM_PLANE) {
        feature.kind = ContactKind::kPlanePin;
        feature.touch.local = solid.Vertex(vertex);
      } else {
        feature.touch.part[side] = {.vertex = {vertex, -1, -1, -1}};
        feature.touch.part[1 - side] = ground.part();
      }
      visit(point, feature);
    };
    if (solid.type == mjGEOM_BOX) {
      for (int corner = 0; corner < 8; ++corner) consider(corner);
      return;
    }
    const MeshHull hull(solid.m, solid.geom);
    for (int i = 0; i < hull.num_vertices; ++i) consider(hull.MeshIndex(i));
  }

  // Of the two faces' edges, seen along the normal.
  void ForEachCrossing(CornerVisitor visit) const {
    const Face& lower = grounds_[0]->face();
    const Face& upper = grounds_[1]->face();
    const auto edge = [](const Face& face, int k) {
      return Part{.shape = PartShape::kLine,
                  .vertex = {face.Corner(k), face.Corner(k + 1), -1, -1}};
    };
    for (int i = 0; i < lower.size(); ++i) {
      const Vec3d a = Point(0, lower.Corner(i));
      const Vec3d along_a = Point(0, lower.Corner(i + 1)) - a;
      for (int j = 0; j < upper.size(); ++j) {
        const Vec3d b = Point(1, upper.Corner(j));
        const Vec3d along_b = Point(1, upper.Corner(j + 1)) - b;
        const double area = Dot(up_, Cross(along_a, along_b));
        if (Abs(area) < kLeastCrossing * Norm(along_a) * Norm(along_b))
          continue;
        const double s = Dot(up_, Cross(b - a, along_b)) / area;
        const double t = Dot(up_, Cross(b - a, along_a)) / area;
        const Vec3d point = AddScaled(a, s, along_a);
        if (std::min(s, t) < 0 || std::max(s, t) > 1 ||
            Dot(up_, AddScaled(b, t, along_b) - point) >= margin_)
          continue;
        ContactFeature feature = feature_;
        feature.touch.part = {edge(lower, i), edge(upper, j)};
        visit(point, feature);
      }
    }
  }

  double margin_;
  Vec3d up_;
  std::array<Solid<double>, 2> solids_;
  ContactFeature feature_;
  std::array<std::optional<Ground>, 2> grounds_;
};

// Each slot keeps the corner with the best score. Four are the farthest along
// the tangents. Two are the nearest in angle, on each side, to the ray from the
// first slot's corner through the centre: that triangle holds the centre.
void VisitAround(const Vec3d& center, const Vec3d& up,
                 absl::FunctionRef<void(CornerVisitor)> for_each_corner,
                 FeatureVisitor visit) {
  struct Slot {
    double score;
    Vec3d arm;
    ContactFeature feature;
  };
  std::array<std::optional<Slot>, 6> slots;
  const auto offer = [&](int k, double score, const Vec3d& arm,
                         const ContactFeature& feature) {
    if (!slots[k].has_value() || score > slots[k]->score)
      slots[k] = {score, arm, feature};
  };
  const auto arm_to = [&](const Vec3d& point) {
    return AddScaled(point - center, -Dot(point - center, up), up);
  };
  // Skewed, so that a shape that lies along the axes has no ties.
  const auto frame = ContactFrame<double>({.normal = up});
  const Vec3d along = 0.8 * frame[1] + 0.57 * frame[2];
  for_each_corner([&](const Vec3d& point, const ContactFeature& feature) {
    const Vec3d arm = arm_to(point);
    Vec3d direction = along;
    for (int k = 0; k < 4; ++k, direction = Cross(up, direction))
      offer(k, Dot(direction, arm), arm, feature);
  });
  if (!slots[0].has_value()) return;
  const Vec3d first = slots[0]->arm;
  for_each_corner([&](const Vec3d& point, const ContactFeature& feature) {
    const Vec3d arm = arm_to(point);
    const double sine = Dot(up, Cross(first, arm));
    offer(sine >= 0 ? 4 : 5, std::abs(std::atan2(sine, Dot(first, arm))), arm,
          feature);
  });
  for (const std::optional<Slot>& slot : slots) {
    if (slot.has_value()) visit(slot->feature);
  }
}

}  // namespace

void ForEachLandingCorner(const mjModel* m, const mjData* d,
                          const mjContact& contact, const ContactFeature& found,
                          FeatureVisitor visit) {
  const auto [first, second] = contact.geom;
  const auto center = [&](int geom) {
    return LoadVec3(d->subtree_com + 3 * m->geom_bodyid[geom]);
  };
  // MuJoCo puts a mesh second.
  const int base = m->geom_type[first];
  if (m->geom_type[second] != mjGEOM_MESH) {
    ForEachSunkenCorner(m, d, found, visit);
  } else if (base == mjGEOM_HFIELD) {
    const Solid<double> mesh(m, second, GeomStateOf(m, d, second));
    const auto sunken = [&](CornerVisitor take) {
      ForEachSunkenCorner(m, d, found, [&](const ContactFeature& corner) {
        const Vec3d local = mesh.Vertex(corner.touch.part[1].vertex[0]);
        take(mesh.state.pose.ToWorld(local), corner);
      });
    };
    VisitAround(center(second), GeomStateOf(m, d, first).pose.Axis(2), sunken,
                visit);
  } else if (base == mjGEOM_PLANE || base == mjGEOM_BOX ||
             base == mjGEOM_MESH) {
    const Overlap overlap(m, d, contact);
    for (const int geom : contact.geom) {
      if (m->body_treeid[m->geom_bodyid[geom]] < 0) continue;
      VisitAround(
          center(geom), LoadVec3(contact.frame),
          [&](CornerVisitor take) { overlap.ForEachCorner(take); }, visit);
    }
  }
}

}  // namespace mjgrad
