// Contacts of a plane with any convex geom.

#ifndef MJGRAD_PLUGIN_COLLISION_PLANE_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_PLANE_CONTACT_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// The first geom is a plane.
// Completes `feature`, or returns false.
bool IdentifyPlaneContact(const ObservedContact& contact,
                          ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluatePlaneContact(const mjModel* m,
                                        const ContactFeature& feature,
                                        const GeomState<T>& first,
                                        const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_PLANE_CONTACT_H_
