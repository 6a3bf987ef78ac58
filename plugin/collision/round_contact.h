// Contacts that are the closest points of a sphere's centre or a capsule's
// axis. They are measured afresh at each pose, so they are true signed
// distances.

#ifndef MJGRAD_PLUGIN_COLLISION_ROUND_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_ROUND_CONTACT_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// A sphere against a sphere, capsule, cylinder or box, or two capsules.
// Completes `feature`, or returns false.
bool IdentifyRoundContact(const ObservedContact& contact,
                          ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluateRoundContact(const mjModel* m,
                                        const ContactFeature& feature,
                                        const GeomState<T>& first,
                                        const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_ROUND_CONTACT_H_
