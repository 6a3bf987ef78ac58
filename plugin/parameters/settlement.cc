#include "plugin/parameters/settlement.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/engine/element_name.h"
#include "plugin/engine/error_trap.h"
#include "plugin/parameters/compiled_record.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/spec_writer.h"

namespace mjgrad::parameters {
namespace {

// The elements whose <frame> went with a fused body.
std::vector<mjsElement*> Frameless(const mjSpec* spec) {
  std::set<const mjsFrame*> frames = {nullptr};
  for (mjsElement* frame : ElementsOf(spec, mjOBJ_FRAME))
    frames.insert(mjs_asFrame(frame));
  std::vector<mjsElement*> frameless;
  for (const mjtObj type :
       {mjOBJ_BODY, mjOBJ_GEOM, mjOBJ_SITE, mjOBJ_CAMERA, mjOBJ_LIGHT}) {
    for (mjsElement* element : ElementsOf(spec, type)) {
      if (!frames.contains(mjs_getFrame(element))) frameless.push_back(element);
    }
  }
  return frameless;
}

// An element of the spec, and what the compiler made of it.
template <typename Struct>
struct Recorded {
  Struct* editable;
  Struct record;
};

template <typename Struct>
std::vector<Recorded<Struct>> ReadRecords(const mjSpec* source, mjSpec* spec,
                                          mjtObj type,
                                          Struct* (*cast)(mjsElement*)) {
  const std::vector<mjsElement*> originals = ElementsOf(source, type);
  const std::vector<mjsElement*> copies = ElementsOf(spec, type);
  std::vector<Recorded<Struct>> records;
  for (std::size_t i = 0; i < originals.size(); ++i) {
    if (!IsWorld(originals[i]) && HasRecord(originals[i]))
      records.push_back({cast(copies[i]), RecordOf(cast(originals[i]))});
  }
  return records;
}

mjsJoint* FreeJointOf(const mjsBody* body) {
  mjsJoint* joint = mjs_asJoint(mjs_firstChild(body, mjOBJ_JOINT, 0));
  return joint != nullptr && joint->type == mjJNT_FREE ? joint : nullptr;
}

bool Weighs(const mjsGeom* geom) {
  const int* range = mjs_getCompiler(geom->element)->inertiagrouprange;
  return FollowsGeoms(mjs_getParent(geom->element)) &&
         geom->group >= range[0] && geom->group <= range[1] &&
         (std::isnan(geom->mass) ? geom->density : geom->mass) > 0;
}

// Fusing leaves the summed tensor in the parent's record.
bool HasAbsorbed(const Recorded<mjsBody>& body) {
  return !std::isnan(body.record.fullinertia[0]) &&
         !std::ranges::equal(body.record.fullinertia,
                             body.editable->fullinertia);
}

void HoldInertial(const mjsBody& record, mjsBody* body) {
  body->explicitinertial = true;
  body->mass = record.mass;
  mju_copy3(body->ipos, record.ipos);
  mju_copy4(body->iquat, record.iquat);
  // Rounding can put a sum of point masses beyond the triangle inequality.
  const double* moments = record.inertia;
  for (int k = 0; k < 3; ++k) {
    body->inertia[k] =
        std::min(moments[k], moments[(k + 1) % 3] + moments[(k + 2) % 3]);
  }
  body->ialt.type = mjORIENTATION_QUAT;
  body->fullinertia[0] = kUndefined;
}

void RestoreInertials(std::span<const Recorded<mjsBody>> bodies, mjSpec* spec) {
  // This mode would find the inertias again, from the geoms that remain.
  const bool all = spec->compiler.inertiafromgeom == mjINERTIAFROMGEOM_TRUE;
  if (all) spec->compiler.inertiafromgeom = mjINERTIAFROMGEOM_AUTO;
  for (const Recorded<mjsBody>& body : bodies) {
    if (all || HasAbsorbed(body)) HoldInertial(body.record, body.editable);
    // Only a body without children is aligned, and fusing may have taken them.
    mjsJoint* joint = FreeJointOf(body.editable);
    if (joint != nullptr &&
        !Transform::Of(body.record.ipos, body.record.iquat).IsIdentity())
      joint->align = mjALIGNFREE_FALSE;
  }
}

// A mesh that only gave a primitive its size counts as visual.
void RestoreFittedGeom(const Recorded<mjsGeom>& geom, mjSpec* spec) {
  const char* mesh = geom.editable->meshname->c_str();
  if (*mesh == 0 || mjs_findElement(spec, mjOBJ_MESH, mesh) != nullptr) return;
  mjs_setString(geom.editable->meshname, "");
  mju_copy3(geom.editable->size, geom.record.size);
}

// Edits the pose so that it compiles to the record. The spec has just been
// compiled as it stands.
template <typename Struct>
void RestorePose(const Recorded<Struct>& element, Shifts& shifts) {
  Struct* editable = element.editable;
  const Struct& now = RecordOf(editable);
  const Transform unframe = EnclosingFrames(editable->element).Inverse();
  const Transform wanted =
      unframe * Transform::Of(element.record.pos, element.record.quat);
  const Transform shift =
      wanted * (unframe * Transform::Of(now.pos, now.quat)).Inverse();
  if (shift.IsIdentity()) return;
  Transform pose = shift * WrittenPose(editable);
  if constexpr (requires { editable->fromto; }) {
    if (!std::isnan(editable->fromto[0])) {
      editable->fromto[0] = kUndefined;
      mju_copy3(editable->size, now.size);
      pose = wanted;
    }
  }
  if constexpr (std::is_same_v<Struct, mjsBody>) {
    // Without mass, its inertial frame would follow the new pose.
    if (now.mass <= mjs_getCompiler(editable->element)->boundmass)
      HoldInertial(element.record, editable);
  }
  mju_copy3(editable->pos, pose.pos.data());
  mju_copy4(editable->quat, pose.quat.data());
  editable->alt.type = mjORIENTATION_QUAT;
  shifts[editable->element] = shift * shifts[editable->element];
}

void RestorePose(const Recorded<mjsLight>& light, Shifts& /*shifts*/) {
  const Transform unframe = EnclosingFrames(light.editable->element).Inverse();
  mju_trnVecPose(light.editable->pos, unframe.pos.data(), unframe.quat.data(),
                 light.record.pos);
  mju_rotVecQuat(light.editable->dir, light.record.dir, unframe.quat.data());
}

bool SameInertial(const Inertial& a, const Inertial& b) {
  Tensor difference;
  mju_sub(difference.data(), a.tensor.data(), b.tensor.data(), 6);
  return std::abs(a.mass - b.mass) <= 1e-9 * a.mass &&
         mju_dist3(a.com.data(), b.com.data()) <= 1e-9 &&
         mju_norm(difference.data(), 6) <= 1e-4 * mju_norm(a.tensor.data(), 6);
}

}  // namespace

absl::Status CheckFrames(const mjSpec* spec) {
  if (spec == nullptr || !spec->compiler.fusestatic || Frameless(spec).empty())
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      "compiling the mjSpec fused a body that held a <frame>, and MuJoCo "
      "cannot copy it since; pass one that has not been compiled");
}

