// The plugins that loading the library registers, in the order of their slots.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_

#include <mujoco/mujoco.h>

namespace mjgrad {

mjpPlugin DescribeImpactPlugin();
mjpPlugin DescribeJacobianRatePlugin();
mjpPlugin DescribeSoftPlugin();

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_REGISTRATION_H_
