#include "plugin/parameters/property.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/parameters/chart.h"
#include "plugin/parameters/setting.h"
#include "plugin/soft/config.h"

namespace mjgrad::parameters {
namespace {

constexpr std::string_view kXyz = "x y z";
constexpr std::string_view kWxyz = "w x y z";
constexpr std::string_view kReadings = "0 1 2 3 4 5 6 7 8 9";
constexpr Chart::Kind kRotation = Chart::Kind::kRotation;

constexpr auto kProperties = [] {
  using enum Group;
  return std::to_array<Property>({
      {"body", "mass", mjOBJ_BODY, kInertial, 0, ""},
      {"body", "com", mjOBJ_BODY, kInertial, kCom, kXyz},
      {"body", "inertia", mjOBJ_BODY, kInertial, kInertia, "xx yy zz xy xz yz",
       Chart::Kind::kInertia},
      {"body", "pos", mjOBJ_BODY, kBodyPose, 0, kXyz},
      {"body", "quat", mjOBJ_BODY, kBodyPose, kQuat, kWxyz, kRotation},
      {"geom", "pos", mjOBJ_GEOM, kGeomShape, 0, kXyz},
      {"geom", "quat", mjOBJ_GEOM, kGeomShape, kQuat, kWxyz, kRotation},
      {"geom", "size", mjOBJ_GEOM, kGeomShape, kSize, "0 1 2"},
      {"geom", "friction", mjOBJ_GEOM, kContact, 0, ""},
      {"geom", "solref", mjOBJ_GEOM, kContact, kSolref, "0 1"},
      {"geom", "solimp", mjOBJ_GEOM, kContact, kSolimp, "0 1 2 3 4"},
      {"geom", "restitution", mjOBJ_GEOM, kRestitution, 0, ""},
      {"site", "pos", mjOBJ_SITE, kSitePose, 0, kXyz},
      {"site", "quat", mjOBJ_SITE, kSitePose, kQuat, kWxyz, kRotation},
      {"mesh", "scale", mjOBJ_MESH, kMeshScale, 0, kXyz},
      {"pair", "friction", mjOBJ_PAIR, kContact, 0, ""},
      {"pair", "solref", mjOBJ_PAIR, kContact, kSolref, "0 1"},
      {"pair", "solimp", mjOBJ_PAIR, kContact, kSolimp, "0 1 2 3 4"},
      {"pair", "restitution", mjOBJ_PAIR, kRestitution, 0, ""},
      {"joint", "armature", mjOBJ_JOINT, kJoint, kArmature, ""},
      {"joint", "damping", mjOBJ_JOINT, kJoint, kDamping, ""},
      {"joint", "stiffness", mjOBJ_JOINT, kJoint, kStiffness, ""},
      {"joint", "frictionloss", mjOBJ_JOINT, kJoint, kLoss, ""},
      {"joint", "restitution", mjOBJ_JOINT, kRestitution, 0, ""},
      {"joint", "ref", mjOBJ_JOINT, kReference, 0, ""},
      {"joint", "springref", mjOBJ_JOINT, kReference, 1, ""},
      {"joint", "actuatorfrcrange", mjOBJ_JOINT, kForceRange, 0, "0 1"},
      {"tendon", "stiffness", mjOBJ_TENDON, kTendon, 0, ""},
      {"tendon", "damping", mjOBJ_TENDON, kTendon, 1, ""},
      {"tendon", "springlength", mjOBJ_TENDON, kTendon, kSpringLength, "0 1"},
      {"tendon", "actuatorfrcrange", mjOBJ_TENDON, kForceRange, 0, "0 1"},
      {"tendon", "restitution", mjOBJ_TENDON, kRestitution, 0, ""},
      {"actuator", "gear", mjOBJ_ACTUATOR, kGear, 0, "0 1 2 3 4 5"},
      {"actuator", "gain", mjOBJ_ACTUATOR, kGains, kGain, ""},
      {"actuator", "bias", mjOBJ_ACTUATOR, kGains, kBias, "0 1 2"},
      {"actuator", "kp", mjOBJ_ACTUATOR, kGains, kKp, ""},
      {"actuator", "kv", mjOBJ_ACTUATOR, kGains, kKv, ""},
      {"actuator", "timeconst", mjOBJ_ACTUATOR, kTimeConstants, 0, "0 1"},
      {"actuator", "forcerange", mjOBJ_ACTUATOR, kForceRange, 0, "0 1"},
      {"actuator", "delay", mjOBJ_ACTUATOR, kDelay, 0, ""},
      {"actuator", "resistance", mjOBJ_ACTUATOR, kMotor, kResistance, ""},
      {"actuator", "motorconst", mjOBJ_ACTUATOR, kMotor, 1, ""},
      {"actuator", "inductance", mjOBJ_ACTUATOR, kMotor, kInductance, ""},
      {"actuator", "cogging", mjOBJ_ACTUATOR, kMotor, kCogging, "0 1 2"},
      {"actuator", "lugre", mjOBJ_ACTUATOR, kLugre, 0, "0 1 2 3 4"},
      {"actuator", "thermal", mjOBJ_ACTUATOR, kThermal, 0, "0 1 3 4 5"},
      {"sensor", "gain", mjOBJ_SENSOR, kSensorGain, 0, kReadings},
      {"sensor", "bias", mjOBJ_SENSOR, kSensorBias, 0, kReadings},
      {"sensor", "delay", mjOBJ_SENSOR, kDelay, 0, ""},
      {"soft", "young", mjOBJ_PLUGIN, kSoft, 0, ""},
      {"soft", "poisson", mjOBJ_PLUGIN, kSoft, 1, ""},
      {"option", "gravity", mjOBJ_UNKNOWN, kGravity, 0, kXyz},
      {"impact", "restitution", mjOBJ_UNKNOWN, kImpact, 0, ""},
  });
}();

// The functions named Why… return the reason that an element lacks a property,
// or nothing.

std::string_view WhyNoPose(const mjModel* m, int body) {
  if (body == 0) return "the world does not move";
  if (m->body_mocapid[body] >= 0)
    return "a mocap body takes its pose from mjData";
  const int joint = m->body_jntadr[body];
  if (joint < 0 || m->jnt_type[joint] != mjJNT_FREE) return {};
  return "a free body's pose is its starting state, so differentiate by that";
}

std::string_view WhyNoGain(const mjModel* m, int actuator, int number) {
  const Servo servo = ServoOf(m, actuator);
  if (m->actuator_plugin[actuator] >= 0) return "a plugin gives its force";
  if (number == kKp) {
    return servo == Servo::kPosition || servo == Servo::kPid
               ? ""
               : "it is not a position servo";
  }
  if (number == kKv) return servo == Servo::kNone ? "it is not a servo" : "";
  if (servo != Servo::kNone) return "a servo's gains are kp and kv";
  if (number == kBias) {
    return m->actuator_biastype[actuator] == mjBIAS_AFFINE
               ? ""
               : "its biastype is not affine";
  }
  return m->actuator_gaintype[actuator] == mjGAIN_FIXED
             ? ""
             : "its gaintype is not fixed";
}

std::string_view WhyNoRestitution(const mjModel* m, mjtObj type, int id) {
  if ((type == mjOBJ_JOINT && !m->jnt_limited[id]) ||
      (type == mjOBJ_TENDON && !m->tendon_limited[id]))
    return "it has no limit";
  if (FindRestitution(m, type, id) >= 0) return {};
  if (FindImpactPlugin(m) < 0) return "the model has no mjgrad.impact plugin";
  return mj_id2name(m, type, id) == nullptr ? "it needs a name for that" : "";
}

// A mesh's frame follows its principal axes, which jump at equal moments.
std::string_view WhyNoScale(const Source& source, int mesh) {
  const mjModel* m = source.m;
  const std::string_view name =
      mjs_getString(mjs_getName(source.spec.element(mjOBJ_MESH, mesh)));
  bool used = false;
  for (int geom = 0; geom < m->ngeom; ++geom) {
    if (mjs_getString(source.spec.geom(geom)->meshname) != name) continue;
    used = true;
    if (m->geom_type[geom] != mjGEOM_MESH)
      return "a primitive or an SDF is made from it";
    if (m->geom_fluid[mjNFLUID * geom] > 0) return "its geom has a fluidshape";
    for (int i = 0; i < m->nsensor; ++i) {
      if (m->sensor_type[i] >= mjSENS_FRAMEPOS &&
          m->sensor_type[i] <= mjSENS_FRAMEANGACC &&
          ((m->sensor_objtype[i] == mjOBJ_GEOM && m->sensor_objid[i] == geom) ||
           (m->sensor_reftype[i] == mjOBJ_GEOM && m->sensor_refid[i] == geom)))
        return "a sensor reads its geom's frame, so put that sensor on a site";
    }
  }
  return used ? "" : "no geom uses it";
}

std::string_view WhyNoDelay(const mjModel* m, mjtObj type, int id) {
  if (type == mjOBJ_SENSOR && (m->sensor_type[id] == mjSENS_USER ||
                               m->sensor_type[id] == mjSENS_PLUGIN))
    return "MuJoCo does not delay a user or plugin sensor";
  const int* format =
      (type == mjOBJ_SENSOR ? m->sensor_history : m->actuator_history) + 2 * id;
  return format[0] > 1 && format[1] != 0
             ? ""
             : "a delay has a slope only with an nsample that covers it, and "
               "interp=\"linear\" or \"cubic\"";
}

// A state that the motor lacks cannot be added: the model's sizes would change.
std::string_view WhyNoMotorConstant(const mjModel* m, const Property& property,
                                    int id) {
  const double* dynprm = m->actuator_dynprm + mjNDYN * id;
  if (m->actuator_gaintype[id] != mjGAIN_DCMOTOR) return "it is not a dcmotor";
  const bool given = property.group == Group::kLugre     ? dynprm[5] > 0
                     : property.group == Group::kThermal ? dynprm[2] > 0
                     : property.first == kInductance     ? dynprm[0] > 0
                                                         : true;
  return given ? "" : "this adds a state, so the MJCF must give it a value";
}

std::string_view WhyNoTimeConstant(const mjModel* m, int id) {
  const int type = m->actuator_dyntype[id];
  return m->actuator_plugin[id] < 0 &&
                 (type == mjDYN_FILTER || type == mjDYN_FILTEREXACT ||
                  type == mjDYN_MUSCLE)
             ? ""
             : "it has no filter; the MJCF must give it one, as that adds a "
               "state";
}

bool LimitsForce(const mjModel* m, mjtObj type, int id) {
  if (type == mjOBJ_JOINT) return m->jnt_actfrclimited[id];
  if (type == mjOBJ_TENDON) return m->tendon_actfrclimited[id];
  return m->actuator_forcelimited[id];
}

std::string_view WhyNot(const Source& source, const Property& property,
                        int id) {
  const mjModel* m = source.m;
  switch (property.group) {
    case Group::kInertial:
      return id > 0 && m->body_mass[id] > 0
                 ? ""
                 : "it has no mass to start from, so give it an <inertial>";
    case Group::kBodyPose:
      return WhyNoPose(m, id);
    case Group::kGeomShape:
      return property.first != kSize ||
                     (m->geom_type[id] >= mjGEOM_SPHERE &&
                      *mjs_getString(source.spec.geom(id)->meshname) == '\0')
                 ? ""
                 : "only a solid primitive that is not fitted to a mesh has "
                   "one";
    case Group::kJoint:
      return (property.first == kDamping || property.first == kStiffness) &&
                     source.spec.joint(id)->springdamper[0] > 0
                 ? "springdamper sets it"
                 : "";
    case Group::kGear:
      return m->actuator_trntype[id] == mjTRN_BODY ||
                     m->actuator_trntype[id] == mjTRN_SO3
                 ? "its transmission has none"
                 : "";
    case Group::kGains:
      return WhyNoGain(m, id, property.first);
    case Group::kRestitution:
      return WhyNoRestitution(m, property.type, id);
    case Group::kImpact:
      return FindImpactPlugin(m) < 0 ? "the model has no mjgrad.impact plugin"
                                     : "";
    case Group::kSoft:
      return mjp_getPluginAtSlot(m->plugin[id])->name == soft::kPluginName
                 ? ""
                 : "it is not an instance of mjgrad.soft";
    case Group::kMeshScale:
      return WhyNoScale(source, id);
    case Group::kSensorGain:
    case Group::kSensorBias:
      return m->sensor_dim[id] > kMaxNumbers ? "it has over 10 readings" : "";
    case Group::kReference:
      return CountDofs(m, id) > 1 ? "only a hinge or a slide has one" : "";
    case Group::kForceRange:
      return LimitsForce(m, property.type, id) ? "" : "its force has no limit";
    case Group::kDelay:
      return WhyNoDelay(m, property.type, id);
    case Group::kTimeConstants:
      return WhyNoTimeConstant(m, id);
    case Group::kMotor:
    case Group::kLugre:
    case Group::kThermal:
      return WhyNoMotorConstant(m, property, id);
    case Group::kContact:
    case Group::kGravity:
    case Group::kSitePose:
    case Group::kTendon:
      break;
  }
  return {};
}

int CountGears(const mjModel* m, int actuator) {
  const int type = m->actuator_trntype[actuator];
  if (type == mjTRN_SITE) return 6;
  if (type != mjTRN_JOINT && type != mjTRN_JOINTINPARENT) return 1;
  return CountDofs(m, m->actuator_trnid[2 * actuator]);
}

int CountSizes(int geom_type) {
  if (geom_type == mjGEOM_SPHERE) return 1;
  return geom_type == mjGEOM_CAPSULE || geom_type == mjGEOM_CYLINDER ? 2 : 3;
}

Interval Unbounded(double unit) { return {.unit = unit > 0 ? unit : 1}; }

Interval WithSignOf(double value) {
  return value < 0 ? Interval{.high = 0} : Interval{.low = 0};
}

Interval ContactInterval(const Numbers& numbers, int number) {
  constexpr Interval kImpedance = {mjMINIMP, mjMAXIMP};
  constexpr std::array<Interval, mjNIMP> kSolimps = {
      kImpedance, kImpedance, {.low = 0}, kImpedance, {.low = 1}};
  if (number >= kSolimp) return kSolimps[number - kSolimp];
  return WithSignOf(number >= kSolref ? numbers[kSolref] : 1);
}

}  // namespace

std::span<const Property> AllProperties() { return kProperties; }

absl::StatusOr<int> CountNumbers(const Source& source, const Property& property,
                                 int id) {
  const std::string_view reason = WhyNot(source, property, id);
  if (!reason.empty()) return absl::InvalidArgumentError(reason);
  if (property.group == Group::kGear) return CountGears(source.m, id);
  if (property.group == Group::kGeomShape && property.first == kSize)
    return CountSizes(source.m->geom_type[id]);
  const mjModel* m = source.m;
  if (property.suffixes == kReadings) return m->sensor_dim[id];
  if (property.group == Group::kTimeConstants &&
      m->actuator_dyntype[id] != mjDYN_MUSCLE)
    return 1;
  if (property.group == Group::kTendon &&
      m->tendon_lengthspring[2 * id] == m->tendon_lengthspring[2 * id + 1])
    return 1;
  return 1 + static_cast<int>(std::ranges::count(property.suffixes, ' '));
}

Interval IntervalOf(const mjModel* m, const Setting& setting, int number) {
  constexpr Interval kPositive = {.low = 0};
  const Numbers& numbers = setting.numbers;
  switch (setting.group) {
    case Group::kInertial: {
      // The COM moves in units of the radius of gyration.
      const double* inertia = &setting.original[kInertia];
      const double moment = (inertia[0] + inertia[1] + inertia[2]) / 2;
      return number == 0 ? kPositive
                         : Unbounded(std::sqrt(moment / setting.original[0]));
    }
    case Group::kBodyPose:
    case Group::kGeomShape:
    case Group::kSitePose:
      return number >= kSize ? kPositive : Unbounded(m->stat.meansize);
    case Group::kContact:
      return ContactInterval(numbers, number);
    case Group::kJoint:
    case Group::kDelay:
    case Group::kTimeConstants:
    case Group::kLugre:
      return kPositive;
    case Group::kMeshScale:
    case Group::kSensorGain:
    case Group::kForceRange:
      return WithSignOf(numbers[number]);
    case Group::kSensorBias:
      return Unbounded(std::abs(numbers[number]));
    case Group::kReference:
      return Unbounded(m->jnt_type[setting.id] == mjJNT_HINGE
                           ? 1 / setting.unit
                           : m->stat.meansize);
    case Group::kTendon:
      // A fixed tendon's length is a sum of joint positions, of either sign.
      return number >= kSpringLength &&
                     m->wrap_type[m->tendon_adr[setting.id]] == mjWRAP_JOINT
                 ? Unbounded(std::abs(numbers[number]))
                 : kPositive;
    case Group::kMotor:
      if (number == kCogging + 2) return Unbounded(1);  // A phase, in rad.
      return number < kCogging ? kPositive
                               : Unbounded(std::abs(numbers[number]));
    case Group::kThermal:
      return number < 2 ? kPositive : Unbounded(std::abs(numbers[number]));
    case Group::kGear:
      return Unbounded(mju_norm(numbers.data(), 6));
    case Group::kGains:
      if (number >= kBias) return Unbounded(std::abs(numbers[number]));
      return number == kGain ? WithSignOf(numbers[kGain]) : kPositive;
    case Group::kRestitution:
    case Group::kImpact:
      return {0, 1};
    case Group::kSoft:
      return number == 0 ? kPositive : Interval{0, 0.5};
    case Group::kGravity:
      break;
  }
  return Unbounded(mju_norm3(numbers.data()));
}

}  // namespace mjgrad::parameters