absl::Status Settlement::Restore(const mjSpec* source, mjSpec* spec) {
  const auto bodies = ReadRecords(source, spec, mjOBJ_BODY, mjs_asBody);
  const auto geoms = ReadRecords(source, spec, mjOBJ_GEOM, mjs_asGeom);
  const auto sites = ReadRecords(source, spec, mjOBJ_SITE, mjs_asSite);
  const auto cameras = ReadRecords(source, spec, mjOBJ_CAMERA, mjs_asCamera);
  const auto lights = ReadRecords(source, spec, mjOBJ_LIGHT, mjs_asLight);
  // A frame cannot be unset, so an empty one takes its place.
  for (mjsElement* element : Frameless(spec))
    mjs_setFrame(element, mjs_addFrame(mjs_getParent(element), nullptr));
  RestoreInertials(bodies, spec);
  for (const auto& geom : geoms) RestoreFittedGeom(geom, spec);

  const bool fused = std::exchange(spec->compiler.fusestatic, false);
  spec->compiler.discardvisual = false;
  ModelPtr m;
  MJGRAD_RETURN_IF_ERROR(Compile(spec, m));
  // Discarding moves only an aligned free body and what it holds.
  const auto restore = [&](const auto& elements) {
    for (const auto& element : elements) {
      mjsElement* base = element.editable->element;
      const mjsBody* body =
          base->elemtype == mjOBJ_BODY ? mjs_asBody(base) : mjs_getParent(base);
      if (fused || FreeJointOf(body) != nullptr) RestorePose(element, shifts_);
    }
  };
  restore(bodies);
  restore(geoms);
  restore(sites);
  restore(cameras);
  restore(lights);
  return absl::OkStatus();
}

absl::Status Settlement::Settle(const mjSpec* source, mjSpec* spec,
                                ModelPtr& first) {
  const bool fuses = spec->compiler.fusestatic;
  const bool discards = spec->compiler.discardvisual;
  if (!fuses && !discards) return Compile(spec, first);
  MJGRAD_RETURN_IF_ERROR(CheckRecords());
  for (mjsElement* geom : ElementsOf(spec, mjOBJ_GEOM)) {
    if (Weighs(mjs_asGeom(geom))) weighing_geoms_.insert(geom);
  }
  if (HasRecord(mjs_firstElement(source, mjOBJ_BODY))) {
    MJGRAD_RETURN_IF_ERROR(Restore(source, spec));
    // For the elements that were added since.
    spec->compiler.fusestatic = fuses;
    spec->compiler.discardvisual = discards;
  }
  MJGRAD_RETURN_IF_ERROR(Compile(spec, first));
  return Restore(spec, spec);
}

absl::Status Settlement::FollowShapes(const Source& source,
                                      std::span<const Setting> settings) const {
  for (const Setting& setting : settings) {
    if (setting.group != Group::kGeomShape ||
        !weighing_geoms_.contains(source.spec.element(mjOBJ_GEOM, setting.id)))
      continue;
    const int id = source.m->geom_bodyid[setting.id];
    mjsBody* body = source.spec.body(id);
    if (id == 0 || FollowsGeoms(body) ||
        std::ranges::any_of(settings, [&](const Setting& other) {
          return other.group == Group::kInertial && other.id == id;
        }))
      continue;
    body->explicitinertial = false;
    body->ipos[0] = kUndefined;
    ModelPtr m;
    if (CompileUnscaled(source.spec.spec(), m).ok() &&
        SameInertial(Inertial::OfBody(source.m, id),
                     Inertial::OfBody(m.get(), id)))
      continue;
    return absl::FailedPreconditionError(absl::StrFormat(
        "the inertia of %v would not follow %v, because it includes a fused "
        "<inertial> or a discarded geom; set <compiler fusestatic=\"false\" "
        "discardvisual=\"false\">, or make its mass a parameter too",
        Element{source.m, mjOBJ_BODY, id},
        Element{source.m, mjOBJ_GEOM, setting.id}));
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
