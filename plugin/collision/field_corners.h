// The corners of a box or a mesh that lie under a height field's surface.
//
// MuJoCo reports one contact for each prism, along its shortest way out. That
// may be through a side or the base, and then hides the corner that went in.

#ifndef MJGRAD_PLUGIN_COLLISION_FIELD_CORNERS_H_
#define MJGRAD_PLUGIN_COLLISION_FIELD_CORNERS_H_

#include <mujoco/mujoco.h>

#include "absl/functional/function_ref.h"
#include "plugin/collision/contact_geometry.h"

namespace mjgrad {

// Visits each such corner of the pair that `found` belongs to, as a contact
// with the triangle above it. Other kinds of pair have none.
void ForEachSunkenCorner(const mjModel* m, const mjData* d,
                         const ContactFeature& found,
                         absl::FunctionRef<void(const ContactFeature&)> visit);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_FIELD_CORNERS_H_
