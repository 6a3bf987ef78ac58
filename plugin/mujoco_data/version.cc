// Known values are listed by name, since a release may add one anywhere in an
// enum. Sensors need no list: those without a formula are differenced.
// tests/architecture/ checks that no enum which mjgrad reads is missing here.

#include "plugin/mujoco_data/version.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

using ValueSet = std::uint64_t;

constexpr ValueSet SetOf(auto... values) {
  return ((ValueSet{1} << values) | ...);
}

bool Contains(ValueSet set, unsigned value) {
  return value < 64 && ((set >> value) & 1) != 0;
}

constexpr unsigned kKnownStates =
    mjSTATE_TIME | mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT | mjSTATE_HISTORY |
    mjSTATE_WARMSTART | mjSTATE_CTRL | mjSTATE_QFRC_APPLIED |
    mjSTATE_XFRC_APPLIED | mjSTATE_EQ_ACTIVE | mjSTATE_MOCAP_POS |
    mjSTATE_MOCAP_QUAT | mjSTATE_USERDATA | mjSTATE_PLUGIN;

constexpr unsigned kKnownDisableFlags =
    mjDSBL_CONSTRAINT | mjDSBL_EQUALITY | mjDSBL_FRICTIONLOSS | mjDSBL_LIMIT |
    mjDSBL_CONTACT | mjDSBL_SPRING | mjDSBL_DAMPER | mjDSBL_GRAVITY |
    mjDSBL_CLAMPCTRL | mjDSBL_WARMSTART | mjDSBL_FILTERPARENT |
    mjDSBL_ACTUATION | mjDSBL_REFSAFE | mjDSBL_SENSOR | mjDSBL_MIDPHASE |
    mjDSBL_EULERDAMP | mjDSBL_AUTORESET | mjDSBL_NATIVECCD | mjDSBL_ISLAND |
    mjDSBL_MULTICCD;

constexpr unsigned kKnownEnableFlags = mjENBL_OVERRIDE | mjENBL_ENERGY |
                                       mjENBL_FWDINV | mjENBL_INVDISCRETE |
                                       mjENBL_SLEEP | mjENBL_DIAGEXACT;

// A port must list every flag and state component of the version that it
// verifies.
static_assert(mjVERSION_HEADER != kVerifiedMujoco ||
              (std::popcount(kKnownStates) == mjNSTATE &&
               std::popcount(kKnownDisableFlags) == mjNDISABLE &&
               std::popcount(kKnownEnableFlags) == mjNENABLE));

constexpr ValueSet kKnownJoints =
    SetOf(mjJNT_FREE, mjJNT_BALL, mjJNT_SLIDE, mjJNT_HINGE);

// Other code compares these with < and >, or subtracts them.
static_assert(std::ranges::is_sorted(std::array{
    mjGEOM_PLANE, mjGEOM_HFIELD, mjGEOM_SPHERE, mjGEOM_CAPSULE,
    mjGEOM_ELLIPSOID, mjGEOM_CYLINDER, mjGEOM_BOX, mjGEOM_MESH, mjGEOM_SDF}));
static_assert(std::ranges::is_sorted(std::array{mjJNT_FREE, mjJNT_BALL,
                                                mjJNT_SLIDE, mjJNT_HINGE}));
static_assert(mjSTAGE_POS == mjSTAGE_NONE + 1 &&
              mjSTAGE_VEL == mjSTAGE_POS + 1 && mjSTAGE_ACC == mjSTAGE_VEL + 1);
static_assert(mjSENS_FRAMEYAXIS == mjSENS_FRAMEXAXIS + 1 &&
              mjSENS_FRAMEZAXIS == mjSENS_FRAMEYAXIS + 1);

// Before 3.12 a DC motor had other inputs and gains.
constexpr ValueSet MotorIfKnown(int value) {
  return mjVERSION_HEADER >= 3012000 ? SetOf(value) : 0;
}

struct KnownOption {
  const char* name;
  int mjOption::* value;
  ValueSet known;
};

constexpr KnownOption kKnownOptions[] = {
    {"integrator", &mjOption::integrator,
     SetOf(mjINT_EULER, mjINT_RK4, mjINT_IMPLICIT, mjINT_IMPLICITFAST)},
    {"cone", &mjOption::cone, SetOf(mjCONE_PYRAMIDAL, mjCONE_ELLIPTIC)},
    {"jacobian", &mjOption::jacobian,
     SetOf(mjJAC_DENSE, mjJAC_SPARSE, mjJAC_AUTO)},
    {"solver", &mjOption::solver, SetOf(mjSOL_PGS, mjSOL_CG, mjSOL_NEWTON)}};

