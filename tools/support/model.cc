#include "tools/support/model.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/support/error.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

using ErrorText = std::array<char, 2048>;

[[noreturn]] void Fail(const fs::path& path, std::string_view reason) {
  throw Error(absl::StrCat("cannot load ", path.string(), ": ",
                           absl::StripAsciiWhitespace(reason)));
}

bool IsBinary(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string()) == ".mjb";
}

// Names the faults for which MuJoCo's own message would mislead, and returns
// the first bytes.
std::string ReadStart(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    Fail(path, "it is a folder; name the model file inside it");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) Fail(path, std::strerror(errno));
  std::string start(4, '\0');
  start.resize(file.read(start.data(), 4).gcount());
  if (start.empty()) Fail(path, "the file is empty");
  return start;
}

ModelPtr LoadBinary(const fs::path& path) {
  ReadStart(path);
  ModelPtr model(mj_loadModel(path.c_str(), nullptr));
  if (model == nullptr) {
    Fail(path, absl::StrCat("it is not a whole .mjb file of MuJoCo ",
                            mj_versionString(), "; use the model's XML"));
  }
  if (model->nplugin > 0) {
    Fail(path,
         "a .mjb file knows its plugins only by the order in which the saving "
         "program loaded them; use the model's XML");
  }
  return model;
}

}  // namespace

SpecPtr ParseModel(const fs::path& path) {
  const std::string start = ReadStart(path);
  if (IsBinary(path)) {
    Fail(path, "a compiled .mjb file cannot be edited; use the model's XML");
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    Fail(path, "the file is UTF-16; save it as UTF-8");
  }
  if (start.find('\0') != std::string::npos) {
    Fail(path, "the file is UTF-16 or binary; save the model as UTF-8 XML");
  }
  LoadBundledPlugins();
  ErrorText error{};
  SpecPtr spec(mj_parseXML(path.c_str(), nullptr, error.data(), error.size()));
  if (spec == nullptr) Fail(path, error.data());
  return spec;
}

SpecPtr ParseModelText(const std::string& xml) {
  ErrorText error{};
  SpecPtr spec(
      mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size()));
  if (spec == nullptr) Fail("the model's text", error.data());
  return spec;
}

SpecPtr ParseProjectModel(std::string_view name) {
  const std::map<std::string_view, const char*> models = {
#include "embedded_models.inc"
  };
  const auto found = models.find(name);
  if (found == models.end()) Fail(name, "models/ has no such file");
  return ParseModelText(found->second);
}

void RemoveImpactPlugin(mjSpec* spec) {
  mjs_findBody(spec, "world")->plugin.active = false;
  mjs_delete(spec, mjs_findElement(spec, mjOBJ_PLUGIN, "impacts"));
}

ModelPtr Compile(mjSpec* spec) {
  ModelPtr model(mj_compile(spec, nullptr));
  if (model == nullptr) {
    throw Error(absl::StrCat("the model does not compile: ",
                             absl::StripAsciiWhitespace(mjs_getError(spec))));
  }
  return model;
}

ModelPtr LoadModel(const fs::path& path) {
  if (IsBinary(path)) return LoadBinary(path);
  const SpecPtr spec = ParseModel(path);
  ModelPtr model(mj_compile(spec.get(), nullptr));
  if (model == nullptr) Fail(path, mjs_getError(spec.get()));
  return model;
}

DataPtr MakeData(const mjModel* m) {
  DataPtr data(mj_makeData(m));
  if (data == nullptr) throw Error("cannot allocate the model's mjData");
  return data;
}

int FindKeyframe(const mjModel* m, const std::string& name) {
  int key = mj_name2id(m, mjOBJ_KEY, name.c_str());
  if (key >= 0) return key;
  if (absl::SimpleAtoi(name, &key) && key >= 0 && key < m->nkey) return key;
  std::vector<std::string> known;
  for (key = 0; key < m->nkey; ++key) {
    const char* label = mj_id2name(m, mjOBJ_KEY, key);
    known.push_back(label != nullptr ? label : absl::StrCat(key));
  }
  throw Error(
      absl::StrCat("no keyframe '", name, "'; the model has ",
                   known.empty() ? "none" : absl::StrJoin(known, ", ")));
}

}  // namespace mjgrad::tools
