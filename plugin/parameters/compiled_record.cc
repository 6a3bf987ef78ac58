#include "plugin/parameters/compiled_record.h"

#include <mujoco/mujoco.h>

#include <cmath>

#include "absl/status/status.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {
namespace {

bool RecordsAreInPlace() {
  const SpecPtr spec(mj_makeSpec());
  spec->memory = 1 << 16;
  mjsBody* body = mjs_addBody(mjs_findBody(spec.get(), "world"), nullptr);
  mjsGeom* geom = mjs_addGeom(body, nullptr);
  mjsSite* site = mjs_addSite(body, nullptr);
  mjsCamera* camera = mjs_addCamera(body, nullptr);
  mjsLight* light = mjs_addLight(body, nullptr);
  constexpr double kMark = 0.8125;
  geom->size[0] = kMark;
  body->pos[1] = geom->pos[1] = site->pos[1] = kMark;
  camera->pos[1] = light->pos[1] = kMark;
  ModelPtr m;
  return Compile(spec.get(), m).ok() && RecordOf(body).pos[1] == kMark &&
         RecordOf(geom).pos[1] == kMark && RecordOf(site).pos[1] == kMark &&
         RecordOf(camera).pos[1] == kMark && RecordOf(light).pos[1] == kMark;
}

}  // namespace

absl::Status CheckRecords() {
  static const bool kInPlace = RecordsAreInPlace();
  if (kInPlace) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "with this build of MuJoCo, parameters need <compiler "
      "fusestatic=\"false\" discardvisual=\"false\">");
}

bool IsWorld(mjsElement* element) {
  return element->elemtype == mjOBJ_BODY && *mjs_getName(element) == "world";
}

// Compiling gives every body an inertial frame, and every element an id.
bool HasRecord(mjsElement* element) {
  if (!IsWorld(element) && !HasRecord(mjs_getParent(element)->element))
    return false;
  if (element->elemtype != mjOBJ_BODY) return mjs_getId(element) >= 0;
  return !std::isnan(RecordOf(mjs_asBody(element)).ipos[0]);
}

}  // namespace mjgrad::parameters
