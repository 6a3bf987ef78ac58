#include "plugin/parameters/settlement.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/spec_writer.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

// True if an element's <frame> went with a fused body.
bool HasLostFrames(const mjSpec* spec) {
  std::set<const mjsFrame*> frames = {nullptr};
  for (mjsElement* frame : ElementsOf(spec, mjOBJ_FRAME))
    frames.insert(mjs_asFrame(frame));
  for (const mjtObj type :
       {mjOBJ_BODY, mjOBJ_GEOM, mjOBJ_SITE, mjOBJ_CAMERA, mjOBJ_LIGHT}) {
    for (mjsElement* element : ElementsOf(spec, type)) {
      if (!frames.contains(mjs_getFrame(element))) return true;
    }
  }
  return false;
}

// MuJoCo tells only in its reason for refusing to copy a model back. It refuses
// a model without bodies in any case.
bool IsCompiled(mjSpec* spec) {
  const mjModel empty = {};
  mj_copyBack(spec, &empty);
  return !absl::StrContains(mjs_getError(spec), "has not been compiled");
}

// The parent of each body but the world.
using Parents = std::map<mjsBody*, mjsBody*>;

Parents FindParents(const mjSpec* spec) {
  const std::vector<mjsElement*> bodies = ElementsOf(spec, mjOBJ_BODY);
  Parents parents;
  for (mjsElement* body : std::span(bodies).subspan(1))
    parents[mjs_asBody(body)] = mjs_getParent(body);
  return parents;
}

