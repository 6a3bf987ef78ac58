// A contact's distance, point and frame on the tape.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_CONTACT_TANGENTS_H_
#define MJGRAD_PLUGIN_TRACED_STEP_CONTACT_TANGENTS_H_

#include "plugin/collision/contact_geometry.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

// The values and the tangents of the true geometry.
TracedContact TraceFeature(Stage& stage, const ContactFeature& feature);

// Contact `index` of the stage's data. The values are MuJoCo's. The tangents
// are its feature's, or without one, differences of that pair's collider.
TracedContact TraceFoundContact(Stage& stage, int index);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_CONTACT_TANGENTS_H_
