// Measures between two parts: finds x₂ − x₁ = D n with n normal to both.

#ifndef MJGRAD_PLUGIN_COLLISION_TOUCH_MEASUREMENT_H_
#define MJGRAD_PLUGIN_COLLISION_TOUCH_MEASUREMENT_H_

#include <array>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/collision/solid.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

template <typename T>
struct TouchMeasurement {
  ContactGeometry<T> contact;
  std::array<Vec3<T>, 2> point;  // x₁ and x₂, on the parts, in the world frame.
  bool solved = true;            // Otherwise the numbers are merely finite.
};

// Lines and planes extend without bound. A plane cannot be measured against a
// line or a plane: flush_contact.h does that.
template <typename T>
TouchMeasurement<T> MeasureTouch(const SolidPair<T>& solids,
                                 const Touch& touch);

// Given the distance and the normal between the parts, finds the contact of the
// surfaces that round them.
template <typename T>
void AddRadii(const SolidPair<T>& solids, const Touch& touch,
              TouchMeasurement<T>& out) {
  ContactGeometry<T>& contact = out.contact;
  const T radius = solids[0].Radius(touch.part[0]);
  contact.distance -= radius + solids[1].Radius(touch.part[1]);
  contact.position =
      AddScaled(out.point[0], radius + 0.5 * contact.distance, contact.normal);
}

// The point of an ellipsoid farthest along `direction`, in its own frame:
// S² u / |S u| for the semi-axes S.
template <typename T>
Vec3<T> EllipsoidSupport(const Vec3<T>& size, const Vec3<T>& direction) {
  const auto stretch = [&](const Vec3<T>& a) {
    return Vec3<T>(size[0] * a[0], size[1] * a[1], size[2] * a[2]);
  };
  return stretch(Normalized(stretch(direction)));
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_TOUCH_MEASUREMENT_H_
