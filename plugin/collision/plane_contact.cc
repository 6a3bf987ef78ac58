#include "plugin/collision/plane_contact.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <numbers>

#include "plugin/collision/solid.h"
#include "plugin/collision/tolerances.h"
#include "plugin/collision/touch_measurement.h"

namespace mjgrad {
namespace {

// MuJoCo takes the lowest vertex and some of its neighbours, so the contacts
// jump when the lowest is tied with one that they leave out.
bool LowestVertexIsTied(const ObservedContact& contact, const Vec3d& lowest) {
  const MeshHull hull(contact.m, contact.geom[1]);
  const Vec3d up = Unrotate(contact.state[1].pose.rotation, contact.normal);
  const double level = Dot(up, lowest) +
                       kMeshRoughness * contact.m->geom_rbound[contact.geom[1]];
  int tied = 0;
  for (int i = 0; i < hull.num_vertices; ++i) {
    if (Dot(up, hull.HullVertex(i)) < level) ++tied;
  }
  return tied > 1 && !contact.SamePair(contact.index + tied - 1);
}

bool IdentifyCylinder(const ObservedContact& contact, const Vec3d& point,
                      ContactFeature& feature) {
  const Vec3d down = Unrotate(contact.state[1].pose.rotation, -contact.normal);
  if (std::hypot(down[0], down[1]) >= kUpright) {
    feature.kind = ContactKind::kPlaneRim;
    feature.choice = {point[2] > 0 ? 1 : -1, 0};
    if (down[0] * point[0] + down[1] * point[1] < 0) {
      feature.choice[1] = Cross(down, point)[2] > 0 ? 1 : -1;
    }
    if (contact.ReproducedBy(feature)) return true;
    // MuJoCo's rounding error grows as the tilt shrinks.
    if (std::hypot(down[0], down[1]) * kExact > kWitnessRounding) return false;
  }
  feature.kind = ContactKind::kPlanePin;
  feature.degenerate = true;
  feature.touch.local =
      Solid(contact.m, contact.geom[1], contact.state[1]).Pin(point);
  return contact.ReproducedBy(feature);
}

// On the cap at end = ±1, `thirds` of a turn from the lowest point of its rim.
template <typename T>
Vec3<T> RimPoint(const Vec3<T>& size, Vec3<T> down, int end, int thirds) {
  down[2] = 0;
  Vec3<T> point = size[0] * Normalized(down);
  if (thirds != 0) {
    const double sine = thirds * std::numbers::sqrt3 / 2;
    point = {-0.5 * point[0] - sine * point[1],
             sine * point[0] - 0.5 * point[1], 0.0};
  }
  point[2] = end > 0 ? size[1] : -size[1];
  return point;
}

template <typename T>
ContactGeometry<T> PlaneBall(const Vec3<T>& origin, const Vec3<T>& normal,
                             const Vec3<T>& center, const T& radius) {
  const T height = Dot(normal, center - origin);
  return {height - radius,
          AddScaled(center, -0.5 * (height + radius), normal),
          normal,
          {}};
}

}  // namespace

bool IdentifyPlaneContact(const ObservedContact& contact,
                          ContactFeature& feature) {
  const int type = contact.Type(1);
  if (type == mjGEOM_SPHERE) {
    feature.kind = ContactKind::kPlaneSphere;
    return true;
  }
  const GeomState<double>& geom = contact.state[1];
  if (type == mjGEOM_CAPSULE) {
    const Vec3d axis = geom.pose.rotation.matrix.Column(2);
    const Vec3d center =
        AddScaled(contact.Witness(1), geom.size[0], contact.normal);
    feature.kind = ContactKind::kPlaneCapsule;
    feature.choice[0] = Dot(axis, center - geom.pose.position) > 0 ? 1 : -1;
    // The tangents follow the axis, so they spin about an upright capsule.
    const Vec3d lean = Cross(axis, contact.normal);
    feature.degenerate = Dot(lean, lean) < kUpright * kUpright;
    return true;
  }
  const Vec3d point = geom.pose.ToLocal(contact.Witness(1));
  switch (type) {
    case mjGEOM_BOX:
      feature.kind = ContactKind::kPlaneBox;
      feature.choice[0] = CornerToward(point);
      return true;
    case mjGEOM_ELLIPSOID:
      feature.kind = ContactKind::kPlaneEllipsoid;
      return contact.ReproducedBy(feature);
    case mjGEOM_CYLINDER:
      return IdentifyCylinder(contact, point, feature);
    case mjGEOM_MESH:
      feature.kind = ContactKind::kPlanePin;
      feature.touch.local = point;  // A vertex of the mesh.
      feature.degenerate = !contact.SamePair(contact.index - 1) &&
                           LowestVertexIsTied(contact, point);
      return contact.ReproducedBy(feature);
    default:
      return false;
  }
}

template <typename T>
ContactGeometry<T> EvaluatePlaneContact(const mjModel* m,
                                        const ContactFeature& feature,
                                        const GeomState<T>& first,
                                        const GeomState<T>& second) {
  const Vec3<T>& origin = first.pose.position;
  const Vec3<T> normal = first.pose.Axis(2);
  Vec3<T> point;
  switch (feature.kind) {
    case ContactKind::kPlaneSphere:
      return PlaneBall(origin, normal, second.pose.position, second.size[0]);
    case ContactKind::kPlaneCapsule: {  // choice[0] is the end, ±1.
      const Vec3<T> axis = second.pose.Axis(2);
      const T along = feature.choice[0] > 0 ? second.size[1] : -second.size[1];
      ContactGeometry<T> contact = PlaneBall(
          origin, normal, AddScaled(second.pose.position, along, axis),
          second.size[0]);
      contact.tangent_seed = axis;
      return contact;
    }
    case ContactKind::kPlaneBox:
      point = BoxCorner(second.size, feature.choice[0]);
      break;
    case ContactKind::kPlaneEllipsoid:
      point = EllipsoidSupport(second.size,
                               Unrotate(second.pose.rotation, -normal));
      break;
    case ContactKind::kPlaneRim:
      point = RimPoint(second.size, Unrotate(second.pose.rotation, -normal),
                       feature.choice[0], feature.choice[1]);
      break;
    default:
      point = Solid<T>(m, feature.geom[1], second).Unpin(feature.touch.local);
  }
  return PlaneBall(origin, normal, second.pose.ToWorld(point), T(0));
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluatePlaneContact);

}  // namespace mjgrad
