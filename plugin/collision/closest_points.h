// Closest points between the simple shapes that several colliders share.

#ifndef MJGRAD_PLUGIN_COLLISION_CLOSEST_POINTS_H_
#define MJGRAD_PLUGIN_COLLISION_CLOSEST_POINTS_H_

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/collision/contact_geometry.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// The points center + s axis with |s| ≤ half_length. The axis has unit length.
template <typename T>
struct Segment {
  Vec3<T> At(const T& s) const { return AddScaled(center, s, axis); }
  T Clamp(const T& s) const { return Clip(s, -half_length, half_length); }
  Vec3<T> Nearest(const Vec3<T>& point) const {
    return At(Clamp(Dot(axis, point - center)));
  }

  Vec3<T> center;
  Vec3<T> axis;
  T half_length;
};

template <typename T>
Segment<T> CapsuleAxis(const GeomState<T>& capsule) {
  return {capsule.pose.position, capsule.pose.Axis(2), capsule.size[1]};
}

// Where along each segment the two come closest.
template <typename T>
std::array<T, 2> ClosestOnSegments(const Segment<T>& a, const Segment<T>& b) {
  const Vec3<T> offset = b.center - a.center;
  const T cosine = Dot(a.axis, b.axis);
  const T along_a = Dot(a.axis, offset);
  const T along_b = Dot(b.axis, offset);
  const T sine2 = MultiplyAdd(T(1), -cosine, cosine);
  T s = 0;
  if (Value(sine2) > mjMINVAL) {
    s = a.Clamp(MultiplyAdd(along_a, -cosine, along_b) / sine2);
  }
  T t = MultiplyAdd(-along_b, cosine, s);
  if (Abs(Value(t)) > Value(b.half_length)) {
    t = b.Clamp(t);
    s = a.Clamp(MultiplyAdd(along_a, cosine, t));
  }
  return {s, t};
}

// The contact of a ball, as first geom, with a surface that lies `reach` from
// its centre along `normal`.
template <typename T>
ContactGeometry<T> BallContact(const Vec3<T>& center, const T& radius,
                               const Vec3<T>& normal, const T& reach) {
  return {reach - radius,
          AddScaled(center, 0.5 * (reach + radius), normal),
          normal,
          {}};
}

// A ball against a box, with `center` in the box's frame. A centre inside the
// box leaves through the nearest face. Matches mjc_SphereBox.
template <typename T>
ContactGeometry<T> BallBox(const Vec3<T>& center, const T& radius,
                           const GeomState<T>& box) {
  Vec3<T> to_box;
  for (int i = 0; i < 3; ++i) {
    if (Abs(Value(center[i])) > Value(box.size[i])) {
      to_box[i] = Clip(center[i], -box.size[i], box.size[i]) - center[i];
    }
  }
  T reach = Norm(to_box);
  Vec3<T> normal;
  if (Value(reach) > mjMINVAL) {
    normal = to_box / reach;
  } else {
    const auto depth = [&](int i) {
      return Value(box.size[i]) - Abs(Value(center[i]));
    };
    int axis = depth(1) < depth(0) ? 1 : 0;
    if (depth(2) < depth(axis)) axis = 2;
    const double side = Value(center[axis]) > 0 ? 1 : -1;
    normal[axis] = -side;
    reach = side * center[axis] - box.size[axis];
  }
  return BallContact(box.pose.ToWorld(center), radius,
                     box.pose.rotation * normal, reach);
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_CLOSEST_POINTS_H_
