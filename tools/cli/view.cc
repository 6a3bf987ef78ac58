// mjgrad view MODEL

#include <mujoco/mujoco.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mjgrad/plugins.h"
#include "tools/cli/command.h"
#include "tools/cli/view/process.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool IsProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// The one beside libmujoco comes first, because its version is sure to match.
fs::path FindSimulate(const std::string& given) {
  if (!given.empty()) {
    if (IsProgram(given)) return fs::absolute(given);
    throw Error(absl::StrCat("--simulate: ", given, " is not a program"));
  }
  std::vector<std::string> folders =
      absl::StrSplit(Variable("PATH"), ':', absl::SkipEmpty());
  folders.insert(folders.begin(), MujocoProgramFolder());
  for (const fs::path folder : folders) {
    for (const char* name : {"mujoco-simulate", "simulate"}) {
      if (IsProgram(folder / name)) return fs::absolute(folder / name);
    }
  }
  throw Error(
      "found neither mujoco-simulate nor simulate beside libmujoco or on PATH; "
      "name MuJoCo's viewer with --simulate");
}

// Unlike saved XML, a compiled model keeps every digit and holds its assets.
void SaveCompiled(const mjModel* m, const fs::path& path) {
  if (mj_sizeModel(m) > std::numeric_limits<int>::max()) {
    throw Error("the model is over 2 GB; add mjgrad.impact to its XML instead");
  }
  std::string bytes(mj_sizeModel(m), '\0');
  mj_saveModel(m, nullptr, bytes.data(), static_cast<int>(bytes.size()));
  WriteFileAtomically(path, bytes);
}

class ViewCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"MODEL", &path_, "An MJCF or URDF file"},
        {"--restitution", &impact_.restitution,
         "Make impacts rigid, with this restitution from 0 to 1"},
        {"--min-speed", &impact_.min_speed,
         "Leave slower approaches to MuJoCo, in m/s"},
        {"--simulate", &simulate_, "Path of MuJoCo's viewer"},
    };
  }

  int Run() override {
    // A compiled model knows its plugins by number, so register the same ones
    // in the same order as the viewer will: mjgrad's, then those beside it.
    const fs::path simulate = FindSimulate(simulate_);
    const fs::path beside = fs::canonical(simulate).parent_path();
    if (fs::is_directory(beside / "mujoco_plugin")) LoadBundledPlugins(beside);

    const SpecPtr spec = ParseModel(path_);
    const bool attach = !HasImpactPlugin(spec.get());
    if (attach) {
      ThrowIfError(AttachImpactPlugin(spec.get(), impact_));
    } else if (impact_.restitution || impact_.min_speed) {
      throw Error(
          "the model has its own mjgrad.impact; set restitution and min_speed "
          "in its <config> elements instead");
    }
    const ModelPtr m = Compile(spec.get());
    if (Variable("DISPLAY").empty() && Variable("WAYLAND_DISPLAY").empty()) {
      throw Error("the viewer needs a display, but DISPLAY is not set");
    }

    Preload(LoadedLibrary("libmjgrad."));
    // Given the user's own file, the viewer's Reload button picks up edits.
    if (!attach) return RunProgram({simulate, fs::absolute(path_)});
    const TemporaryFolder folder;
    const fs::path copy = folder.path() / "model.mjb";
    SaveCompiled(m.get(), copy);
    return RunProgram({simulate, copy});
  }

 private:
  std::string path_;
  std::string simulate_;
  ImpactOptions impact_;
};

const bool kViewRegistered = RegisterCommand<ViewCommand>(
    "view", "Open a model in MuJoCo's viewer with the mjgrad.impact plugin");

}  // namespace
}  // namespace mjgrad::tools
