#include "tools/cli/identify/fitted_model.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

// MuJoCo saves six digits unless told otherwise, and exports these without
// declaring them.
extern "C" {
int _mjPRIVATE__get_xml_precision();             // NOLINT
void _mjPRIVATE__set_xml_precision(int digits);  // NOLINT
}

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

using ErrorText = std::array<char, 2048>;

std::string ToXml(const mjSpec* spec) {
  const int digits = _mjPRIVATE__get_xml_precision();
  _mjPRIVATE__set_xml_precision(17);
  ErrorText error{};
  std::string xml(1, '\0');
  int needed = mj_saveXMLString(spec, xml.data(), xml.size(), error.data(),
                                error.size());
  if (needed > 0) {
    xml.resize(needed + 1);
    needed = mj_saveXMLString(spec, xml.data(), xml.size(), error.data(),
                              error.size());
  }
  _mjPRIVATE__set_xml_precision(digits);
  if (needed != 0) {
    throw Error(absl::StrCat("MuJoCo cannot save the model: ", error.data()));
  }
  xml.resize(xml.find('\0'));
  return xml;
}

// The files of a cube texture's six faces, some of which may be empty. MuJoCo's
// C interface cannot read them, so they come from the XML that it saves.
std::array<std::string, 6> CubeFiles(mjSpec* compiled, mjsTexture* texture) {
  std::array<std::string, 6> files;
  if (texture->builtin != mjBUILTIN_NONE ||
      *mjs_getString(texture->file) != '\0') {
    return files;
  }
  // The writer escapes "<" and quotes in values, and saves textures in order.
  const std::string xml = ToXml(compiled);
  const std::vector<std::string_view> tags = absl::StrSplit(
      std::string_view(xml).substr(xml.rfind("<asset>")), "<texture ");
  std::string_view tag = tags.at(mjs_getId(texture->element) + 1);
  tag = tag.substr(0, tag.find('<'));
  const std::array faces = {"right", "left", "up", "down", "front", "back"};
  for (std::size_t i = 0; i < faces.size(); ++i) {
    const std::vector<std::string_view> halves =
        absl::StrSplit(tag, absl::StrCat(" file", faces[i], "=\""));
    if (halves.size() < 2) continue;
    files[i] = absl::StrReplaceAll(halves[1].substr(0, halves[1].find('"')),
                                   {{"&amp;", "&"},
                                    {"&lt;", "<"},
                                    {"&gt;", ">"},
                                    {"&quot;", "\""},
                                    {"&apos;", "'"}});
  }
  return files;
}

// Names every asset file by its path from `folder` if it is inside, and else by
// its absolute path: MuJoCo resolves ".." without regard to links.
void RelocateAssets(mjSpec* spec, const fs::path& folder) {
  std::set<mjSpec*> origins = {spec};
  const auto relocated = [&](const mjsElement* asset, std::string file,
                             bool texture) -> std::string {
    if (file.empty()) return file;
    std::ranges::replace(file, '\\', '/');
    if (spec->strippath) file = fs::path(file).filename();
    mjSpec* origin = mjs_getOriginSpec(asset);
    origins.insert(origin);
    const mjsCompiler* compiler = mjs_getCompiler(asset);
    const fs::path path =
        fs::absolute(
            fs::path(mjs_getString(origin->modelfiledir)) /
            mjs_getString(texture ? compiler->texturedir : compiler->meshdir) /
            file)
            .lexically_normal();
    const fs::path relative = path.lexically_relative(folder);
    return relative.empty() || *relative.begin() == ".." ? path : relative;
  };
  const auto relocate_all = [&](mjtObj type, auto cast) {
    for (mjsElement* element = mjs_firstElement(spec, type); element != nullptr;
         element = mjs_nextElement(spec, element)) {
      auto* asset = cast(element);
      const bool texture = type == mjOBJ_TEXTURE;
      if constexpr (std::is_same_v<decltype(asset), mjsTexture*>) {
        int face = 0;
        for (const std::string& file : CubeFiles(spec, asset)) {
          mjs_setInStringVec(asset->cubefiles, face++,
                             relocated(element, file, texture).c_str());
        }
      }
      // An asset without a name takes its file's, which does not change.
      mjs_setString(
          asset->file,
          relocated(element, mjs_getString(asset->file), texture).c_str());
    }
  };
  relocate_all(mjOBJ_MESH, mjs_asMesh);
  relocate_all(mjOBJ_HFIELD, mjs_asHField);
  relocate_all(mjOBJ_SKIN, mjs_asSkin);
  relocate_all(mjOBJ_TEXTURE, mjs_asTexture);
  spec->strippath = false;
  for (mjSpec* origin : origins) {
    mjs_setString(origin->modelfiledir, (folder / "").c_str());
    mjs_setString(origin->compiler.meshdir, "");
    mjs_setString(origin->compiler.texturedir, "");
  }
}

