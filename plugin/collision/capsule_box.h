// The one or two contacts of a capsule with a box. Each is the contact of a
// ball somewhere on the capsule's axis, and the feature is the rule that places
// it.

#ifndef MJGRAD_PLUGIN_COLLISION_CAPSULE_BOX_H_
#define MJGRAD_PLUGIN_COLLISION_CAPSULE_BOX_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// The first geom is a capsule and the second a box.
// Completes `feature`, or returns false.
bool IdentifyCapsuleBox(const ObservedContact& contact,
                        ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluateCapsuleBox(const mjModel* m,
                                      const ContactFeature& feature,
                                      const GeomState<T>& first,
                                      const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_CAPSULE_BOX_H_
