#include "tools/cli/identify/outputs.h"

#include <mujoco/mujoco.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

// The compiler opens assets from several threads.
struct OpenedFiles {
  std::mutex mutex;
  std::vector<fs::path> paths;
};

// Reads from disk as MuJoCo would, and lists what it opens.
mjpResourceProvider ListingProvider(OpenedFiles& opened) {
  mjpResourceProvider provider;
  mjp_defaultResourceProvider(&provider);
  provider.data = &opened;
  provider.mount = [](mjResource*) { return 1; };
  provider.open = [](mjResource* resource) {
    const std::ifstream file(resource->name, std::ios::binary);
    if (!file) return 0;
    std::ostringstream bytes;
    bytes << file.rdbuf();
    resource->data = new std::string(bytes.str());
    auto& opened = *static_cast<OpenedFiles*>(resource->provider->data);
    const std::scoped_lock lock(opened.mutex);
    opened.paths.emplace_back(resource->name);
    return 1;
  };
  provider.read = [](mjResource* resource, const void** buffer) {
    const auto& bytes = *static_cast<std::string*>(resource->data);
    *buffer = bytes.data();
    return static_cast<int>(bytes.size());
  };
  provider.close = [](mjResource* resource) {
    delete static_cast<std::string*>(resource->data);
    resource->data = nullptr;
  };
  return provider;
}

}  // namespace

// MuJoCo's rules for finding a file are many, so this watches it apply them.
std::vector<fs::path> ModelFiles(const fs::path& model) {
  OpenedFiles opened;
  const mjpResourceProvider provider = ListingProvider(opened);
  const fs::path path = fs::absolute(model);
  mjVFS vfs;
  mj_defaultVFS(&vfs);
  // The root itself cannot be a mount point.
  for (const auto& entry : fs::directory_iterator(path.root_path())) {
    mj_mountVFS(&vfs, entry.path().c_str(), &provider);
  }
  std::array<char, 2048> error{};
  {
    const SpecPtr spec(
        mj_parseXML(path.c_str(), &vfs, error.data(), error.size()));
    if (spec != nullptr && ModelPtr(mj_compile(spec.get(), &vfs)) == nullptr) {
      std::strncpy(error.data(), mjs_getError(spec.get()), error.size() - 1);
      opened.paths.clear();
    } else if (spec == nullptr) {
      opened.paths.clear();
    }
  }
  mj_deleteVFS(&vfs);
  if (opened.paths.empty()) {
    throw Error(
        absl::StrCat("cannot load ", model.string(), ": ", error.data()));
  }
  return opened.paths;
}

void CheckOutputs(std::span<const fs::path> outputs,
                  std::span<const fs::path> inputs) {
  std::set<fs::path> targets;
  for (const fs::path& output : outputs) {
    const auto fail = [&](std::string_view reason) {
      throw Error(absl::StrCat("cannot write ", output.string(), ": ", reason));
    };
    std::error_code error;
    const fs::path target = fs::weakly_canonical(fs::absolute(output), error);
    if (error) fail(error.message());
    for (const fs::path& input : inputs) {
      if (fs::equivalent(target, input, error)) {
        fail(absl::StrCat("it is the input ", input.string(),
                          "; choose another name"));
      }
    }
    if (!targets.insert(target).second) fail("it is also the other output");
    if (!target.has_filename() ||
        (fs::exists(target, error) && !fs::is_regular_file(target, error))) {
      fail("it is not a regular file");
    }
    fs::path folder = target.parent_path();
    while (!fs::exists(folder, error) && folder.has_relative_path()) {
      folder = folder.parent_path();
    }
    if (access((folder / ".").c_str(), W_OK) != 0) fail(std::strerror(errno));
  }
}

}  // namespace mjgrad::tools
