#include "plugin/mujoco_plugins/registration.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/str_split.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

void Warn(const absl::Status& status, const char* context = "") {
  if (status.ok()) return;
  std::fprintf(stderr, "%s%s\n", context,
               std::string(status.message()).c_str());
}

// A .mjb file knows a plugin only by its slot, and a program that links mjgrad
// has no chance to fill the first slots itself.
void LoadEarlierPlugins() {
  const char* list = std::getenv("MJGRAD_PLUGINS_FIRST");
  if (list == nullptr) return;
  for (const std::string_view entry :
       absl::StrSplit(list, ':', absl::SkipEmpty())) {
    const std::string path(entry);
    std::error_code ignored;
    const bool folder = std::filesystem::is_directory(path, ignored);
    Warn(TrapErrors(nullptr,
                    [&] {
                      if (folder) {
                        mj_loadAllPluginLibraries(path.c_str(), nullptr);
                      } else {
                        mj_loadPluginLibrary(path.c_str());
                      }
                    }),
         "MJGRAD_PLUGINS_FIRST: ");
  }
}

[[gnu::constructor]] void RegisterPlugins() {
  // Another release has other structures, so nothing of it may be touched.
  if (const absl::Status status = CheckMujocoVersion(); !status.ok()) {
    Warn(status);
    return;
  }
  LoadEarlierPlugins();
  for (const mjpPlugin& plugin :
       {DescribeImpactPlugin(), DescribeJacobianRatePlugin(),
        DescribeSoftPlugin()}) {
    // Another copy of this library may have come first.
    if (mjp_getPlugin(plugin.name, nullptr) == nullptr)
      mjp_registerPlugin(&plugin);
  }
}

}  // namespace

void RequireOwnSlot(const mjModel* m, int instance) {
  const mjpPlugin* plugin = mjp_getPluginAtSlot(m->plugin[instance]);
  const mjtSize end = instance + 1 < m->nplugin
                          ? m->plugin_attradr[instance + 1]
                          : m->npluginattr;
  // Each attribute ends in a null, and so does an empty list.
  if (std::count(m->plugin_attr + m->plugin_attradr[instance],
                 m->plugin_attr + end, '\0') == std::max(plugin->nattribute, 1))
    return;
  mju_error(
      "the model was compiled with another plugin in slot %d, which here is "
      "%s; load its XML, or name its plugins' libraries in "
      "MJGRAD_PLUGINS_FIRST",
      m->plugin[instance], plugin->name);
}

}  // namespace mjgrad
