#include "plugin/parameters/spec_writer.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "absl/strings/str_format.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {
namespace {

// inertiafromgeom="true" would override a fitted <inertial>. "auto" gives the
// same model once the ones that it was overriding are gone.
void AllowInertials(const Source& source) {
  mjsCompiler& compiler = source.spec.spec()->compiler;
  if (compiler.inertiafromgeom != mjINERTIAFROMGEOM_TRUE) return;
  compiler.inertiafromgeom = mjINERTIAFROMGEOM_AUTO;
  for (int id = 1; id < source.m->nbody; ++id) {
    mjsBody* body = source.spec.body(id);
    const bool overridden =
        source.m->body_geomnum[id] > 0 &&
        (body->mass != source.m->body_mass[id] ||
         mju_dist3(body->ipos, source.m->body_ipos + 3 * id) > 0);
    if (!overridden) continue;
    body->explicitinertial = false;
    body->ipos[0] = kUndefined;
  }
}

// The element's entry in the restitution tuple, which is added if need be.
double& RestitutionEntry(const SpecIndex& spec, const Setting& setting) {
  mjsElement* found =
      mjs_findElement(spec.spec(), mjOBJ_TUPLE, kRestitutionTupleName);
  mjsTuple* tuple =
      found != nullptr ? mjs_asTuple(found) : mjs_addTuple(spec.spec());
  if (found == nullptr) mjs_setName(tuple->element, kRestitutionTupleName);
  const std::string& name =
      *mjs_getName(spec.element(setting.type, setting.id));
  for (std::size_t i = 0; i < tuple->objname->size(); ++i) {
    if ((*tuple->objtype)[i] == setting.type && (*tuple->objname)[i] == name)
      return (*tuple->objprm)[i];
  }
  tuple->objtype->push_back(setting.type);
  tuple->objname->push_back(name);
  return tuple->objprm->emplace_back();
}

// The text has a fixed length, which keeps the model's sizes fixed.
void WriteAttribute(mjsElement* instance, const char* key, double value) {
  using Attributes = std::map<std::string, std::string, std::less<>>;
  mjsPlugin* plugin = mjs_asPlugin(instance);
  Attributes attributes =
      *static_cast<const Attributes*>(mjs_getPluginAttributes(plugin));
  attributes[key] = absl::StrFormat("%.16e", value);
  mjs_setPluginAttributes(plugin, &attributes);
}

// Principal axes, because the compiler diagonalises fullinertia only to 1e-6.
void WriteInertial(const Inertial& inertial, const double* axes,
                   const Transform& shift, mjsBody* body) {
  body->explicitinertial = true;
  body->mass = inertial.mass;
  Transform pose = Transform::Of(inertial.com.data(), axes);
  inertial.Diagonalize(body->inertia, pose.quat.data());
  pose = shift * pose;
  mju_copy3(body->ipos, pose.pos.data());
  mju_copy4(body->iquat, pose.quat.data());
  body->ialt.type = mjORIENTATION_QUAT;
  body->fullinertia[0] = kUndefined;
}

template <typename Spec>
void WritePose(const Setting& setting, Spec* spec) {
  const Transform pose = setting.shift * Transform::Of(setting.numbers.data(),
                                                       &setting.numbers[kQuat]);
  mju_copy3(spec->pos, pose.pos.data());
  mju_copy4(spec->quat, pose.quat.data());
  spec->alt.type = mjORIENTATION_QUAT;
}

template <typename Spec>
void WriteContact(const Setting& setting, Spec* spec) {
  setting.WriteContact(spec->friction, spec->solref, spec->solimp);
}

void WriteOne(const SpecIndex& spec, const Setting& setting) {
  const Numbers& numbers = setting.numbers;
  const int id = setting.id;
  switch (setting.group) {
    case Group::kInertial:
      WriteInertial(setting.ToInertial(), setting.axes.data(), setting.shift,
                    spec.body(id));
      break;
    case Group::kBodyPose:
      WritePose(setting, spec.body(id));
      break;
    case Group::kGeomShape:
      WritePose(setting, spec.geom(id));
      mju_copy3(spec.geom(id)->size, &numbers[kSize]);
      spec.geom(id)->fromto[0] = kUndefined;
      break;
    case Group::kContact:
      if (setting.type == mjOBJ_GEOM) {
        WriteContact(setting, spec.geom(id));
      } else {
        WriteContact(setting, mjs_asPair(spec.element(mjOBJ_PAIR, id)));
      }
      break;
    case Group::kJoint:
      spec.joint(id)->armature = numbers[kArmature];
      spec.joint(id)->damping[0] = numbers[kDamping];
      spec.joint(id)->stiffness[0] = numbers[kStiffness];
      spec.joint(id)->frictionloss = numbers[kLoss];
      break;
    case Group::kGear:
      mju_copy(spec.actuator(id)->gear, numbers.data(), 6);
      break;
    case Group::kGains:
      setting.WriteGains(spec.actuator(id)->gainprm,
                         spec.actuator(id)->biasprm);
      break;
    case Group::kRestitution:
      RestitutionEntry(spec, setting) = numbers[0];
      break;
    case Group::kImpact:
      WriteAttribute(spec.element(mjOBJ_PLUGIN, setting.instance),
                     "restitution", numbers[0]);
      break;
    case Group::kSoft:
      WriteAttribute(spec.element(mjOBJ_PLUGIN, id), "young", numbers[0]);
      WriteAttribute(spec.element(mjOBJ_PLUGIN, id), "poisson", numbers[1]);
      break;
    case Group::kGravity:
      mju_copy3(spec.spec()->option.gravity, numbers.data());
      break;
  }
}

// The body whose inertial frame the setting can move, or the world.
int ShiftedBody(const Source& source, const Setting& setting) {
  if (setting.group == Group::kInertial)
    return (setting.chosen >> kCom).any() ? setting.id : 0;
  if (setting.massless) return setting.id;
  if (setting.group != Group::kGeomShape) return 0;
  const int body = source.m->geom_bodyid[setting.id];
  const bool only_size = (setting.chosen << (kMaxNumbers - kSize)).none();
  const bool stays = !FollowsGeoms(source.spec.body(body)) ||
                     (only_size && source.m->body_geomnum[body] == 1);
  return stays ? 0 : body;
}

}  // namespace

