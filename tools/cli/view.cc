// mjgrad view MODEL

#include <mujoco/mujoco.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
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

// Searches `first`, and then PATH.
fs::path FindProgram(const fs::path& first,
                     std::initializer_list<const char*> names) {
  std::vector<std::string> folders =
      absl::StrSplit(Variable("PATH"), ':', absl::SkipEmpty());
  folders.insert(folders.begin(), first);
  for (const fs::path folder : folders) {
    for (const char* name : names) {
      if (IsProgram(folder / name)) return fs::absolute(folder / name);
    }
  }
  throw Error(absl::StrCat(
      "found no ", absl::StrJoin(names, " or "), " in ", first.string(),
      " or on PATH; name MuJoCo's viewer with --simulate"));
}

struct Viewer {
  int Open(const fs::path& model) const {
    if (!python) return RunProgram({program, model});
    return RunProgram({program, "-m", "mujoco.viewer",
                       absl::StrCat("--mjcf=", model.string())});
  }

  fs::path program;
  fs::path plugins;  // The folder that it loads.
  bool python = false;
};

// That of the loaded libmujoco comes first: its version is sure to match.
Viewer FindViewer(const std::string& given) {
  if (!given.empty() && !IsProgram(given))
    throw Error(absl::StrCat("--simulate: ", given, " is not a program"));
  const MujocoLayout layout = LoadedMujocoLayout();
  if (given.empty() && layout.wheel)
    return {FindProgram(layout.programs, {"python3"}), layout.plugins, true};
  const fs::path program =
      given.empty()
          ? FindProgram(layout.programs, {"mujoco-simulate", "simulate"})
          : fs::absolute(given);
  return {program, fs::canonical(program).parent_path() / "mujoco_plugin"};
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
    const Viewer viewer = FindViewer(simulate_);
    if (fs::is_directory(viewer.plugins)) LoadBundledPlugins(viewer.plugins);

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

    Preload(LoadedLibrary("libmjgrad."),
            LoadedLibrary("libmujoco.").parent_path());
    // Given the user's own file, the viewer's Reload button picks up edits.
    if (!attach) return viewer.Open(fs::absolute(path_));
    const TemporaryFolder folder;
    const fs::path copy = folder.path() / "model.mjb";
    SaveCompiled(m.get(), copy);
    return viewer.Open(copy);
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
