#include "plugin/collision/contact_geometry.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <optional>

namespace mjgrad {
namespace {

struct ColliderTable {
  ColliderTable() {
    for (int i = 0; i < mjNGEOMTYPES; ++i) {
      std::copy_n(mjCOLLISIONFUNC[i], mjNGEOMTYPES, entry[i].begin());
    }
  }
  std::array<std::array<mjfCollision, mjNGEOMTYPES>, mjNGEOMTYPES> entry;
};
const ColliderTable kStockColliders;

template <typename T>
ContactGeometry<T> PlaneBall(const Pose<T>& plane, const Vec3<T>& center,
                             const T& radius) {
  const Vec3<T> normal = plane.Axis(2);
  const T distance = Dot(normal, center - plane.position) - radius;
  return {distance,
          AddScaled(center, -0.5 * distance - radius, normal),
          normal,
          {}};
}

template <typename T>
ContactGeometry<T> BallBall(const GeomState<T>& first, const Vec3<T>& a,
                            const GeomState<T>& second, const Vec3<T>& b) {
  const Vec3<T> offset = b - a;
  const T length = Norm(offset);
  const Vec3<T> normal =
      Value(length) >= mjMINVAL
          ? offset / length
          : Normalized(Cross(first.pose.Axis(2), second.pose.Axis(2)));
  const T distance = length - first.size[0] - second.size[0];
  return {distance,
          AddScaled(a, first.size[0] + 0.5 * distance, normal),
          normal,
          {}};
}

template <typename T>
Vec3<T> NearestOnAxis(const GeomState<T>& capsule, const Vec3<T>& point) {
  const Vec3<T> axis = capsule.pose.Axis(2);
  const T along = Dot(axis, point - capsule.pose.position);
  return AddScaled(capsule.pose.position,
                   Clip(along, -capsule.size[1], capsule.size[1]), axis);
}

template <typename T>
Vec3<T> AxisEnd(const GeomState<T>& capsule, double sign) {
  return AddScaled(capsule.pose.position, sign * capsule.size[1],
                   capsule.pose.Axis(2));
}

template <typename T>
ContactGeometry<T> CapsuleCapsule(const GeomState<T>& first,
                                  const GeomState<T>& second) {
  const Vec3<T> a = first.pose.Axis(2);
  const Vec3<T> b = second.pose.Axis(2);
  const Vec3<T> offset = second.pose.position - first.pose.position;
  const T cosine = Dot(a, b);
  const T along_a = Dot(a, offset);
  const T along_b = Dot(b, offset);
  const T sine2 = 1.0 - cosine * cosine;
  T s = 0;
  if (Value(sine2) > 1e-15) {
    s = Clip((along_a - cosine * along_b) / sine2, -first.size[1],
             first.size[1]);
  }
  T t = cosine * s - along_b;
  if (Abs(Value(t)) > Value(second.size[1])) {
    t = Clip(t, -second.size[1], second.size[1]);
    s = Clip(MultiplyAdd(along_a, cosine, t), -first.size[1], first.size[1]);
  }
  return BallBall(first, AddScaled(first.pose.position, s, a), second,
                  AddScaled(second.pose.position, t, b));
}

bool Reproduces(const mjModel* m, const mjData* d, const mjContact& contact,
                const ContactFeature& feature) {
  const ContactGeometry<double> ours =
      EvaluateContact(m, feature, GeomStateOf(m, d, contact.geom[0]),
                      GeomStateOf(m, d, contact.geom[1]));
  return Abs(ours.distance - contact.dist) < 1e-10 &&
         Norm(ours.position - LoadVec3(contact.pos)) < 1e-10 &&
         Norm(ours.normal - LoadVec3(contact.frame)) < 1e-10;
}

}  // namespace

std::optional<ContactFeature> IdentifyContact(const mjModel* m, const mjData* d,
                                              int index) {
  const mjContact& contact = d->contact[index];
  if (contact.geom[0] < 0 || contact.geom[1] < 0) return std::nullopt;
  const int first = m->geom_type[contact.geom[0]];
  const int second = m->geom_type[contact.geom[1]];
  if (mjCOLLISIONFUNC[first][second] != kStockColliders.entry[first][second]) {
    return std::nullopt;
  }
  ContactFeature feature{.geom = {contact.geom[0], contact.geom[1]}};
  if (first == mjGEOM_PLANE) {
    if (second == mjGEOM_SPHERE) return feature;
    const Vec3d local =
        GeomStateOf(m, d, contact.geom[1])
            .pose.ToLocal(AddScaled(
                LoadVec3(contact.pos),
                contact.dist / 2 + (second == mjGEOM_CAPSULE
                                        ? m->geom_size[3 * contact.geom[1]]
                                        : 0),
                LoadVec3(contact.frame)));
    if (second == mjGEOM_CAPSULE) {
      feature.kind = ContactKind::kPlaneCapsule;
      feature.choice[0] = local[2] > 0 ? 1 : -1;
      return feature;
    }
    if (second != mjGEOM_BOX) return std::nullopt;
    feature.kind = ContactKind::kPlaneBox;
    for (int i = 0; i < 3; ++i) feature.choice[0] |= (local[i] > 0) << i;
    return feature;
  }
  if (first == mjGEOM_SPHERE && second <= mjGEOM_CAPSULE) {
    feature.kind = second == mjGEOM_SPHERE ? ContactKind::kSphereSphere
                                           : ContactKind::kSphereCapsule;
    return feature;
  }
  if (first != mjGEOM_CAPSULE || second != mjGEOM_CAPSULE) return std::nullopt;
  const GeomState<double> a = GeomStateOf(m, d, contact.geom[0]);
  const GeomState<double> b = GeomStateOf(m, d, contact.geom[1]);
  const double area =
      Norm(Cross(a.pose.Axis(2), b.pose.Axis(2))) * a.size[1] * b.size[1];
  if (area * area < 2 * mjMINVAL) {
    feature.kind = ContactKind::kParallelCapsules;
    feature.degenerate = true;
    for (int end = 0; end < 4; ++end) {
      feature.choice = {end % 2 == 0 ? 1 : -1, end / 2};
      if (Reproduces(m, d, contact, feature)) return feature;
    }
  }
  feature.kind = ContactKind::kCapsuleCapsule;
  if (Reproduces(m, d, contact, feature)) return feature;
  return std::nullopt;
}

template <typename T>
ContactGeometry<T> EvaluateContact(const mjModel* /*m*/,
                                   const ContactFeature& feature,
                                   const GeomState<T>& first,
                                   const GeomState<T>& second) {
  const int choice = feature.choice[0];
  switch (feature.kind) {
    case ContactKind::kPlaneSphere:
      return PlaneBall(first.pose, second.pose.position, second.size[0]);
    case ContactKind::kPlaneCapsule: {
      const Vec3<T> axis = second.pose.Axis(2);
      ContactGeometry<T> contact = PlaneBall(
          first.pose,
          AddScaled(second.pose.position, 1.0 * choice * second.size[1], axis),
          second.size[0]);
      contact.tangent_seed = axis;
      return contact;
    }
    case ContactKind::kPlaneBox: {
      Vec3<T> corner = second.size;
      for (int i = 0; i < 3; ++i) {
        if ((choice >> i & 1) == 0) corner[i] = -corner[i];
      }
      return PlaneBall(first.pose, second.pose.ToWorld(corner), T(0));
    }
    case ContactKind::kSphereSphere:
      return BallBall(first, first.pose.position, second, second.pose.position);
    case ContactKind::kSphereCapsule:
      return BallBall(first, first.pose.position, second,
                      NearestOnAxis(second, first.pose.position));
    case ContactKind::kCapsuleCapsule:
      return CapsuleCapsule(first, second);
    case ContactKind::kParallelCapsules:
      break;
  }
  if (feature.choice[1] == 0) {
    const Vec3<T> end = AxisEnd(first, choice);
    return BallBall(first, end, second, NearestOnAxis(second, end));
  }
  const Vec3<T> end = AxisEnd(second, choice);
  return BallBall(first, NearestOnAxis(first, end), second, end);
}

template ContactGeometry<double> EvaluateContact(const mjModel*,
                                                 const ContactFeature&,
                                                 const GeomState<double>&,
                                                 const GeomState<double>&);
template ContactGeometry<Var> EvaluateContact(const mjModel*,
                                              const ContactFeature&,
                                              const GeomState<Var>&,
                                              const GeomState<Var>&);

}  // namespace mjgrad
