// The corners on which a mesh lands flat.
//
// MuJoCo reports a few points of the face that touches, which need not surround
// the centre of mass. An impulse at those alone would spin the body.

#ifndef MJGRAD_PLUGIN_COLLISION_LANDING_CORNERS_H_
#define MJGRAD_PLUGIN_COLLISION_LANDING_CORNERS_H_

#include <mujoco/mujoco.h>

#include "absl/functional/function_ref.h"
#include "plugin/collision/contact_geometry.h"

namespace mjgrad {

// Where one geom of `contact` is a mesh, and the other is not curved, visits up
// to six corners of their overlap for each geom that moves. They surround its
// centre of mass whenever the overlap does. A box on a height field gets all
// its sunken corners. `found` is the contact's feature.
void ForEachLandingCorner(const mjModel* m, const mjData* d,
                          const mjContact& contact, const ContactFeature& found,
                          absl::FunctionRef<void(const ContactFeature&)> visit);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_LANDING_CORNERS_H_
