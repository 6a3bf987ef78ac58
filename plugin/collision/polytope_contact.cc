// A clipped contact is a point v of the incident geom, at the depth
// n · (v − p) below the reference face through p with normal n. Its parts say
// which point:
//
//   incident  reference
//   point     plane      a vertex, or a pinned point;
//   line      line       where an edge passes over an edge of the face;
//   plane     point      where the face passes over a corner of the other.
//
// Where a corner lies exactly on an edge, a nudge one way keeps it and the
// other way clips it. The point is then midway between those two, so its slope
// is the limit of central differences. That matters for equal boxes side by
// side: one end of their edge is clipped whichever way they shift, and the step
// is smooth.
//
// ContactFeature::choice holds each geom's face. The normal is the reference
// face's, except in kAlignedFaces, MultiCCD's face-to-face case, where the
// first geom is the reference and the normal is the second's.

#include "plugin/collision/polytope_contact.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "plugin/collision/closest_points.h"
#include "plugin/collision/polytope_face.h"
#include "plugin/collision/solid.h"
#include "plugin/collision/tolerances.h"

namespace mjgrad {
namespace {

int ReferenceSide(ContactKind kind) {
  return kind == ContactKind::kClippedBySecond ? 1 : 0;
}

template <typename T>
T AwayFromZero(const T& x) {
  return Abs(Value(x)) < mjMINVAL ? T(mjMINVAL) : x;
}

template <typename T>
ContactGeometry<T> ClippedContact(const SolidPair<T>& solids,
                                  const ContactFeature& feature) {
  const int side = ReferenceSide(feature.kind);
  const Solid<T>& reference = solids[side];
  const Solid<T>& incident = solids[1 - side];
  const Pose<T>& base = reference.state.pose;
  const Pose<T>& other = incident.state.pose;
  const Part& boundary = feature.touch.part[side];
  const Part& part = feature.touch.part[1 - side];
  const Face face(reference, feature.choice[side]);
  const Face incident_face(incident, feature.choice[1 - side]);
  const Vec3<T> local_normal = reference.StrainedNormal(face.normal());
  const Vec3<T> normal = base.rotation * local_normal;
  const auto incident_normal = [&] {
    return other.rotation * incident.StrainedNormal(incident_face.normal());
  };

  Vec3<T> point;
  if (part.shape == PartShape::kPoint) {
    point = other.ToWorld(part.pinned ? incident.Unpin(feature.touch.local)
                                      : incident.Vertex(part.vertex[0]));
  } else {
    const Vec3<T> corner =
        base.ToWorld(boundary.pinned ? reference.Unpin(feature.touch.local)
                                     : reference.Vertex(boundary.vertex[0]));
    const Vec3<T> start = other.ToWorld(incident.Vertex(part.vertex[0]));
    const auto over_corner = [&] {
      const Vec3<T> tilted = incident_normal();
      return AddScaled(
          corner,
          Dot(tilted, start - corner) / AwayFromZero(Dot(tilted, normal)),
          normal);
    };
    if (part.shape == PartShape::kLine) {
      const Vec3<T> edge =
          other.ToWorld(incident.Vertex(part.vertex[1])) - start;
      const Vec3<T> wall =
          base.rotation *
          Cross(reference.StrainedDirection(boundary), local_normal);
      const T along = Dot(wall, corner - start) / AwayFromZero(Dot(wall, edge));
      if (feature.tie == EdgeTie::kNone) {
        point = AddScaled(start, Clip(along, 0.0, 1.0), edge);
      } else {
        const Vec3<T> kept =
            feature.tie == EdgeTie::kIncidentCorner ? start : over_corner();
        point = T(0.5) * (kept + AddScaled(start, along, edge));
      }
    } else {
      point = over_corner();
    }
  }
  const T distance =
      Dot(normal, point - base.ToWorld(reference.Vertex(face.Anchor())));
  const Vec3<T> outward =
      feature.kind == ContactKind::kAlignedFaces ? -incident_normal() : normal;
  return {distance,
          AddScaled(point, -0.5 * distance, outward),
          side == 0 ? outward : -outward,
          {}};
}

// choice holds each edge's axis, and each part one of its corners.
template <typename T>
ContactGeometry<T> BoxEdges(const SolidPair<T>& solids,
                            const ContactFeature& feature) {
  const auto edge = [&](int side) {
    const GeomState<T>& box = solids[side].state;
    const int axis = feature.choice[side];
    Vec3<T> middle = solids[side].Vertex(feature.touch.part[side].vertex[0]);
    middle[axis] = 0;
    return Segment<T>{box.pose.ToWorld(middle), box.pose.Axis(axis),
                      box.size[axis]};
  };
  const Segment<T> a = edge(0);
  const Segment<T> b = edge(1);
  Vec3<T> normal = Normalized(Cross(a.axis, b.axis));
  if (Dot(Value(normal),
          solids[0].state.pose.rotation.matrix * feature.touch.local) < 0) {
    normal = -normal;
  }
  const auto [s, t] = ClosestOnSegments(a, b);
  const Vec3<T> start = a.At(s);
  const Vec3<T> gap = b.At(t) - start;
  return {Dot(normal, gap), AddScaled(start, T(0.5), gap), normal, {}};
}

bool IdentifyBoxEdges(const ObservedContact& contact, ContactFeature& feature) {
  feature.kind = ContactKind::kBoxEdges;
  for (int side = 0; side < 2; ++side) {
    const Pose<double>& pose = contact.state[side].pose;
    const Vec3d outward = Unrotate(pose.rotation, contact.Outward(side));
    const Vec3d witness = pose.ToLocal(contact.Witness(side));
    // Where the normal leaves a sign open, the contact's position settles it.
    feature.touch.part[side].vertex[0] =
        CornerToward(AddScaled(outward, kTie, Normalized(witness)));
    if (side == 0) feature.touch.local = outward;
  }
  for (int axes = 0; axes < 9; ++axes) {
    feature.choice = {axes / 3, axes % 3};
    const Vec3d a = contact.state[0].pose.Axis(feature.choice[0]);
    const Vec3d b = contact.state[1].pose.Axis(feature.choice[1]);
    if (Abs(Dot(a, contact.normal)) + Abs(Dot(b, contact.normal)) <
            kRoughlyExact &&
        contact.AcceptAtCrossing(feature, Norm(Cross(a, b)))) {
      return true;
    }
  }
  return false;
}

// The edge of `face` that leaves its corner `vertex` most squarely across
// `line`, a direction in the solid's frame.
Part EdgeAcross(const Solid<double>& solid, const Face& face, int vertex,
                const Vec3d& line) {
  int k = 0;
  while (face.Corner(k) != vertex) ++k;
  const auto edge_to = [&](int corner) {
    return Part{.shape = PartShape::kLine,
                .vertex = {vertex, face.Corner(corner), -1, -1}};
  };
  return std::ranges::min(
      {edge_to(k + 1), edge_to((k + face.size() - 1) % face.size())}, {},
      [&](const Part& edge) { return Abs(Dot(solid.Direction(edge), line)); });
}

// Tries to explain the contact as a clipped point of the given kind.
bool IdentifyClipped(const ObservedContact& contact,
                     const SolidPair<double>& solids, ContactKind kind,
                     ContactFeature& feature) {
  const int side = ReferenceSide(kind);
  const Solid<double>& reference = solids[side];
  const Solid<double>& incident = solids[1 - side];
  const Pose<double>& base = reference.state.pose;
  const Pose<double>& other = incident.state.pose;
  const Vec3d over_face = base.ToLocal(contact.Witness(1 - side));
  const Vec3d on_incident = other.ToLocal(contact.Witness(1 - side));
  const Vec3d outward = Unrotate(base.rotation, contact.Outward(side));
  const Vec3d inward = Unrotate(other.rotation, contact.Outward(1 - side));
  const std::optional<int> face_index =
      FaceBelow(reference, outward, over_face, contact.distance);
  if (!face_index) return false;
  const Face face(reference, *face_index);

  ContactFeature clipped{.geom = feature.geom, .kind = kind};
  clipped.choice[side] = *face_index;
  Part& boundary = clipped.touch.part[side];
  Part& part = clipped.touch.part[1 - side];
  boundary = LocateOnFace(reference, face, over_face, face.normal());
  const bool two_boxes = contact.Type(1) == mjGEOM_BOX;
  const bool two_faces = two_boxes || kind == ContactKind::kAlignedFaces;
  if (two_faces) {
    clipped.choice[1 - side] = FaceHolding(incident, inward, on_incident);
    part = LocateOnFace(incident, Face(incident, clipped.choice[1 - side]),
                        on_incident, {});
  } else {
    part = LocateOnAnyFace(incident, inward, on_incident);
    if (part.shape == PartShape::kPlane) return false;
  }

  if (boundary.shape == PartShape::kPlane && part.shape != PartShape::kPoint) {
    boundary = LocateOnExtendedEdges(reference, face, over_face);
    if (boundary.shape == PartShape::kPlane) return false;
    clipped.touch.local = reference.Pin(over_face);
  }

  bool pinned = false;
  if (part.shape == PartShape::kPoint) {
    clipped.degenerate = boundary.shape != PartShape::kPlane;
    if (two_faces && boundary.shape == PartShape::kLine) {
      clipped.tie = EdgeTie::kIncidentCorner;
      part = EdgeAcross(
          incident, Face(incident, clipped.choice[1 - side]), part.vertex[0],
          Unrotate(other.rotation,
                   base.rotation * reference.Direction(boundary)));
    }
  } else if (part.shape == PartShape::kPlane) {
    // Only clipping along an edge of each face leaves a point elsewhere.
    pinned = boundary.shape == PartShape::kLine;
  } else if (boundary.shape == PartShape::kLine) {
    const Vec3d wall = Cross(reference.Direction(boundary), face.normal());
    pinned = Abs(Dot(base.rotation * wall,
                     other.rotation * incident.Direction(part))) < kParallel;
  } else if (two_faces && !boundary.pinned) {
    clipped.tie = EdgeTie::kReferenceCorner;
    boundary = EdgeAcross(
        reference, face, boundary.vertex[0],
        Unrotate(base.rotation, other.rotation * incident.Direction(part)));
    clipped.degenerate = true;
  } else {
    pinned = !two_faces;
    part.shape = PartShape::kPlane;
    clipped.degenerate = true;
  }
  if (pinned) {
    part = {.pinned = true};
    clipped.touch.local = incident.Pin(on_incident);
    clipped.degenerate = true;
  }

  const ContactGeometry<double> ours = contact.Evaluate(clipped);
  if (!contact.Matches(ours)) {
    if (two_boxes) return false;
    // MultiCCD interpolates across polygons that are not quite flat.
    const double warp =
        part.shape == PartShape::kPlane
            ? kPolygonWarp * contact.m->geom_rbound[incident.geom]
            : 0;
    if (Norm(ours.normal - contact.normal) > kExact + contact.NormalNoise() ||
        Norm(ours.position - contact.position) > kRoughlyExact + warp) {
      return false;
    }
    clipped.approximate = true;
  }
  feature = clipped;
  return true;
}

// Whether, seen along `axis` of box `outer`, the other box lies within it.
bool Surrounds(const GeomState<double>& outer, int axis,
               const GeomState<double>& inner) {
  const Vec3d center = outer.pose.ToLocal(inner.pose.position);
  for (const int i : {(axis + 1) % 3, (axis + 2) % 3}) {
    const Vec3d direction = Unrotate(inner.pose.rotation, outer.pose.Axis(i));
    const double reach =
        Dot(direction, BoxCorner(inner.size, CornerToward(direction)));
    if (Abs(center[i]) + reach > outer.size[i] - kTie) return false;
  }
  return true;
}

// With parallel faces either box may be the reference. If one face surrounds
// the other, any tilt makes it the reference, so there is no kink.
bool IdentifyBoxes(const ObservedContact& contact,
                   const SolidPair<double>& solids, ContactFeature& feature) {
  std::array<bool, 2> owns_normal{};
  std::array<int, 2> axis{};
  for (int side = 0; side < 2; ++side) {
    const Vec3d outward =
        Unrotate(contact.state[side].pose.rotation, contact.Outward(side));
    const int face = FaceToward(solids[side], outward);
    axis[side] = face / 2;
    owns_normal[side] =
        Norm(Face(solids[side], face).normal() - outward) < kTie;
  }
  std::array order = {ContactKind::kClippedByFirst,
                      ContactKind::kClippedBySecond};
  bool tied = false;
  if (owns_normal[0] && owns_normal[1]) {
    if (Surrounds(contact.state[1], axis[1], contact.state[0])) {
      std::swap(order[0], order[1]);
    } else {
      tied = !Surrounds(contact.state[0], axis[0], contact.state[1]);
    }
  }
  for (const ContactKind kind : order) {
    if (owns_normal[ReferenceSide(kind)] &&
        IdentifyClipped(contact, solids, kind, feature)) {
      feature.degenerate |= tied;
      return true;
    }
  }
  return IdentifyBoxEdges(contact, feature);
}

}  // namespace

bool IdentifyPolytopeContact(const ObservedContact& contact,
                             ContactFeature& feature) {
  const SolidPair<double> solids = {
      Solid(contact.m, contact.geom[0], contact.state[0]),
      Solid(contact.m, contact.geom[1], contact.state[1])};
  if (contact.Type(1) == mjGEOM_BOX) {
    return IdentifyBoxes(contact, solids, feature);
  }
  if (Face::Count(solids[0]) == 0 || Face::Count(solids[1]) == 0) return false;
  return std::ranges::any_of(
      std::array{ContactKind::kAlignedFaces, ContactKind::kClippedByFirst,
                 ContactKind::kClippedBySecond},
      [&](ContactKind kind) {
        return IdentifyClipped(contact, solids, kind, feature);
      });
}

template <typename T>
ContactGeometry<T> EvaluatePolytopeContact(const mjModel* m,
                                           const ContactFeature& feature,
                                           const GeomState<T>& first,
                                           const GeomState<T>& second) {
  const SolidPair<T> solids = {Solid<T>(m, feature.geom[0], first),
                               Solid<T>(m, feature.geom[1], second)};
  return feature.kind == ContactKind::kBoxEdges
             ? BoxEdges(solids, feature)
             : ClippedContact(solids, feature);
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluatePolytopeContact);

}  // namespace mjgrad