struct KnownTypes {
  mjtObj element;
  const char* attribute;
  mjtSize mjModel::* count;
  int* mjModel::* values;
  ValueSet known;
};

constexpr KnownTypes kKnownTypes[] = {
    {mjOBJ_GEOM, "type", &mjModel::ngeom, &mjModel::geom_type,
     SetOf(mjGEOM_PLANE, mjGEOM_HFIELD, mjGEOM_SPHERE, mjGEOM_CAPSULE,
           mjGEOM_ELLIPSOID, mjGEOM_CYLINDER, mjGEOM_BOX, mjGEOM_MESH,
           mjGEOM_SDF)},
    {mjOBJ_SITE, "type", &mjModel::nsite, &mjModel::site_type,
     SetOf(mjGEOM_SPHERE, mjGEOM_CAPSULE, mjGEOM_ELLIPSOID, mjGEOM_CYLINDER,
           mjGEOM_BOX)},
    {mjOBJ_EQUALITY, "type", &mjModel::neq, &mjModel::eq_type,
     SetOf(mjEQ_CONNECT, mjEQ_WELD, mjEQ_JOINT, mjEQ_TENDON, mjEQ_FLEX,
           mjEQ_FLEXVERT, mjEQ_FLEXSTRAIN)},
    {mjOBJ_EQUALITY, "objtype", &mjModel::neq, &mjModel::eq_objtype,
     SetOf(mjOBJ_UNKNOWN, mjOBJ_BODY, mjOBJ_SITE, mjOBJ_JOINT, mjOBJ_TENDON,
           mjOBJ_FLEX)},
    {mjOBJ_SENSOR, "datatype", &mjModel::nsensor, &mjModel::sensor_datatype,
     SetOf(mjDATATYPE_REAL, mjDATATYPE_POSITIVE, mjDATATYPE_AXIS,
           mjDATATYPE_QUATERNION)},
    {mjOBJ_SENSOR, "needstage", &mjModel::nsensor, &mjModel::sensor_needstage,
     SetOf(mjSTAGE_NONE, mjSTAGE_POS, mjSTAGE_VEL, mjSTAGE_ACC)},
    {mjOBJ_ACTUATOR, "transmission", &mjModel::nactuator,
     &mjModel::actuator_trntype,
     SetOf(mjTRN_JOINT, mjTRN_JOINTINPARENT, mjTRN_SLIDERCRANK, mjTRN_TENDON,
           mjTRN_SITE, mjTRN_BODY, mjTRN_SO3)},
    {mjOBJ_ACTUATOR, "dyntype", &mjModel::nactuator, &mjModel::actuator_dyntype,
     SetOf(mjDYN_NONE, mjDYN_INTEGRATOR, mjDYN_FILTER, mjDYN_FILTEREXACT,
           mjDYN_MUSCLE, mjDYN_PID, mjDYN_USER) |
         MotorIfKnown(mjDYN_DCMOTOR)},
    {mjOBJ_ACTUATOR, "gaintype", &mjModel::nactuator,
     &mjModel::actuator_gaintype,
     SetOf(mjGAIN_FIXED, mjGAIN_AFFINE, mjGAIN_MUSCLE, mjGAIN_SO3, mjGAIN_PID,
           mjGAIN_USER) |
         MotorIfKnown(mjGAIN_DCMOTOR)},
    {mjOBJ_ACTUATOR, "biastype", &mjModel::nactuator,
     &mjModel::actuator_biastype,
     SetOf(mjBIAS_NONE, mjBIAS_AFFINE, mjBIAS_MUSCLE, mjBIAS_SO3, mjBIAS_USER) |
         MotorIfKnown(mjBIAS_DCMOTOR)}};

constexpr ValueSet kKnownWraps = SetOf(mjWRAP_JOINT, mjWRAP_PULLEY, mjWRAP_SITE,
                                       mjWRAP_SPHERE, mjWRAP_CYLINDER);

constexpr ValueSet kKnownSharedFrames =
    SetOf(mjSAMEFRAME_NONE, mjSAMEFRAME_BODY, mjSAMEFRAME_INERTIA,
          mjSAMEFRAME_BODYROT, mjSAMEFRAME_INERTIAROT);

constexpr ValueSet kKnownCharts = SetOf(mjCHART_EXPMAP, mjCHART_QUAT);
constexpr int kKnownInputs =
    mjINPUT_POS | mjINPUT_VEL | mjINPUT_FF | mjINPUT_VOLTAGE | mjINPUT_NONE;

constexpr ValueSet kKnownContactData =
    SetOf(mjCONDATA_FOUND, mjCONDATA_FORCE, mjCONDATA_TORQUE, mjCONDATA_DIST,
          mjCONDATA_POS, mjCONDATA_NORMAL, mjCONDATA_TANGENT);

