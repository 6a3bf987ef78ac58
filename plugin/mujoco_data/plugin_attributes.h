// Reads and writes the <config> attributes of a plugin instance.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_PLUGIN_ATTRIBUTES_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_PLUGIN_ATTRIBUTES_H_

#include <mujoco/mujoco.h>

#include <map>
#include <string>

#include "absl/status/status.h"

namespace mjgrad {

using PluginAttributes = std::map<std::string, std::string>;

// Those that are not empty.
PluginAttributes ReadAttributes(const mjModel* m, int instance);

// Replaces all of the instance's attributes.
absl::Status WriteAttributes(const PluginAttributes& attributes,
                             mjsPlugin* instance);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_PLUGIN_ATTRIBUTES_H_
