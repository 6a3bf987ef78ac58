#include "plugin/collision/nearby_parts.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <utility>

#include "plugin/collision/touch_measurement.h"
#include "plugin/laws/effort.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {
namespace {

int CornerCount(const std::array<int, 4>& corners) {
  return corners[3] < 0 ? 3 : 4;
}

Part PartAt(PartShape shape, int vertex, int other = -1) {
  return {.shape = shape, .vertex = {vertex, other, -1, -1}};
}

// Climbs the hull from the last summit. The first climb starts from the best of
// a sample, so that no dent in the far side can trap it.
double MeshExtent(const Solid<double>& solid, const Vec3d& direction) {
  constexpr int kSample = 16;
  const MeshHull hull(solid.m, solid.geom);
  double extent = -std::numeric_limits<double>::infinity();
  const auto include = [&](int i) {
    const double height = Dot(direction, hull.HullVertex(i));
    if (height <= extent) return;
    extent = height;
    solid.summit = i;
  };
  const bool climbs = hull.neighbors != nullptr;
  if (climbs && solid.summit >= 0) {
    include(solid.summit);
  } else {
    const int stride = climbs ? 1 + hull.num_vertices / kSample : 1;
    for (int i = 0; i < hull.num_vertices; i += stride) include(i);
  }
  for (int from = -1; climbs && from != solid.summit;) {
    from = solid.summit;
    for (const int* i = hull.neighbors + hull.first_neighbor[from]; *i >= 0;
         ++i)
      include(*i);
  }
  return extent;
}

}  // namespace

NearbyParts::NearbyParts(const SolidPair<double>& solids, int side,
                         const ContactGeometry<double>& estimate,
                         const SearchRadius& radius)
    : solid_(solids[side]),
      outward_(Unrotate(solid_.state.pose.rotation,
                        side == 0 ? estimate.normal : -estimate.normal)),
      witness_(AddScaled(solid_.state.pose.ToLocal(estimate.position),
                         -0.5 * estimate.distance, outward_)),
      radius_(radius) {
  switch (solid_.type) {
    case mjGEOM_SPHERE:
      parts_[count_++] = PartAt(PartShape::kPoint, 0);
      break;
    case mjGEOM_ELLIPSOID:
      parts_[count_++] = PartAt(PartShape::kEllipsoid, 0);
      break;
    case mjGEOM_CAPSULE:
      AddEdge(0, 1);
      break;
    case mjGEOM_CYLINDER:
      AddCylinder();
      break;
    case mjGEOM_BOX:
      AddBox();
      break;
    case mjGEOM_HFIELD:
      AddPrism();
      break;
    case mjGEOM_MESH:
    case mjGEOM_SDF:
      AddMesh();
      break;
    default:
      RefuseUnknown("geom type", solid_.type);
  }
}

void NearbyParts::AddBox() {
  const double reach = radius_.length + (1 + radius_.angle) * solid_.skin;
  for (int face = 0; face < 6; ++face) {
    const double along = (face % 2 == 1 ? 1 : -1) * witness_[face / 2];
    if (along > solid_.state.size[face / 2] - reach)
      AddFace(BoxFaceCorners(face));
  }
}

void NearbyParts::AddCylinder() {
  const Vec3d& size = solid_.state.size;
  const double lean = std::hypot(outward_[0], outward_[1]);
  const bool on_cap = lean < radius_.angle;
  if (Abs(outward_[2]) < radius_.angle) Add(PartAt(PartShape::kLine, 0, 1));
  for (int end = 0; end < 2; ++end) {
    const double sign = 2 * end - 1;
    if (sign * outward_[2] < -radius_.angle ||
        size[1] - sign * witness_[2] >
            radius_.length + radius_.angle * size[0]) {
      continue;
    }
    if (on_cap) Add(PartAt(PartShape::kPlane, end));
    // An edge or another rim crosses this one twice, so a wide search starts
    // from all round it.
    const int starts = on_cap && radius_.length > size[0] ? 6 : 1;
    const Vec3d& toward = on_cap ? witness_ : outward_;
    for (int k = 0; k < starts; ++k) {
      Part& rim = parts_[count_++] = PartAt(PartShape::kCircle, end);
      rim.angle = static_cast<float>(std::atan2(toward[1], toward[0]) +
                                     2 * std::numbers::pi * k / starts);
    }
  }
}

void NearbyParts::AddPrism() {
  const auto [a, b, c] = solid_.prism;
  AddFace({2 * a + 1, 2 * b + 1, 2 * c + 1, -1});
  AddFace({2 * a, 2 * b, 2 * c, -1});
  for (int k = 0; k < 3; ++k) {
    const int from = 2 * solid_.prism[k];
    const int to = 2 * solid_.prism[(k + 1) % 3];
    AddFace({from, to, to + 1, from + 1});
  }
}

void NearbyParts::AddMesh() {
  const MeshHull hull(solid_.m, solid_.geom);
  const double depth = radius_.length + (1 + radius_.angle) * solid_.skin;
  Effort::Add(Effort::kTriangle * std::ssize(hull.triangles) / 3);
  for (std::size_t i = 0; i < hull.triangles.size(); i += 3) {
    const int* corner = &hull.triangles[i];
    const auto apart = [&](int k) {
      const float a = hull.coordinates[3 * corner[0] + k];
      const float b = hull.coordinates[3 * corner[1] + k];
      const float c = hull.coordinates[3 * corner[2] + k];
      return std::min(a, std::min(b, c)) > witness_[k] + radius_.length ||
             std::max(a, std::max(b, c)) < witness_[k] - radius_.length;
    };
    const auto below = [&](int vertex) {
      return Dot(outward_, hull.MeshVertex(vertex) - witness_) < -depth;
    };
    if (apart(2) || apart(1) || apart(0) ||
        std::all_of(corner, corner + 3, below)) {
      continue;
    }
    AddFace({corner[0], corner[1], corner[2], -1});
  }
}

