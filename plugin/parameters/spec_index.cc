#include "plugin/parameters/spec_index.h"

#include <mujoco/mujoco.h>

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace mjgrad::parameters {

absl::Status Copy(const mjSpec* spec, SpecPtr& copy) {
  if (spec == nullptr) return absl::InvalidArgumentError("the mjSpec is null");
  copy.reset(mj_copySpec(spec));
  if (copy != nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError("MuJoCo cannot copy the mjSpec");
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

void KeepTextures(const mjModel* m, mjSpec* spec) {
  for (mjsElement* element = mjs_firstElement(spec, mjOBJ_TEXTURE);
       element != nullptr; element = mjs_nextElement(spec, element)) {
    mjsTexture* texture = mjs_asTexture(element);
    if (texture->builtin == mjBUILTIN_NONE) continue;
    const int id = mjs_getId(element);
    texture->height = m->tex_height[id];
    texture->hflip = texture->vflip = false;
    mjs_setBuffer(texture->data, m->tex_data + m->tex_adr[id],
                  m->tex_height[id] * m->tex_width[id] * m->tex_nchannel[id]);
  }
}

SpecIndex::SpecIndex(mjSpec* spec) : spec_(spec) {
  for (const mjtObj type :
       {mjOBJ_BODY, mjOBJ_GEOM, mjOBJ_JOINT, mjOBJ_PAIR, mjOBJ_ACTUATOR,
        mjOBJ_TENDON, mjOBJ_EQUALITY, mjOBJ_PLUGIN}) {
    std::vector<mjsElement*>& list = elements_[type];
    for (mjsElement* element = mjs_firstElement(spec, type); element != nullptr;
         element = mjs_nextElement(spec, element)) {
      const int id = mjs_getId(element);
      if (id >= std::ssize(list)) list.resize(id + 1);
      if (id >= 0) list[id] = element;
    }
  }
}

}  // namespace mjgrad::parameters
