#include "plugin/mujoco_data/plugin_attributes.h"

#include <mujoco/mujoco.h>

#include <array>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace mjgrad {

PluginAttributes ReadAttributes(const mjModel* m, int instance) {
  const mjpPlugin* plugin = mjp_getPluginAtSlot(m->plugin[instance]);
  PluginAttributes attributes;
  for (int i = 0; i < plugin->nattribute; ++i) {
    const char* key = plugin->attributes[i];
    const char* value = mj_getPluginConfig(m, instance, key);
    if (value != nullptr && *value != '\0') attributes[key] = value;
  }
  return attributes;
}

// MuJoCo takes the attributes as a std::map of its own standard library, which
// need not be ours. So its parser builds that map, and we hand it over unread.
absl::Status WriteAttributes(const PluginAttributes& attributes,
                             mjsPlugin* instance) {
  // The parser does not check keys, so any registered plugin can carry them.
  std::string xml =
      absl::StrCat("<mujoco><extension><plugin plugin='",
                   mjp_getPluginAtSlot(0)->name, "'><instance name='carrier'>");
  for (const auto& [key, value] : attributes) {
    absl::StrAppend(
        &xml, "<config key='", key, "' value='",
        absl::StrReplaceAll(value,
                            {{"&", "&amp;"}, {"<", "&lt;"}, {"'", "&apos;"}}),
        "'/>");
  }
  absl::StrAppend(&xml, "</instance></plugin></extension></mujoco>");
  std::array<char, 500> error{};
  mjSpec* carrier =
      mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size());
  if (carrier == nullptr) {
    return absl::InternalError(
        absl::StrCat("MuJoCo refuses the plugin's attributes: ", error.data()));
  }
  const void* parsed = mjs_getPluginAttributes(
      mjs_asPlugin(mjs_firstElement(carrier, mjOBJ_PLUGIN)));
  mjs_setPluginAttributes(instance, const_cast<void*>(parsed));
  mj_deleteSpec(carrier);
  return absl::OkStatus();
}

}  // namespace mjgrad
