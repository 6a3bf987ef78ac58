#include "plugin/parameters/plain_attributes.h"

#include <mujoco/mujoco.h>

#include <array>
#include <numbers>

#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad::parameters {
namespace {

// Where each of a setting's numbers is stored.
using Places = std::array<double*, kMaxNumbers>;

// These arrays are alike in a spec and in a model.
Places ActuatorPlaces(Group group, double* dynprm, double* gainprm,
                      double* biasprm, double* forcerange, double* delay) {
  switch (group) {
    case Group::kTimeConstants:
      return {dynprm, dynprm + 1};
    case Group::kMotor:
      return {gainprm, gainprm + 1, dynprm, biasprm, biasprm + 1, biasprm + 2};
    case Group::kLugre:
      return {dynprm + 5, dynprm + 6, biasprm + 3, biasprm + 4, biasprm + 5};
    case Group::kThermal:
      return {dynprm + 2, dynprm + 3, gainprm + 2, gainprm + 3, dynprm + 4};
    case Group::kForceRange:
      return {forcerange, forcerange + 1};
    default:
      return {delay};
  }
}

Places PlacesIn(const SpecIndex& spec, const Setting& setting) {
  mjsElement* element = spec.element(setting.type, setting.id);
  const bool range = setting.group == Group::kForceRange;
  if (mjsJoint* joint = mjs_asJoint(element)) {
    if (range) return {joint->actfrcrange, joint->actfrcrange + 1};
    return {&joint->ref, &joint->springref};
  }
  if (mjsTendon* tendon = mjs_asTendon(element)) {
    if (range) return {tendon->actfrcrange, tendon->actfrcrange + 1};
    return {tendon->stiffness, tendon->damping, tendon->springlength,
            tendon->springlength + 1};
  }
  if (mjsSensor* sensor = mjs_asSensor(element)) return {&sensor->delay};
  mjsActuator* actuator = mjs_asActuator(element);
  return ActuatorPlaces(setting.group, actuator->dynprm, actuator->gainprm,
                        actuator->biasprm, actuator->forcerange,
                        &actuator->delay);
}

Places PlacesIn(mjModel* m, const Setting& setting) {
  const int id = setting.id;
  const bool range = setting.group == Group::kForceRange;
  const auto pair = [id](double* array) {
    return Places{array + 2 * id, array + 2 * id + 1};
  };
  switch (setting.type) {
    case mjOBJ_JOINT:
      if (range) return pair(m->jnt_actfrcrange);
      return {m->qpos0 + m->jnt_qposadr[id],
              m->qpos_spring + m->jnt_qposadr[id]};
    case mjOBJ_TENDON:
      if (range) return pair(m->tendon_actfrcrange);
      return {m->tendon_stiffness + id, m->tendon_damping + id,
              m->tendon_lengthspring + 2 * id,
              m->tendon_lengthspring + 2 * id + 1};
    case mjOBJ_SENSOR:
      return {m->sensor_delay + id};
    case mjOBJ_ACTUATOR:
      return ActuatorPlaces(setting.group, m->actuator_dynprm + mjNDYN * id,
                            m->actuator_gainprm + mjNGAIN * id,
                            m->actuator_biasprm + mjNBIAS * id,
                            m->actuator_forcerange + 2 * id,
                            m->actuator_delay + id);
    default:
      RefuseUnknown("element type", setting.type);
  }
}

void WritePlaces(const Setting& setting, const Places& places, double unit) {
  const Numbers& numbers = setting.numbers;
  for (int k = 0; k < kMaxNumbers; ++k) {
    if (setting.chosen[k]) *places[k] = unit * numbers[k];
  }
  // MuJoCo stores a motor's electrical time constant.
  if (setting.group == Group::kMotor)
    *places[kInductance] = numbers[kInductance] / numbers[kResistance];
  // One rest length is both ends of the dead band.
  if (setting.group == Group::kTendon && setting.chosen[kSpringLength] &&
      setting.original[kSpringLength] == setting.original[kSpringLength + 1])
    *places[kSpringLength + 1] = numbers[kSpringLength];
}

}  // namespace

void ReadPlain(const Source& source, Setting& setting) {
  const Places places = PlacesIn(source.spec, setting);
  Numbers& numbers = setting.original;
  for (int k = 0; k < kMaxNumbers && places[k] != nullptr; ++k)
    numbers[k] = *places[k];
  if (setting.group == Group::kMotor)
    numbers[kInductance] *= numbers[kResistance];
  if (setting.group == Group::kTendon) {  // The spec may leave it automatic.
    mju_copy(&numbers[kSpringLength],
             source.m->tendon_lengthspring + 2 * setting.id, 2);
  }
  if (setting.group == Group::kReference &&
      source.m->jnt_type[setting.id] == mjJNT_HINGE &&
      mjs_getCompiler(source.spec.element(mjOBJ_JOINT, setting.id))->degree)
    setting.unit = std::numbers::pi / 180;
}

void WritePlain(const Setting& setting, const SpecIndex& spec) {
  WritePlaces(setting, PlacesIn(spec, setting), 1);
}

void WritePlain(const Setting& setting, mjModel* m) {
  WritePlaces(setting, PlacesIn(m, setting), setting.unit);
}

}  // namespace mjgrad::parameters
