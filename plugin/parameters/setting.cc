#include "plugin/parameters/setting.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/plain_attributes.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/soft/config.h"

namespace mjgrad::parameters {
namespace {

void StorePose(const Transform& pose, Numbers& numbers) {
  std::ranges::copy(pose.quat,
                    std::ranges::copy(pose.pos, numbers.begin()).out);
}

Transform ShiftOf(const Source& source, const Setting& setting) {
  const auto found =
      source.shifts.find(source.spec.element(setting.type, setting.id));
  return found != source.shifts.end() ? found->second : Transform();
}

void ReadInertial(const Source& source, Setting& setting) {
  const mjModel* m = source.m;
  setting.shift = Alignment(source, setting.id);
  const Inertial inertial = Inertial::OfBody(m, setting.id);
  setting.original[0] = inertial.mass;
  std::ranges::copy(inertial.com, &setting.original[kCom]);
  std::ranges::copy(inertial.tensor, &setting.original[kInertia]);
  mju_copy4(setting.axes.data(), m->body_iquat + 4 * setting.id);
}

bool IsMassless(const Source& source, int id) {
  const mjsBody* body = source.spec.body(id);
  return std::isnan(body->ipos[0]) &&
         source.m->body_mass[id] <= mjs_getCompiler(body->element)->boundmass &&
         mju_dist3(source.m->body_ipos + 3 * id, body->pos) == 0;
}

void ReadGeomShape(const Source& source, Setting& setting) {
  const mjModel* m = source.m;
  const int id = setting.id;
  const mjsGeom* geom = source.spec.geom(id);
  setting.shift = ShiftOf(source, setting);
  setting.frame = EnclosingFrames(geom->element) * setting.shift;
  Transform pose = setting.frame.Inverse() *
                   Transform::Of(m->geom_pos + 3 * id, m->geom_quat + 4 * id);
  if (std::isnan(geom->fromto[0])) {
    const Transform written = setting.shift.Inverse() * WrittenPose(geom);
    if (*mjs_getString(geom->meshname) != 0)
      setting.mesh = written.Inverse() * pose;
    pose = written;
  }
  StorePose(pose, setting.original);
  mju_copy3(&setting.original[kSize], m->geom_size + 3 * id);
}

void ReadSitePose(const Source& source, Setting& setting) {
  const mjModel* m = source.m;
  const int id = setting.id;
  setting.shift = ShiftOf(source, setting);
  setting.frame = Alignment(source, m->site_bodyid[id]).Inverse() *
                  EnclosingFrames(source.spec.element(mjOBJ_SITE, id)) *
                  setting.shift;
  StorePose(setting.frame.Inverse() *
                Transform::Of(m->site_pos + 3 * id, m->site_quat + 4 * id),
            setting.original);
  mju_copy3(&setting.original[kSize], m->site_size + 3 * id);
}

void ReadContact(const mjModel* m, Setting& setting) {
  const bool pair = setting.type == mjOBJ_PAIR;
  const int id = setting.id;
  Numbers& numbers = setting.original;
  numbers[0] = pair ? m->pair_friction[5 * id] : m->geom_friction[3 * id];
  if (pair && numbers[0] > 0)
    setting.anisotropy = m->pair_friction[5 * id + 1] / numbers[0];
  mju_copy(&numbers[kSolref],
           (pair ? m->pair_solref : m->geom_solref) + mjNREF * id, mjNREF);
  mju_copy(&numbers[kSolimp],
           (pair ? m->pair_solimp : m->geom_solimp) + mjNIMP * id, mjNIMP);
}

// −1 if the plugin has none.
double PluginRestitution(const mjModel* m) {
  const absl::StatusOr<ImpactSettings> settings = ImpactSettings::Of(m);
  return settings.ok() ? settings->restitution.value_or(-1) : -1;
}

double Restitution(const mjModel* m, mjtObj type, int id) {
  const int entry = FindRestitution(m, type, id);
  if (entry >= 0) return m->tuple_objprm[entry];
  return type == mjOBJ_GEOM || type == mjOBJ_PAIR ? PluginRestitution(m) : -1;
}

}  // namespace

Transform Transform::Of(const double* pos, const double* quat) {
  return {{pos[0], pos[1], pos[2]}, {quat[0], quat[1], quat[2], quat[3]}};
}

Transform Transform::operator*(const Transform& inner) const {
  Transform result;
  mju_mulPose(result.pos.data(), result.quat.data(), pos.data(), quat.data(),
              inner.pos.data(), inner.quat.data());
  return result;
}

Transform Transform::Inverse() const {
  Transform result;
  mju_negPose(result.pos.data(), result.quat.data(), pos.data(), quat.data());
  return result;
}

bool Transform::IsIdentity() const {
  return mju_norm3(pos.data()) < 1e-13 && mju_norm3(&quat[1]) < 1e-13 &&
         quat[0] > 0;
}

Transform EnclosingFrames(const mjsElement* element) {
  const mjsFrame* frame = mjs_getFrame(element);
  if (frame == nullptr) return {};
  return EnclosingFrames(frame->element) * WrittenPose(frame);
}

Transform Alignment(const Source& source, int body) {
  const mjModel* m = source.m;
  if (m->body_jntnum[body] != 1 ||
      m->jnt_type[m->body_jntadr[body]] != mjJNT_FREE)
    return {};
  const mjsBody* written = source.spec.body(body);
  const Transform alignment =
      (EnclosingFrames(written->element) * WrittenPose(written)).Inverse() *
      Transform::Of(m->body_pos + 3 * body, m->body_quat + 4 * body);
  return alignment.IsIdentity() ? Transform() : alignment;
}

int CountDofs(const mjModel* m, int joint) {
  const int type = m->jnt_type[joint];
  return type == mjJNT_FREE ? 6 : type == mjJNT_BALL ? 3 : 1;
}

int DrivenJoint(const mjModel* m, int actuator) {
  const int type = m->actuator_trntype[actuator];
  return type == mjTRN_JOINT || type == mjTRN_JOINTINPARENT
             ? m->actuator_trnid[2 * actuator]
             : -1;
}

bool DrivesActuator(const mjModel* m, int site) {
  for (int id = 0; id < m->nactuator; ++id) {
    const int type = m->actuator_trntype[id];
    const int* targets = m->actuator_trnid + 2 * id;
    const bool on_sites = type == mjTRN_SITE || type == mjTRN_SLIDERCRANK ||
                          (type == mjTRN_SO3 && targets[1] >= 0);
    if (on_sites && (targets[0] == site || targets[1] == site)) return true;
  }
  return false;
}

Servo ServoOf(const mjModel* m, int actuator) {
  const int type = m->actuator_gaintype[actuator];
  if (type == mjGAIN_PID) return Servo::kPid;
  if (type != mjGAIN_FIXED || m->actuator_biastype[actuator] != mjBIAS_AFFINE)
    return Servo::kNone;
  const double gain = m->actuator_gainprm[mjNGAIN * actuator];
  const double* bias = m->actuator_biasprm + mjNBIAS * actuator;
  if (gain == -bias[1]) return Servo::kPosition;
  return gain == -bias[2] && bias[1] == 0 ? Servo::kVelocity : Servo::kNone;
}

int FindRestitution(const mjModel* m, mjtObj type, int id) {
  return FindListedRestitution(m, type, id);
}

Setting Setting::Read(const Source& source, Group group, mjtObj type, int id) {
  const mjModel* m = source.m;
  Setting setting = {.group = group, .type = type, .id = id};
  Numbers& numbers = setting.original;
  switch (group) {
    case Group::kInertial:
      ReadInertial(source, setting);
      break;
    case Group::kBodyPose:
      setting.shift = ShiftOf(source, setting);
      setting.frame =
          EnclosingFrames(source.spec.element(type, id)) * setting.shift;
      StorePose(setting.shift.Inverse() * WrittenPose(source.spec.body(id)),
                numbers);
      setting.massless = IsMassless(source, id);
      break;
    case Group::kGeomShape:
      ReadGeomShape(source, setting);
      break;
    case Group::kContact:
      ReadContact(m, setting);
      break;
    case Group::kJoint: {
      const mjsJoint* joint = source.spec.joint(id);
      numbers = {joint->armature, joint->damping[0], joint->stiffness[0],
                 joint->frictionloss};
      break;
    }
    case Group::kGear:
      mju_copy(numbers.data(), source.spec.actuator(id)->gear, 6);
      break;
    case Group::kGains: {
      const double* bias = m->actuator_biasprm + mjNBIAS * id;
      numbers = {m->actuator_gainprm[mjNGAIN * id], 0 - bias[1], 0 - bias[2]};
      mju_copy3(&numbers[kBias], bias);
      setting.servo = ServoOf(m, id);
      break;
    }
    case Group::kRestitution:
      numbers[0] = Restitution(m, type, id);
      break;
    case Group::kImpact:
      numbers[0] = PluginRestitution(m);
      setting.instance = FindImpactPlugin(m);
      break;
    case Group::kSoft: {
      soft::Config config;
      soft::ReadConfig(m, id, config).IgnoreError();  // It has compiled.
      numbers = {config.material.young, config.material.poisson};
      break;
    }
    case Group::kGravity:
      mju_copy3(numbers.data(), m->opt.gravity);
      break;
    case Group::kSitePose:
      ReadSitePose(source, setting);
      break;
    case Group::kMeshScale:
      mju_copy3(numbers.data(), source.spec.mesh(id)->scale);
      break;
    case Group::kSensorGain:
    case Group::kSensorBias:
      numbers.fill(group == Group::kSensorGain ? 1 : 0);
      break;
    default:
      ReadPlain(source, setting);
  }
  setting.numbers = numbers;
  return setting;
}

Inertial Setting::ToInertial() const {
  Inertial result = {.mass = numbers[0]};
  mju_copy3(result.com.data(), &numbers[kCom]);
  mju_scl(result.tensor.data(), &numbers[kInertia],
          chosen[kInertia] ? 1 : numbers[0] / original[0], 6);
  return result;
}

std::vector<int> Setting::ShapedGeoms(const mjModel* m) const {
  if (group == Group::kGeomShape) return {id};
  std::vector<int> geoms;
  for (int geom = 0; group == Group::kMeshScale && geom < m->ngeom; ++geom) {
    if (m->geom_type[geom] == mjGEOM_MESH && m->geom_dataid[geom] == id)
      geoms.push_back(geom);
  }
  return geoms;
}

Transform Setting::CompiledPose() const {
  return frame * Transform::Of(numbers.data(), &numbers[kQuat]) * mesh;
}

void Setting::WriteContact(double* friction, double* solref,
                           double* solimp) const {
  friction[0] = numbers[0];
  if (type == mjOBJ_PAIR && chosen[0]) friction[1] = anisotropy * numbers[0];
  mju_copy(solref, &numbers[kSolref], mjNREF);
  mju_copy(solimp, &numbers[kSolimp], mjNIMP);
}

void Setting::WriteGains(double* gainprm, double* biasprm) const {
  if (chosen[kGain]) gainprm[0] = numbers[kGain];
  if (chosen[kKp]) biasprm[1] = -numbers[kKp];
  if (chosen[kKv]) biasprm[2] = -numbers[kKv];
  if (servo == Servo::kPosition) gainprm[0] = numbers[kKp];
  if (servo == Servo::kVelocity) gainprm[0] = numbers[kKv];
  for (int k = 0; k < 3; ++k) {
    if (chosen[kBias + k]) biasprm[k] = numbers[kBias + k];
  }
}

bool ChoosesInertial(std::span<const Setting> settings, int body) {
  return std::ranges::any_of(settings, [body](const Setting& setting) {
    return setting.group == Group::kInertial && setting.id == body;
  });
}

}  // namespace mjgrad::parameters
