// Contacts that MuJoCo finds with GJK and EPA: general convex pairs, MultiCCD's
// retries at tilted poses, and the prisms of height fields.

#ifndef MJGRAD_PLUGIN_COLLISION_CONVEX_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_CONVEX_CONTACT_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// A kConvexRetry's choice[0] numbers its retry, or says that the point is taken
// at the geoms' own poses.
inline constexpr int kNumRetries = 4;
inline constexpr int kUntilted = -1;

// Any pair of mjc_Convex or mjc_ConvexHField.
// Completes `feature`, or returns false.
bool IdentifyConvexContact(const ObservedContact& contact,
                           ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluateConvexContact(const mjModel* m,
                                         const ContactFeature& feature,
                                         const GeomState<T>& first,
                                         const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_CONVEX_CONTACT_H_
