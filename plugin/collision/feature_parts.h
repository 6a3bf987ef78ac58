// The plain data with which a ContactFeature names the parts that touch.

#ifndef MJGRAD_PLUGIN_COLLISION_FEATURE_PARTS_H_
#define MJGRAD_PLUGIN_COLLISION_FEATURE_PARTS_H_

#include <array>
#include <cstdint>

#include "plugin/math/vec3.h"

namespace mjgrad {

enum class ContactKind : std::uint8_t {
  // plane_contact.h
  kPlaneSphere,
  kPlaneCapsule,
  kPlaneBox,
  kPlaneEllipsoid,
  kPlaneRim,
  kPlanePin,
  // round_contact.h
  kSphereSphere,
  kSphereCapsule,
  kSphereCylinder,
  kSphereBox,
  kCapsuleCapsule,
  kParallelCapsules,
  // capsule_box.h
  kCapsuleEndBox,
  kCapsuleOverEdge,
  kCapsuleOverSide,
  // polytope_contact.h
  kClippedByFirst,
  kClippedBySecond,
  kAlignedFaces,
  kBoxEdges,
  // convex_contact.h
  kConvex,
  kConvexRetry,
  // prism_facet.h
  kPrismFacet,
};

enum class PartShape : std::uint8_t {
  kPoint,      // A vertex, a sphere's centre or an end of a capsule's axis.
  kLine,       // An edge, or the axis of a capsule or a cylinder.
  kPlane,      // A face, or a cylinder's cap.
  kCircle,     // A cylinder's rim.
  kEllipsoid,  // The whole geom.
};

// One smooth piece of a geom's surface, before rounding by a radius.
struct Part {
  PartShape shape = PartShape::kPoint;

  // Geometry does not fix where on this line or plane the contact is, so it is
  // pinned to the material point Touch::local.
  bool pinned = false;

  float angle = 0;  // Roughly where on a circle, from the geom's x axis.

  // Numbered as by Solid::Vertex, anticlockwise from outside; −1 if unused.
  std::array<int, 4> vertex = {-1, -1, -1, -1};
};

// A corner of one clipped face that lies exactly on an edge of the other.
enum class EdgeTie : std::uint8_t { kNone, kIncidentCorner, kReferenceCorner };

// A part of each geom.
struct Touch {
  std::array<Part, 2> part;

  // With a pinned part, its point, as Solid::Pin gives it. Otherwise roughly
  // the normal, in the first geom's frame.
  Vec3d local;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_FEATURE_PARTS_H_
