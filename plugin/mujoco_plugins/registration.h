// The plugins that loading the library registers, in the order of their slots.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_

#include <mujoco/mujoco.h>

namespace mjgrad {

mjpPlugin DescribeImpactPlugin();
mjpPlugin DescribeJacobianRatePlugin();
mjpPlugin DescribeSoftPlugin();

// For each one's init. Raises a MuJoCo error if a .mjb file meant another
// plugin by this slot, as the number of its attributes shows.
void RequireOwnSlot(const mjModel* m, int instance);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_