std::vector<mjsElement*> ChildrenOf(const mjsBody* body, mjtObj type) {
  std::vector<mjsElement*> children;
  for (mjsElement* child = mjs_firstChild(body, type, 0); child != nullptr;
       child = mjs_nextChild(body, child, 0))
    children.push_back(child);
  return children;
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

void HoldInertial(const mjModel* m, int id, mjsBody* body) {
  body->explicitinertial = true;
  body->mass = m->body_mass[id];
  mju_copy3(body->ipos, m->body_ipos + 3 * id);
  mju_copy4(body->iquat, m->body_iquat + 4 * id);
  // Rounding can put a sum of point masses beyond the triangle inequality.
  const double* moments = m->body_inertia + 3 * id;
  for (int k = 0; k < 3; ++k) {
    body->inertia[k] =
        std::min(moments[k], moments[(k + 1) % 3] + moments[(k + 2) % 3]);
  }
  body->ialt.type = mjORIENTATION_QUAT;
  body->fullinertia[0] = kUndefined;
}

// `unfused` is the tree before the compilation that gave `m`.
void RestoreInertials(const mjModel* m, const Parents& unfused, mjSpec* spec) {
  // This mode would find the inertias again, from the geoms that remain.
  const bool all = spec->compiler.inertiafromgeom == mjINERTIAFROMGEOM_TRUE;
  if (all) spec->compiler.inertiafromgeom = mjINERTIAFROMGEOM_AUTO;
  const Parents remaining = FindParents(spec);
  std::set<const mjsBody*> absorbers;
  for (const auto& [body, parent] : unfused) {
    if (!remaining.contains(body)) absorbers.insert(parent);
  }
  for (const auto& [body, parent] : remaining) {
    const int id = mjs_getId(body->element);
    if (all || absorbers.contains(body)) HoldInertial(m, id, body);
    // Only a body without children is aligned, and fusing may have taken them.
    mjsJoint* joint = FreeJointOf(body);
    if (joint != nullptr &&
        !Transform::Of(m->body_ipos + 3 * id, m->body_iquat + 4 * id)
             .IsIdentity())
      joint->align = mjALIGNFREE_FALSE;
  }
}

// A mesh that only gave a primitive its size counts as visual.
void RestoreFittedGeoms(const mjModel* m, mjSpec* spec) {
  for (mjsElement* element : ElementsOf(spec, mjOBJ_GEOM)) {
    mjsGeom* geom = mjs_asGeom(element);
    const char* mesh = mjs_getString(geom->meshname);
    if (*mesh == 0 || mjs_findElement(spec, mjOBJ_MESH, mesh) != nullptr)
      continue;
    mjs_setString(geom->meshname, "");
    mju_copy3(geom->size, m->geom_size + 3 * mjs_getId(element));
  }
}

// The arrays of mjModel that hold one type of element's shape.
struct ShapeArrays {
  double* mjModel::* pos;
  double* mjModel::* quat;
  double* mjModel::* size = nullptr;

  Transform PoseIn(const mjModel* m, int id) const {
    return Transform::Of(m->*pos + 3 * id, m->*quat + 4 * id);
  }
};

// Edits the pose so that it compiles as in `first`. As it stands, the spec
// compiles to `now`, which has the same ids.
template <typename Struct>
void RestorePose(Struct* editable, const ShapeArrays& arrays,
                 const mjModel* first, const mjModel* now, Shifts& shifts) {
  const int id = mjs_getId(editable->element);
  const Transform unframe = EnclosingFrames(editable->element).Inverse();
  const Transform wanted = unframe * arrays.PoseIn(first, id);
  const Transform shift = wanted * (unframe * arrays.PoseIn(now, id)).Inverse();
  if (shift.IsIdentity()) return;
  Transform pose = shift * WrittenPose(editable);
  if constexpr (requires { editable->fromto; }) {
    if (!std::isnan(editable->fromto[0])) {
      editable->fromto[0] = kUndefined;
      mju_copy3(editable->size, now->*arrays.size + 3 * id);
      pose = wanted;
    }
  }
  if constexpr (std::is_same_v<Struct, mjsBody>) {
    // Without mass, its inertial frame would follow the new pose.
    if (now->body_mass[id] <= mjs_getCompiler(editable->element)->boundmass)
      HoldInertial(first, id, editable);
  }
  mju_copy3(editable->pos, pose.pos.data());
  mju_copy4(editable->quat, pose.quat.data());
  editable->alt.type = mjORIENTATION_QUAT;
  shifts[editable->element] = shift;
}

void RestoreLight(mjsLight* light, const mjModel* first,
                  const Transform& alignment) {
  const int id = mjs_getId(light->element);
  const Transform unframe =
      EnclosingFrames(light->element).Inverse() * alignment;
  mju_trnVecPose(light->pos, unframe.pos.data(), unframe.quat.data(),
                 first->light_pos + 3 * id);
  mju_rotVecQuat(light->dir, first->light_dir + 3 * id, unframe.quat.data());
}

bool SameInertial(const Inertial& a, const Inertial& b) {
  Tensor difference;
  mju_sub(difference.data(), a.tensor.data(), b.tensor.data(), 6);
  return std::abs(a.mass - b.mass) <= 1e-9 * a.mass &&
         mju_dist3(a.com.data(), b.com.data()) <= 1e-9 &&
         mju_norm(difference.data(), 6) <= 1e-4 * mju_norm(a.tensor.data(), 6);
}

// Takes the <inertial> from the geom's body, which must leave it the same.
absl::Status FollowGeom(const Source& source, int geom) {
  const int id = source.m->geom_bodyid[geom];
  mjsBody* body = source.spec.body(id);
  body->explicitinertial = false;
  body->ipos[0] = kUndefined;
  ModelPtr m;
  if (CompileUnscaled(source.spec.spec(), m).ok() &&
      SameInertial(Inertial::OfBody(source.m, id),
                   Inertial::OfBody(m.get(), id)))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the inertia of %v would not follow %v, because it includes a fused "
      "<inertial> or a discarded geom; set <compiler fusestatic=\"false\" "
      "discardvisual=\"false\">, or make its mass a parameter too",
      Element{source.m, mjOBJ_BODY, id}, Element{source.m, mjOBJ_GEOM, geom}));
}

}  // namespace

absl::Status CopyIfWhole(const mjSpec* spec, SpecPtr& copy) {
  if (spec == nullptr ||
      !(spec->compiler.fusestatic || spec->compiler.discardvisual))
    return Copy(spec, copy);
  // Fusing a body frees its frames, and copying would follow their pointers.
  if (!HasLostFrames(spec)) {
    MJGRAD_RETURN_IF_ERROR(Copy(spec, copy));
    if (!IsCompiled(copy.get())) return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "the mjSpec has been compiled with <compiler fusestatic> or <compiler "
      "discardvisual>, which are URDF's defaults and delete masses from it; "
      "pass one that has not been compiled, and use the parameters' model");
}