// MuJoCo's headers have no names for these values.
constexpr ValueSet kKnownInterps = SetOf(0, 1, 2);     // zoh, linear, cubic
constexpr ValueSet kKnownReduces = SetOf(0, 1, 2, 3);  // none … netforce

absl::Status Unknown(const auto&... what) {
  return absl::UnimplementedError(absl::StrCat(
      "mjgrad does not know ", what..., " in MuJoCo ", mj_versionString()));
}

absl::Status UnknownFlag(unsigned flags, const char* kind,
                         std::span<const char* const> names) {
  const unsigned bit = std::countr_zero(flags);
  if (bit < names.size()) return Unknown("the flag ", names[bit]);
  return Unknown("bit ", bit, " of the ", kind);
}

// Each of these two returns the attribute with an unknown value, or null.
const char* UnknownInActuator(const mjModel* m, int id) {
  const int inputs = m->actuator_ctrlspec[id];
  if (m->actuator_gaintype[id] == mjGAIN_SO3 ? !Contains(kKnownCharts, inputs)
                                             : (inputs & ~kKnownInputs) != 0)
    return "input";
  return Contains(kKnownInterps, m->actuator_history[2 * id + 1]) ? nullptr
                                                                  : "interp";
}

const char* UnknownInSensor(const mjModel* m, int id) {
  if (m->sensor_type[id] == mjSENS_CONTACT) {
    const int* options = m->sensor_intprm + mjNSENS * id;
    if ((options[0] & ~kKnownContactData) != 0) return "data";
    if (!Contains(kKnownReduces, options[1])) return "reduce";
  }
  return Contains(kKnownInterps, m->sensor_history[2 * id + 1]) ? nullptr
                                                                : "interp";
}

}  // namespace

absl::Status CheckMujocoVersion() {
  if (mj_version() == mjVERSION_HEADER) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "mjgrad was built for MuJoCo %d.%d.%d, but MuJoCo %s is loaded; use the "
      "MuJoCo that it was built with, or build it again",
      mjVERSION_HEADER / 1000000, mjVERSION_HEADER / 1000 % 1000,
      mjVERSION_HEADER % 1000, mj_versionString()));
}

absl::Status CheckKnownState(const mjModel* m) {
  const auto refuse = [](const absl::Status& unknown) {
    return absl::FailedPreconditionError(unknown.message());
  };
  for (int bit = 0; bit < mjNSTATE; ++bit) {
    if (!Contains(kKnownStates, bit) && mj_stateSize(m, 1 << bit) > 0)
      return refuse(Unknown("the state component 1 << ", bit));
  }
  for (int id = 0; id < m->njnt; ++id) {
    if (!Contains(kKnownJoints, m->jnt_type[id]))
      return refuse(Unknown("the type of ", Element{m, mjOBJ_JOINT, id}));
  }
  return absl::OkStatus();
}

absl::Status CheckKnownFeatures(const mjModel* m) {
  for (const auto& [name, value, known] : kKnownOptions) {
    if (!Contains(known, m->opt.*value))
      return Unknown(name, " number ", m->opt.*value);
  }
  if (const unsigned flags = m->opt.disableflags & ~kKnownDisableFlags)
    return UnknownFlag(flags, "disableflags", mjDISABLESTRING);
  if (const unsigned flags = m->opt.enableflags & ~kKnownEnableFlags)
    return UnknownFlag(flags, "enableflags", mjENABLESTRING);
  for (const auto& [element, attribute, count, values, known] : kKnownTypes) {
    for (int id = 0; id < m->*count; ++id) {
      if (!Contains(known, (m->*values)[id]))
        return Unknown("the ", attribute, " of ", Element{m, element, id});
    }
  }
  for (int id = 0; id < m->nactuator; ++id) {
    if (const char* attribute = UnknownInActuator(m, id))
      return Unknown("the ", attribute, " of ", Element{m, mjOBJ_ACTUATOR, id});
  }
  for (int id = 0; id < m->nsensor; ++id) {
    if (const char* attribute = UnknownInSensor(m, id))
      return Unknown("the ", attribute, " of ", Element{m, mjOBJ_SENSOR, id});
  }
  for (int id = 0; id < m->nbody; ++id) {
    if (!Contains(kKnownSharedFrames, m->body_sameframe[id]))
      return Unknown("the inertial frame of ", Element{m, mjOBJ_BODY, id});
  }
  for (int id = 0; id < m->ntendon; ++id) {
    for (const int type :
         std::span(m->wrap_type + m->tendon_adr[id], m->tendon_num[id])) {
      if (!Contains(kKnownWraps, type))
        return Unknown("the path of ", Element{m, mjOBJ_TENDON, id});
    }
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
