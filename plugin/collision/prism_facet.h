// A box or a mesh on a height field, where EPA stopped short.
//
// MuJoCo does not number a prism's vertices, so EPA ends as soon as it meets a
// vertex of the other geom twice. The contact is then the point nearest the
// origin of a plane through three differences bᵢ − aᵢ of vertices. That is not
// the true contact, but it is smooth and it is what the step uses.

#ifndef MJGRAD_PLUGIN_COLLISION_PRISM_FACET_H_
#define MJGRAD_PLUGIN_COLLISION_PRISM_FACET_H_

#include <mujoco/mujoco.h>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/observed_contact.h"

namespace mjgrad {

// The first geom is a height field and the second a box or a mesh.
// Completes `feature`, or returns false.
bool IdentifyPrismFacet(const ObservedContact& contact,
                        ContactFeature& feature);

template <typename T>
ContactGeometry<T> EvaluatePrismFacet(const mjModel* m,
                                      const ContactFeature& feature,
                                      const GeomState<T>& first,
                                      const GeomState<T>& second);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_PRISM_FACET_H_
