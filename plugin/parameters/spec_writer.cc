#include "plugin/parameters/spec_writer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/mujoco_data/plugin_attributes.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/plain_attributes.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/error_trap.h"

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

// mjs_findElement misses a tuple that was added since the last compilation.
mjsTuple* RestitutionTuple(mjSpec* spec) {
  for (mjsElement* element : ElementsOf(spec, mjOBJ_TUPLE)) {
    if (std::string_view(mjs_getString(mjs_getName(element))) ==
        kRestitutionTupleName)
      return mjs_asTuple(element);
  }
  mjsTuple* tuple = mjs_addTuple(spec);
  mjs_setName(tuple->element, kRestitutionTupleName);
  return tuple;
}

// An mjSpec's tuple cannot be read through MuJoCo's C interface, so it is
// written whole: the entries that `m` has, changed or extended by the settings.
void WriteRestitutions(mjSpec* spec, const mjModel* m,
                       std::span<const Setting> settings) {
  struct Entry {
    int type;
    int id;
    double value;
  };
  const auto is_restitution = [](const Setting& setting) {
    return setting.group == Group::kRestitution;
  };
  if (std::ranges::none_of(settings, is_restitution)) return;
  std::vector<Entry> entries;
  const int own = mj_name2id(m, mjOBJ_TUPLE, kRestitutionTupleName);
  for (int k = 0; own >= 0 && k < m->tuple_size[own]; ++k) {
    const int i = m->tuple_adr[own] + k;
    entries.push_back(
        {m->tuple_objtype[i], m->tuple_objid[i], m->tuple_objprm[i]});
  }
  for (const Setting& setting : settings) {
    if (!is_restitution(setting)) continue;
    auto entry = std::ranges::find_if(entries, [&](const Entry& listed) {
      return listed.type == setting.type && listed.id == setting.id;
    });
    if (entry == entries.end())
      entry = entries.insert(entry, {setting.type, setting.id});
    entry->value = setting.numbers[0];
  }

  mjsTuple* tuple = RestitutionTuple(spec);
  std::vector<int> types;
  std::vector<double> values;
  mjs_setStringVec(tuple->objname, "");
  for (const Entry& entry : entries) {
    const char* name = mj_id2name(m, entry.type, entry.id);
    mjs_appendString(tuple->objname, name != nullptr ? name : "");
    types.push_back(entry.type);
    values.push_back(entry.value);
  }
  mjs_setInt(tuple->objtype, types.data(), types.size());
  mjs_setDouble(tuple->objprm, values.data(), values.size());
}

// Likewise whole, from `m`. The text has a fixed length, which keeps the
// model's sizes fixed.
absl::Status WritePlugin(const SpecIndex& spec, const mjModel* m,
                         const Setting& setting) {
  const bool soft = setting.group == Group::kSoft;
  if (!soft && setting.group != Group::kImpact) return absl::OkStatus();
  const int instance = soft ? setting.id : setting.instance;
  PluginAttributes attributes = ReadAttributes(m, instance);
  attributes[soft ? "young" : "restitution"] =
      absl::StrFormat("%.16e", setting.numbers[0]);
  if (soft)
    attributes["poisson"] = absl::StrFormat("%.16e", setting.numbers[1]);
  return WriteAttributes(attributes,
                         mjs_asPlugin(spec.element(mjOBJ_PLUGIN, instance)));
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
    case Group::kRestitution:  // See WriteRestitutions and WritePlugin.
    case Group::kImpact:
    case Group::kSoft:
    case Group::kSensorGain:  // MJCF has no place for these two.
    case Group::kSensorBias:
      break;
    case Group::kGravity:
      mju_copy3(spec.spec()->option.gravity, numbers.data());
      break;
    case Group::kSitePose:
      WritePose(setting, spec.site(id));
      mju_copy3(spec.site(id)->size, &numbers[kSize]);
      spec.site(id)->fromto[0] = kUndefined;
      break;
    case Group::kMeshScale:
      mju_copy3(spec.mesh(id)->scale, numbers.data());
      break;
    default:
      WritePlain(setting, spec);
  }
}

// The bodies whose inertial frame the setting can move.
std::vector<int> ShiftedBodies(const Source& source, const Setting& setting) {
  if (setting.massless ||
      (setting.group == Group::kInertial && (setting.chosen >> kCom).any()))
    return {setting.id};
  const bool only_size = (setting.chosen << (kMaxNumbers - kSize)).none();
  std::vector<int> bodies;
  for (const int geom : setting.ShapedGeoms(source.m)) {
    const int body = source.m->geom_bodyid[geom];
    const bool stays = !FollowsGeoms(source.spec.body(body)) ||
                       (only_size && source.m->body_geomnum[body] == 1);
    if (body > 0 && !stays) bodies.push_back(body);
  }
  return bodies;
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

void MakeRoom(const Source& source, std::span<const Setting> settings,
              std::span<const int> shifted) {
  WriteRestitutions(source.spec.spec(), source.m, settings);
  // A simple body stores a diagonal mass matrix, which is smaller.
  for (const int body : shifted) source.spec.body(body)->simple = 0;
  for (const Setting& setting : settings) {
    if (setting.group == Group::kInertial) AllowInertials(source);
    for (const int body : ShiftedBodies(source, setting))
      source.spec.body(body)->simple = 0;
  }
}

absl::Status WriteOriginals(const Source& source,
                            std::span<const Setting> settings) {
  for (Setting setting : settings) {
    // These may have no value in the source, and are no part of the compiler's
    // work.
    if (setting.group == Group::kRestitution || setting.group == Group::kImpact)
      continue;
    if (setting.group == Group::kInertial) AllowInertials(source);
    setting.numbers = setting.original;
    WriteOne(source.spec, setting);
    MJGRAD_RETURN_IF_ERROR(WritePlugin(source.spec, source.m, setting));
  }
  return absl::OkStatus();
}

absl::Status Write(const SpecIndex& spec, const mjModel* m,
                   std::span<const Setting> settings) {
  WriteRestitutions(spec.spec(), m, settings);
  for (const Setting& setting : settings) {
    WriteOne(spec, setting);
    MJGRAD_RETURN_IF_ERROR(WritePlugin(spec, m, setting));
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