absl::Status Settlement::RestorePoses(mjSpec* spec, const mjModel* unscaled,
                                      bool fused) {
  ModelPtr now;
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec, now));
  const SpecIndex index(spec);
  const auto restore = [&](auto* editable, const ShapeArrays& arrays) {
    RestorePose(editable, arrays, unscaled, now.get(), shifts_);
  };
  for (mjsElement* element : ElementsOf(spec, mjOBJ_BODY)) {
    // Discarding moves only an aligned free body and what it holds.
    mjsBody* body = mjs_asBody(element);
    if (!fused && FreeJointOf(body) == nullptr) continue;
    const int id = mjs_getId(element);
    const Transform alignment = Alignment({index, now.get(), shifts_}, id);
    if (id > 0) restore(body, {&mjModel::body_pos, &mjModel::body_quat});
    for (mjsElement* geom : ChildrenOf(body, mjOBJ_GEOM)) {
      restore(mjs_asGeom(geom),
              {&mjModel::geom_pos, &mjModel::geom_quat, &mjModel::geom_size});
    }
    for (mjsElement* site : ChildrenOf(body, mjOBJ_SITE)) {
      restore(mjs_asSite(site),
              {&mjModel::site_pos, &mjModel::site_quat, &mjModel::site_size});
    }
    for (mjsElement* camera : ChildrenOf(body, mjOBJ_CAMERA))
      restore(mjs_asCamera(camera), {&mjModel::cam_pos, &mjModel::cam_quat});
    for (mjsElement* light : ChildrenOf(body, mjOBJ_LIGHT))
      RestoreLight(mjs_asLight(light), unscaled, alignment);
  }
  return absl::OkStatus();
}

absl::Status Settlement::Settle(mjSpec* spec, ModelPtr& first) {
  const bool fuses = spec->compiler.fusestatic;
  if (!fuses && !spec->compiler.discardvisual) return Compile(spec, first);
  for (mjsElement* geom : ElementsOf(spec, mjOBJ_GEOM)) {
    if (Weighs(mjs_asGeom(geom))) weighing_geoms_.insert(geom);
  }
  // The scaled model needs a first compilation of its own.
  const bool scales = spec->compiler.settotalmass > 0;
  if (scales) {
    SpecPtr copy;
    MJGRAD_RETURN_IF_ERROR(Copy(spec, copy));
    MJGRAD_RETURN_IF_ERROR(Compile(copy.get(), first));
  }
  const Parents unfused = FindParents(spec);
  const auto frames = ElementsOf(spec, mjOBJ_FRAME).size();
  ModelPtr unscaled;
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec, unscaled));
  // MuJoCo still lists the frames that it freed, and an edit would write there.
  if (ElementsOf(spec, mjOBJ_FRAME).size() != frames) {
    return absl::FailedPreconditionError(
        "a static body holds a <frame>, <replicate> or <attach>, and MuJoCo "
        "cannot edit the model after fusing it; set <compiler "
        "fusestatic=\"false\">");
  }

  RestoreInertials(unscaled.get(), unfused, spec);
  RestoreFittedGeoms(unscaled.get(), spec);
  spec->compiler.fusestatic = spec->compiler.discardvisual = false;
  MJGRAD_RETURN_IF_ERROR(RestorePoses(spec, unscaled.get(), fuses));
  if (!scales) first = std::move(unscaled);
  return absl::OkStatus();
}

absl::Status Settlement::FollowShapes(const Source& source,
                                      std::span<const Setting> settings) const {
  for (const Setting& setting : settings) {
    for (const int geom : setting.ShapedGeoms(source.m)) {
      const int id = source.m->geom_bodyid[geom];
      if (weighing_geoms_.contains(source.spec.element(mjOBJ_GEOM, geom)) &&
          id > 0 && !FollowsGeoms(source.spec.body(id)) &&
          !ChoosesInertial(settings, id))
        MJGRAD_RETURN_IF_ERROR(FollowGeom(source, geom));
    }
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
