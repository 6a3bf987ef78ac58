// Contacts of boxes and meshes that MuJoCo finds by clipping one face or edge
// against a reference face, and the edge-to-edge contact of two boxes.

#ifndef MJGRAD_PLUGIN_COLLISION_POLYTOPE_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_POLYTOPE_CONTACT_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// Two boxes, or a pair of boxes and meshes that MultiCCD clips.
// Completes `feature`, or returns false.
bool IdentifyPolytopeContact(const ObservedContact& contact,
                             ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluatePolytopeContact(const mjModel* m,
                                           const ContactFeature& feature,
                                           const GeomState<T>& first,
                                           const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_POLYTOPE_CONTACT_H_
