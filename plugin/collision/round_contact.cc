#include "plugin/collision/round_contact.h"

#include <mujoco/mujoco.h>

#include <cmath>

#include "plugin/collision/closest_points.h"
#include "plugin/collision/tolerances.h"

namespace mjgrad {
namespace {

// Balls at `a` and `b`. Like MuJoCo, separates coincident centres along the
// cross product of the geoms' z axes.
template <typename T>
ContactGeometry<T> BallBall(const GeomState<T>& first, const Vec3<T>& a,
                            const GeomState<T>& second, const Vec3<T>& b,
                            const T& second_radius) {
  const Vec3<T> offset = b - a;
  const T length = Norm(offset);
  const Vec3<T> normal =
      Value(length) >= mjMINVAL
          ? offset / length
          : Normalized(Cross(first.pose.Axis(2), second.pose.Axis(2)));
  return BallContact(a, first.size[0], normal, length - second_radius);
}

template <typename T>
ContactGeometry<T> SphereCylinder(const GeomState<T>& sphere,
                                  const GeomState<T>& cylinder) {
  const Vec3<T>& center = sphere.pose.position;
  const Segment<T> axis = CapsuleAxis(cylinder);
  const T along = Dot(axis.axis, center - axis.center);
  const Vec3<T> foot = axis.At(along);
  const double past_cap = Abs(Value(along)) - Value(axis.half_length);
  const double past_side =
      Norm(Value(center) - Value(foot)) - Value(cylinder.size[0]);
  if (past_cap < 0 && past_cap <= past_side) {
    return BallBall(sphere, center, cylinder, foot, cylinder.size[0]);
  }
  const T end = Value(along) > 0 ? 1.0 : -1.0;
  if (past_side < 0) {
    return BallContact(center, sphere.size[0], -end * axis.axis,
                       end * along - axis.half_length);
  }
  const Vec3<T> rim = AddScaled(axis.At(end * axis.half_length),
                                cylinder.size[0], Normalized(center - foot));
  return BallBall(sphere, center, cylinder, rim, T(0));
}

// Whether a sphere's centre lies where the nearest part of the other geom
// changes. The normal has a kink there.
bool OnRegionBoundary(const ObservedContact& contact) {
  const Vec3d center =
      contact.state[1].pose.ToLocal(contact.state[0].pose.position);
  const Vec3d& size = contact.state[1].size;
  const auto tied = [](double x, double limit) {
    return Abs(Abs(x) - limit) < kTie;
  };
  if (contact.Type(1) == mjGEOM_BOX) {
    return tied(center[0], size[0]) || tied(center[1], size[1]) ||
           tied(center[2], size[2]);
  }
  return tied(center[2], size[1]) ||
         (contact.Type(1) == mjGEOM_CYLINDER &&
          tied(std::hypot(center[0], center[1]), size[0]));
}

bool IdentifyCapsules(const ObservedContact& contact, ContactFeature& feature) {
  const Segment<double> a = CapsuleAxis(contact.state[0]);
  const Segment<double> b = CapsuleAxis(contact.state[1]);
  const Vec3d across = Cross(a.axis, b.axis);
  const double sine2 = Dot(across, across);
  const double lengths = a.half_length * b.half_length;
  // MuJoCo's test for parallel axes, with room for its rounding.
  if ((sine2 - mjMINVAL) * lengths * lengths < 2 * mjMINVAL) {
    feature.kind = ContactKind::kParallelCapsules;
    feature.degenerate = true;
    for (int end = 0; end < 4; ++end) {
      feature.choice = {end / 2, end % 2 == 0 ? 1 : -1};
      if (contact.ReproducedBy(feature)) return true;
    }
  }
  feature.kind = ContactKind::kCapsuleCapsule;
  // Axes that nearly meet leave the normal as uncertain as parallel ones do.
  const double separation =
      contact.distance + contact.state[0].size[0] + contact.state[1].size[0];
  return contact.AcceptAtCrossing(
      feature, Min(Sqrt(sine2), separation / contact.Scale()));
}

}  // namespace

bool IdentifyRoundContact(const ObservedContact& contact,
                          ContactFeature& feature) {
  const int type = contact.Type(1);
  if (type == mjGEOM_SPHERE || type == mjGEOM_CAPSULE) {
    // Coincident centres have no normal.
    feature.degenerate =
        contact.distance + contact.state[0].size[0] + contact.state[1].size[0] <
        kTie;
  }
  if (contact.Type(0) == mjGEOM_CAPSULE) {
    return IdentifyCapsules(contact, feature);
  }
  if (type == mjGEOM_SPHERE) {
    feature.kind = ContactKind::kSphereSphere;
    return true;
  }
  feature.degenerate |= OnRegionBoundary(contact);
  if (type == mjGEOM_CAPSULE) {
    feature.kind = ContactKind::kSphereCapsule;
    return true;
  }
  feature.kind = type == mjGEOM_BOX ? ContactKind::kSphereBox
                                    : ContactKind::kSphereCylinder;
  return contact.ReproducedBy(feature);
}

template <typename T>
ContactGeometry<T> EvaluateRoundContact(const mjModel* /*m*/,
                                        const ContactFeature& feature,
                                        const GeomState<T>& first,
                                        const GeomState<T>& second) {
  const auto between = [&](const Vec3<T>& a, const Vec3<T>& b) {
    return BallBall(first, a, second, b, second.size[0]);
  };
  const Vec3<T>& center = first.pose.position;
  switch (feature.kind) {
    case ContactKind::kSphereSphere:
      return between(center, second.pose.position);
    case ContactKind::kSphereCapsule:
      return between(center, CapsuleAxis(second).Nearest(center));
    case ContactKind::kSphereCylinder:
      return SphereCylinder(first, second);
    case ContactKind::kSphereBox:
      return BallBox(second.pose.ToLocal(center), first.size[0], second);
    default:
      break;
  }
  const Segment<T> a = CapsuleAxis(first);
  const Segment<T> b = CapsuleAxis(second);
  if (feature.kind == ContactKind::kCapsuleCapsule) {
    const auto [s, t] = ClosestOnSegments(a, b);
    return between(a.At(s), b.At(t));
  }
  // Parallel axes: the end choice[1] = ±1 of capsule choice[0].
  const double sign = feature.choice[1];
  if (feature.choice[0] == 0) {
    const Vec3<T> end = a.At(sign * a.half_length);
    return between(end, b.Nearest(end));
  }
  const Vec3<T> end = b.At(sign * b.half_length);
  return between(a.Nearest(end), end);
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluateRoundContact);

}  // namespace mjgrad
