#include "tools/support/mujoco_runtime.h"

#include <link.h>
#include <mujoco/mujoco.h>

#include <csetjmp>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "tools/support/error.h"

namespace mjgrad::tools {

namespace fs = std::filesystem;

void LogToStandardError() {
  mju_setLogHandler([](const mjLogMessage* message) {
    if (message->level == mjLOG_WARNING) {
      // A fit compiles its model at each iteration, with the same warnings.
      constexpr std::size_t kRemembered = 32;
      static std::mutex mutex;
      static auto* const kSeen = new std::set<std::string>();
      const std::scoped_lock lock(mutex);
      if (kSeen->contains(message->subject)) return;
      if (kSeen->size() < kRemembered) kSeen->insert(message->subject);
      std::fprintf(stderr, "MuJoCo warning: %s\n", message->subject);
    } else if (message->level == mjLOG_ERROR) {
      std::fprintf(stderr, "MuJoCo error: %s\n", message->subject);
      std::exit(2);
    }
  });
}

std::string CatchFatalError(mjData* d, const std::function<void()>& calls) {
  static std::jmp_buf way_out;
  static auto* const kMessage = new std::string();
  kMessage->clear();
  const std::size_t pstack = d->pstack;
  const std::size_t pbase = d->pbase;
  const mjfLogHandler previous =
      mju_setLogHandler([](const mjLogMessage* message) {
        if (message->level != mjLOG_ERROR) return;
        *kMessage = message->subject;
        std::longjmp(way_out, 1);  // NOLINT: MuJoCo's frames are C.
      });
  if (setjmp(way_out) == 0) calls();  // NOLINT
  mju_setLogHandler(previous);
  d->pstack = pstack;
  d->pbase = pbase;
  return *kMessage;
}

fs::path LoadedLibrary(const char* prefix) {
  struct Search {
    const char* prefix;
    fs::path found;
  } search = {prefix};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* argument) {
        auto& search = *static_cast<Search*>(argument);
        const fs::path path = library->dlpi_name;
        if (!path.filename().string().starts_with(search.prefix)) return 0;
        search.found = path;
        return 1;
      },
      &search);
  if (search.found.empty()) {
    throw Error(absl::StrCat(prefix, "so is not loaded as a shared library"));
  }
  return fs::canonical(search.found);
}

MujocoLayout MujocoLayout::Of(const fs::path& library) {
  const fs::path folder = library.parent_path();
  std::error_code ignored;
  if (fs::exists(folder / "viewer.py", ignored)) {
    // PREFIX/lib/python3.N/site-packages/mujoco
    return {.wheel = true,
            .programs = (folder / "../../../../bin").lexically_normal(),
            .plugins = folder / "plugin"};
  }
  const fs::path programs = folder.parent_path() / "bin";
  return {.programs = programs, .plugins = programs / "mujoco_plugin"};
}

MujocoLayout LoadedMujocoLayout() {
  return MujocoLayout::Of(LoadedLibrary("libmujoco."));
}

void LoadBundledPlugins(const fs::path& folder) {
  static std::once_flag once;
  std::call_once(once, [&] {
    std::error_code ignored;
    if (fs::is_directory(folder, ignored)) {
      mj_loadAllPluginLibraries(folder.c_str(), nullptr);
    }
  });
}

}  // namespace mjgrad::tools