bool FollowsGeoms(const mjsBody* body) {
  const int mode = mjs_getCompiler(body->element)->inertiafromgeom;
  return mode == mjINERTIAFROMGEOM_TRUE ||
         (mode == mjINERTIAFROMGEOM_AUTO && std::isnan(body->ipos[0]));
}

void WriteScaledMasses(const Source& scaled) {
  const SpecIndex& spec = scaled.spec;
  const mjModel* compiled = scaled.m;
  mjsCompiler& compiler = spec.spec()->compiler;
  if (compiler.settotalmass <= 0) return;
  compiler.settotalmass = -1;
  compiler.inertiafromgeom = mjINERTIAFROMGEOM_AUTO;
  compiler.boundmass = compiler.boundinertia = 0;  // They precede the scaling.
  for (int id = 1; id < compiled->nbody; ++id) {
    WriteInertial(Inertial::OfBody(compiled, id), compiled->body_iquat + 4 * id,
                  Alignment(scaled, id), spec.body(id));
  }
}

void MakeRoom(const Source& source, std::span<const Setting> settings) {
  for (const Setting& setting : settings) {
    if (setting.group == Group::kInertial) AllowInertials(source);
    if (setting.group == Group::kRestitution) WriteOne(source.spec, setting);
    // A simple body stores a diagonal mass matrix, which is smaller.
    if (const int body = ShiftedBody(source, setting); body > 0)
      source.spec.body(body)->simple = 0;
  }
}

void WriteOriginals(const Source& source, std::span<const Setting> settings) {
  for (Setting setting : settings) {
    // These may have no value in the source, and are no part of the compiler's
    // work.
    if (setting.group == Group::kRestitution || setting.group == Group::kImpact)
      continue;
    if (setting.group == Group::kInertial) AllowInertials(source);
    setting.numbers = setting.original;
    WriteOne(source.spec, setting);
  }
}

void Write(const SpecIndex& spec, std::span<const Setting> settings) {
  for (const Setting& setting : settings) WriteOne(spec, setting);
}

}  // namespace mjgrad::parameters
