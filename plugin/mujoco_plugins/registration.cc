#include "plugin/mujoco_plugins/registration.h"

#include <mujoco/mujoco.h>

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
}  // namespace mjgrad
