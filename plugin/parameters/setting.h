// The MJCF attributes of one element that have to be written together, such as
// a body's <inertial>.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SETTING_H_
#define MJGRAD_PLUGIN_PARAMETERS_SETTING_H_

#include <mujoco/mujoco.h>

#include <array>
#include <bitset>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "plugin/parameters/inertial.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

// Each comment lists the group's numbers in order.
enum class Group {
  kInertial,     // mass, com (3), inertia (6)
  kBodyPose,     // pos (3), quat (4)
  kGeomShape,    // pos (3), quat (4), size (3)
  kContact,      // friction, solref (2), solimp (5); of a geom or a pair
  kJoint,        // armature, damping, stiffness, frictionloss
  kGear,         // gear (6)
  kGains,        // gain, kp, kv, bias (3)
  kRestitution,  // The element's entry in the restitution tuple.
  kImpact,       // The impact plugin's restitution.
  kSoft,         // young, poisson
  kGravity,      // gravity (3)
  kSitePose,     // pos (3), quat (4), size (3)
  kMeshScale,    // scale (3)
  kSensorGain,   // One for each of the sensor's readings. No MJCF attribute.
  kSensorBias,   // Likewise.

  // The rest are plain attributes (plain_attributes.h).
  kReference,      // ref, springref
  kTendon,         // stiffness, damping, springlength (2)
  kForceRange,     // The two limits, of an actuator, a joint or a tendon.
  kDelay,          // Of an actuator or a sensor.
  kTimeConstants,  // timeconst (2)
  kMotor,          // resistance, motorconst, inductance, cogging (3)
  kLugre,          // lugre (5)
  kThermal,        // thermal, without its time constant (5)
};

// Where a group's later attributes start.
inline constexpr int kCom = 1, kInertia = 4;
inline constexpr int kQuat = 3, kSize = 7;
inline constexpr int kSolref = 1, kSolimp = 3;
inline constexpr int kArmature = 0, kDamping = 1, kStiffness = 2, kLoss = 3;
inline constexpr int kGain = 0, kKp = 1, kKv = 2, kBias = 3;
inline constexpr int kSpringLength = 2;
inline constexpr int kResistance = 0, kInductance = 2, kCogging = 3;

inline constexpr int kMaxNumbers = 10;
using Numbers = std::array<double, kMaxNumbers>;

// An element of a model. Its type is mjOBJ_UNKNOWN for the model itself.
using Owner = std::pair<mjtObj, int>;

struct Transform {
  static Transform Of(const double* pos, const double* quat);
  Transform operator*(const Transform& inner) const;
  Transform Inverse() const;
  bool IsIdentity() const;  // To within rounding.

  std::array<double, 3> pos{};
  Quat quat = {1, 0, 0, 0};
};

// Of a body, geom or frame, however its orientation was written.
template <typename Spec>
Transform WrittenPose(const Spec* spec) {
  Transform pose = Transform::Of(spec->pos, spec->quat);
  const mjsCompiler* compiler = mjs_getCompiler(spec->element);
  mjs_resolveOrientation(pose.quat.data(),
                         static_cast<mjtByte>(compiler->degree),
                         compiler->eulerseq, &spec->alt);
  mju_normalize4(pose.quat.data());
  return pose;
}

Transform EnclosingFrames(const mjsElement* element);

// For an element whose parent was fused away, that parent's pose in the new
// one.
using Shifts = std::map<const mjsElement*, Transform>;

// What the settings start from: the spec, and its model with unscaled masses.
struct Source {
  const SpecIndex& spec;
  const mjModel* m;
  const Shifts& shifts;
};

// The frame that the compiler gives an aligned free body, in its written one.
Transform Alignment(const Source& source, int body);

enum class Servo {
  kNone,
  kPosition,  // gainprm[0] = −biasprm[1] = kp, and biasprm[2] = −kv.
  kVelocity,  // gainprm[0] = −biasprm[2] = kv.
  kPid,       // biasprm[1] = −kp and biasprm[2] = −kv.
};
Servo ServoOf(const mjModel* m, int actuator);

int CountDofs(const mjModel* m, int joint);

// The joint that an actuator drives directly, or −1.
int DrivenJoint(const mjModel* m, int actuator);

bool DrivesActuator(const mjModel* m, int site);

// The element's index in tuple_objprm, or −1 if it has no restitution there.
int FindRestitution(const mjModel* m, mjtObj type, int id);

struct Setting {
  static Setting Read(const Source& source, Group group, mjtObj type, int id);

  // Of kInertial. The mass scales the inertia, unless that is chosen too.
  Inertial ToInertial() const;

  // The geoms whose shape or pose it changes.
  std::vector<int> ShapedGeoms(const mjModel* m) const;

  // Of kBodyPose, kGeomShape and kSitePose: the pose in the compiled model.
  Transform CompiledPose() const;

  // These write kContact and kGains, whose arrays are alike in a spec and in a
  // model.
  void WriteContact(double* friction, double* solref, double* solimp) const;
  void WriteGains(double* gainprm, double* biasprm) const;

  Group group = Group::kGravity;
  mjtObj type = mjOBJ_UNKNOWN;
  int id = 0;
  Numbers original{};  // The source's.
  Numbers numbers{};
  std::bitset<kMaxNumbers> chosen;

  Transform shift;        // From the numbers' frame to the spec's.
  Transform frame;        // The <frame> elements around a pose, and the shift.
  Transform mesh;         // The offset that the compiler adds for a mesh.
  Quat axes{};            // The source's principal axes.
  double anisotropy = 1;  // A pair's second sliding friction over its first.
  bool massless = false;  // The compiler copies its pose to its inertial frame.
  double unit = 1;  // A plain attribute's MJCF unit, in the model's units.
  Servo servo = Servo::kNone;
  int instance = -1;  // The impact plugin's.
};

bool ChoosesInertial(std::span<const Setting> settings, int body);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SETTING_H_