// Turns 0.10000000000000001 into 0.1, which is the same double.
std::string Shortest(std::string_view word) {
  double value = 0;
  if (word.size() < 17 || !absl::StrContains(word, '.') ||
      std::from_chars(word.begin(), word.end(), value).ptr != word.end()) {
    return std::string(word);
  }
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

// The writer escapes quotes, so every other piece between them is a value.
std::string ShortenNumbers(std::string_view xml) {
  std::vector<std::string> pieces = absl::StrSplit(xml, '"');
  std::set<std::string> names;
  for (std::size_t i = 1; i < pieces.size(); i += 2) {
    if (pieces[i - 1].ends_with(" name=")) names.insert(pieces[i]);
  }
  for (std::size_t i = 1; i < pieces.size(); i += 2) {
    if (names.contains(pieces[i]) || pieces[i - 1].ends_with(" file=") ||
        pieces[i - 1].ends_with("<text data=")) {
      continue;
    }
    pieces[i] = absl::StrJoin(absl::StrSplit(pieces[i], ' '), " ",
                              [](std::string* text, std::string_view word) {
                                *text += Shortest(word);
                              });
  }
  return absl::StrJoin(pieces, "\"");
}

template <typename T>
bool Agree(const T* a, const T* b, std::size_t count) {
  if constexpr (std::is_same_v<T, mjtNum>) {
    for (std::size_t i = 0; i < count; ++i) {
      if (std::abs(a[i] - b[i]) > 1e-9 * (1e-2 + std::abs(a[i]))) return false;
    }
  }
  return true;
}

// Compares the real-valued fields, which hold every physical quantity.
// Sizes have entries that a shape does not use; geom_aabb stands in for them.
std::string FirstDifference(const mjModel* m, const mjModel* other) {
  if (m->nq != other->nq || m->nbody != other->nbody) return "nbody or nq";
#undef MJ_M
#define MJ_M(size) model->size
#define X(type, name, rows, columns)                                        \
  if (std::is_same_v<type, mjtNum> &&                                       \
      !std::string_view(#name).ends_with("_size")) {                        \
    const auto count = [](const mjModel* model) {                           \
      return static_cast<std::size_t>(model->rows) * (columns);             \
    };                                                                      \
    if (count(m) != count(other) || !Agree(m->name, other->name, count(m))) \
      return #name;                                                         \
  }
#define XNV X
  MJMODEL_POINTERS
#undef XNV
#undef X
  return Agree(m->opt.gravity, other->opt.gravity, 3) ? "" : "opt.gravity";
}

}  // namespace

FittedModel SaveFittedModel(const fs::path& source,
                            const Identification& identification, int model,
                            const fs::path& destination) {
  const SpecPtr spec = ParseModel(source);
  identification.WriteTo(spec.get(), model);
  // Through a link the file has two folders, and only absolute paths suit both.
  const fs::path folder =
      fs::is_symlink(destination)
          ? fs::path()
          : fs::weakly_canonical(fs::absolute(destination)).parent_path();
  RelocateAssets(spec.get(), folder);
  Compile(spec.get());
  FittedModel fitted = {ShortenNumbers(ToXml(spec.get()))};

  ErrorText error{};
  const SpecPtr saved(mj_parseXMLString(fitted.xml.c_str(), nullptr,
                                        error.data(), error.size()));
  ModelPtr loaded;
  if (saved != nullptr) {
    mjs_setString(saved->modelfiledir, (folder / "").c_str());
    loaded.reset(mj_compile(saved.get(), nullptr));
  }
  if (loaded == nullptr) {
    throw Error(absl::StrCat(
        "MuJoCo cannot load the model that it saves: ",
        saved != nullptr ? mjs_getError(saved.get()) : error.data(),
        "\nLeave out --out to get the estimates alone"));
  }
  fitted.difference =
      FirstDifference(identification.model(model), loaded.get());
  return fitted;
}

}  // namespace mjgrad::tools
