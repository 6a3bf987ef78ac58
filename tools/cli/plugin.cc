// mjgrad plugin install|remove

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/cli/command.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

// A copy keeps working when this installation moves. If abseil is not linked
// statically, it finds that in the folder beside it.
constexpr const char* kLibrary = "libmjgrad.so";
constexpr const char* kBundle = "mjgrad";
constexpr const char* kLoader = "plugin_loader.so";

std::string Contents(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(absl::StrCat("cannot read ", path.string()));
  return {std::istreambuf_iterator<char>(file), {}};
}

void Replace(const fs::path& path, const std::string& contents) {
  // Writing through a link would overwrite some other installation.
  if (fs::is_symlink(path)) fs::remove(path);
  WriteFileAtomically(path, contents);
}

// One file, as tools/plugin_loader/ reads it: the loader, the library, and the
// library's size.
std::string PackPlugin(const fs::path& library) {
  const std::string payload = Contents(library);
  const std::uint64_t size = payload.size();
  return absl::StrCat(
      Contents(library.parent_path() / kBundle / kLoader), payload,
      std::string(reinterpret_cast<const char*>(&size), sizeof(size)));
}

std::vector<fs::path> BundledFiles(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder / kBundle)) return files;
  for (const auto& entry : fs::directory_iterator(folder / kBundle)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("libabsl_") || name == "abseil_notice.txt") {
      files.push_back(entry.path());
    }
  }
  return files;
}

void Install(const fs::path& library, const fs::path& folder) {
  const std::string plugin = PackPlugin(library);
  // The library goes last, so that MuJoCo never finds it without its parts.
  for (const fs::path& file : BundledFiles(library.parent_path())) {
    Replace(folder / kBundle / file.filename(), Contents(file));
  }
  Replace(folder / kLibrary, plugin);
  std::cout << "Installed " << (folder / kLibrary).string() << '\n';
}

void Remove(const fs::path& folder) {
  const bool found = fs::remove(folder / kLibrary);
  for (const fs::path& file : BundledFiles(folder)) fs::remove(file);
  if (fs::is_directory(folder / kBundle) && fs::is_empty(folder / kBundle)) {
    fs::remove(folder / kBundle);
  }
  std::cout << (found ? "Removed " : "There is no ")
            << (folder / kLibrary).string() << '\n';
}

class PluginCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"ACTION", &action_, "install or remove"},
        {"--folder", &folder_,
         "The mujoco_plugin folder. Default: that of the MuJoCo in use"},
    };
  }

  int Run() override {
    if (action_ != "install" && action_ != "remove") {
      throw Error(
          absl::StrCat("ACTION must be install or remove, not ", action_));
    }
    const fs::path folder =
        folder_.empty() ? LoadedMujocoLayout().plugins : fs::path(folder_);
    if (!fs::is_directory(folder)) {
      throw Error(absl::StrCat(
          folder.string(),
          " is not a folder; give --folder the mujoco_plugin folder beside "
          "MuJoCo's viewer"));
    }
    const fs::path library = LoadedLibrary("libmjgrad.");
    if (fs::equivalent(folder, library.parent_path())) {
      throw Error(absl::StrCat(folder.string(),
                               " holds this program's own library; give "
                               "--folder a mujoco_plugin folder"));
    }
    if (action_ == "install") {
      Install(library, folder);
    } else {
      Remove(folder);
    }
    return 0;
  }

 private:
  std::string action_;
  std::string folder_;
};

const bool kPluginRegistered = RegisterCommand<PluginCommand>(
    "plugin",
    "Install the plugins into a mujoco_plugin folder, or remove them");

}  // namespace
}  // namespace mjgrad::tools
