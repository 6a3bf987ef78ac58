#include "plugin/parameters/spec_index.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace mjgrad::parameters {
namespace {

bool SameSize(std::string_view name, mjtSize a, mjtSize b) {
  return a == b || name == "ntexdata" || name == "nbuffer";
}

void CopyArray(std::string_view name, const void* from, std::size_t bytes,
               void* to) {
  if (bytes > 0 && !name.starts_with("tex_")) std::memcpy(to, from, bytes);
}

}  // namespace

std::vector<mjsElement*> ElementsOf(const mjSpec* spec, mjtObj type) {
  std::vector<mjsElement*> elements;
  for (mjsElement* element = mjs_firstElement(spec, type); element != nullptr;
       element = mjs_nextElement(spec, element))
    elements.push_back(element);
  return elements;
}

absl::Status Copy(const mjSpec* spec, SpecPtr& copy) {
  if (spec == nullptr) return absl::InvalidArgumentError("the mjSpec is null");
  copy.reset(mj_copySpec(spec));
  if (copy == nullptr)
    return absl::InvalidArgumentError("MuJoCo cannot copy the mjSpec");
  // MuJoCo leaves out an element whose references it cannot resolve.
  for (const mjtObj type :
       {mjOBJ_FLEX, mjOBJ_PAIR, mjOBJ_EXCLUDE, mjOBJ_TENDON, mjOBJ_EQUALITY,
        mjOBJ_ACTUATOR, mjOBJ_SENSOR, mjOBJ_TUPLE}) {
    if (ElementsOf(spec, type).size() == ElementsOf(copy.get(), type).size())
      continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "the model does not compile: one <", mju_type2Str(type),
        "> element names something that it lacks; mj_compile says which"));
  }
  return absl::OkStatus();
}

absl::Status Compile(mjSpec* spec, ModelPtr& model) {
  model.reset(mj_compile(spec, nullptr));
  if (model != nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the model does not compile: ", mjs_getError(spec)));
}

absl::Status CompileUnscaled(mjSpec* spec, ModelPtr& model) {
  const double total = std::exchange(spec->compiler.settotalmass, -1);
  absl::Status status = Compile(spec, model);
  spec->compiler.settotalmass = total;
  return status;
}

void ShrinkTextures(mjSpec* spec) {
  for (mjsElement* element : ElementsOf(spec, mjOBJ_TEXTURE)) {
    mjsTexture* texture = mjs_asTexture(element);
    if (texture->builtin == mjBUILTIN_NONE) continue;
    texture->width = texture->height = 2;
    mjs_setBuffer(texture->data, nullptr, 0);
  }
}

std::string_view FindOtherSize(const mjModel* a, const mjModel* b) {
#define X(size) \
  if (!SameSize(#size, a->size, b->size)) return #size;
  MJMODEL_SIZES
#undef X
  return {};
}

void CopyValues(const mjModel* from, mjModel* to) {
  to->opt = from->opt;
  to->stat = from->stat;
  MJMODEL_POINTERS_PREAMBLE(from)
#define X(type, name, rows, columns) \
  CopyArray(#name, from->name, sizeof(type) * from->rows * (columns), to->name);
  MJMODEL_POINTERS
#undef X
}

bool SameElements(const mjModel* a, const mjModel* b) {
  return std::ranges::all_of(
      std::array{&mjModel::nbody, &mjModel::ngeom, &mjModel::njnt,
                 &mjModel::npair, &mjModel::ntendon, &mjModel::nactuator,
                 &mjModel::nplugin, &mjModel::nsite, &mjModel::nsensor,
                 &mjModel::nmesh},
      [&](mjtSize mjModel::* count) { return a->*count == b->*count; });
}

SpecIndex::SpecIndex(mjSpec* spec) : spec_(spec) {
  for (const mjtObj type :
       {mjOBJ_BODY, mjOBJ_GEOM, mjOBJ_JOINT, mjOBJ_PAIR, mjOBJ_ACTUATOR,
        mjOBJ_TENDON, mjOBJ_EQUALITY, mjOBJ_PLUGIN, mjOBJ_SITE, mjOBJ_SENSOR,
        mjOBJ_MESH}) {
    std::vector<mjsElement*>& list = elements_[type];
    for (mjsElement* element : ElementsOf(spec, type)) {
      const int id = mjs_getId(element);
      if (id >= std::ssize(list)) list.resize(id + 1);
      if (id >= 0) list[id] = element;
    }
  }
}

}  // namespace mjgrad::parameters