void NearbyParts::AddFace(std::array<int, 4> corners) {
  Effort::Add(Effort::kFace);
  const int count = CornerCount(corners);
  for (int k = 0; k < count; ++k) AddEdge(corners[k], corners[(k + 1) % count]);
  const Vec3d origin = solid_.Vertex(corners[0]);
  const Vec3d area = Cross(solid_.Vertex(corners[1]) - origin,
                           solid_.Vertex(corners[2]) - origin);
  if (Norm(area) < mjMINVAL ||
      Norm(Cross(area, outward_)) > radius_.angle * Norm(area)) {
    return;
  }
  if (Dot(area, outward_) < 0) std::swap(corners[0], corners[2]);
  Add({.shape = PartShape::kPlane, .vertex = corners});
}

void NearbyParts::AddEdge(int from, int to) {
  if (from > to) std::swap(from, to);
  const Vec3d edge = solid_.Vertex(to) - solid_.Vertex(from);
  const double rise = Dot(edge, outward_);
  const double slack = radius_.angle * Norm(edge);
  if (Abs(rise) < slack) Add(PartAt(PartShape::kLine, from, to));
  if (rise < slack) Add(PartAt(PartShape::kPoint, from));
  if (rise > -slack) Add(PartAt(PartShape::kPoint, to));
}

void NearbyParts::Add(const Part& part) {
  // The normal's error moves the witness over a rounded surface.
  const double rounding = solid_.Radius(part);
  const Vec3d point = WitnessUnder(part);
  const Vec3d origin = solid_.Vertex(part.vertex[0]);
  // Depth below the witness rules a part out sooner than distance beside it.
  const double depth = kDepthWeight * Abs(Dot(outward_, point - origin));
  const bool full = count_ == kCapacity;
  if (full && depth >= remoteness_[remotest_]) return;
  double gap = Norm(point - origin);
  if (part.shape == PartShape::kLine) {
    gap = SegmentDistance(point, origin, solid_.Vertex(part.vertex[1]));
  } else if (part.shape == PartShape::kPlane) {
    gap = Abs(Dot(solid_.Direction(part), point - origin)) +
          Overhang(solid_, part, point);
  }
  if (gap > radius_.length + radius_.angle * rounding ||
      (full && gap + depth >= remoteness_[remotest_]))
    return;
  for (const Part& known : parts()) {
    if (known.shape == part.shape && known.vertex == part.vertex) return;
  }
  const std::size_t slot = full ? remotest_ : count_++;
  parts_[slot] = part;
  remoteness_[slot] = gap + depth;
  if (count_ == kCapacity)
    remotest_ = std::ranges::max_element(remoteness_) - remoteness_.begin();
}

double Clearance(const Solid<double>& solid, const Part& part,
                 const Vec3d& point) {
  if (part.shape == PartShape::kLine) {
    const Vec3d direction = solid.Direction(part);
    return std::min(Dot(direction, point - solid.Vertex(part.vertex[0])),
                    Dot(direction, solid.Vertex(part.vertex[1]) - point));
  }
  if (part.shape != PartShape::kPlane) return 0;
  if (solid.type == mjGEOM_CYLINDER) {
    return solid.state.size[0] - Norm(Vec3d(point[0], point[1], 0));
  }
  const Vec3d normal = solid.Direction(part);
  const int count = CornerCount(part.vertex);
  bool inside = true;
  double nearest = std::numeric_limits<double>::infinity();
  for (int k = 0; k < count; ++k) {
    const Vec3d from = solid.Vertex(part.vertex[k]);
    const Vec3d to = solid.Vertex(part.vertex[(k + 1) % count]);
    const Vec3d foot = AddScaled(point, Dot(normal, from - point), normal);
    inside &= Dot(Cross(to - from, foot - from), normal) >= 0;
    nearest = std::min(nearest, SegmentDistance(foot, from, to));
  }
  return inside ? nearest : -nearest;
}

double Extent(const Solid<double>& solid, const Vec3d& direction) {
  const Vec3d& size = solid.state.size;
  double extent = -std::numeric_limits<double>::infinity();
  const auto include = [&](const Vec3d& point) {
    extent = std::max(extent, Dot(direction, point));
  };
  switch (solid.type) {
    case mjGEOM_SPHERE:
      extent = size[0];
      break;
    case mjGEOM_CAPSULE:
      extent = size[0] + size[1] * Abs(direction[2]);
      break;
    case mjGEOM_CYLINDER:
      extent = size[0] * std::hypot(direction[0], direction[1]) +
               size[1] * Abs(direction[2]);
      break;
    case mjGEOM_ELLIPSOID:
      include(EllipsoidSupport(size, direction));
      break;
    case mjGEOM_BOX:
      include(BoxCorner(size, CornerToward(direction)));
      break;
    case mjGEOM_HFIELD:
      for (const int node : solid.prism) {
        include(solid.Vertex(2 * node + (direction[2] < 0 ? 0 : 1)));
      }
      break;
    case mjGEOM_MESH:
    case mjGEOM_SDF:
      extent = MeshExtent(solid, direction);
      break;
    default:
      RefuseUnknown("geom type", solid.type);
  }
  return extent + solid.skin;
}

}  // namespace mjgrad
