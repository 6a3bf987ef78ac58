// Finds which of mjData's results a callback reads, by disturbing groups of
// them in a copy. A function that this leaves exactly unchanged has, almost
// surely, no slope by any of them.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_FIELD_PROBE_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_FIELD_PROBE_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace mjgrad {

// Sets of mjData's results, as bits. field_probe.cc lists the arrays in each.
struct Fields {
  using Set = std::uint32_t;

  static constexpr Set kMotionSensors = 1 << 0;  // Before mjSTAGE_ACC.
  static constexpr Set kForceSensors = 1 << 1;

  static constexpr Set kPoses = 1 << 2;
  static constexpr Set kCenters = 1 << 3;
  static constexpr Set kVelocities = 1 << 4;
  static constexpr Set kMomenta = 1 << 5;
  static constexpr Set kAttachments = 1 << 6;

  static constexpr Set kTendons = 1 << 7;
  static constexpr Set kActuators = 1 << 8;
  static constexpr Set kAcceleration = 1 << 9;
  static constexpr Set kBias = 1 << 10;
  static constexpr Set kPassive = 1 << 11;
  static constexpr Set kConstraint = 1 << 12;
  static constexpr Set kRowForces = 1 << 13;
  static constexpr Set kContacts = 1 << 14;
  static constexpr Set kExternalWrenches = 1 << 15;
  static constexpr Set kBodyDynamics = 1 << 16;

  static constexpr Set kOther = 1 << 17;

  static constexpr Set kSensors = kMotionSensors | kForceSensors;
  // These are recomputed from the poses. The others follow tangents.
  static constexpr Set kKinematics =
      kPoses | kCenters | kVelocities | kMomenta | kAttachments;

  // User sensors are in no group: they are the callback's results.
  static Set OfSensor(const mjModel* m, int id) {
    if (m->sensor_type[id] == mjSENS_USER) return 0;
    return m->sensor_needstage[id] == mjSTAGE_ACC ? kForceSensors
                                                  : kMotionSensors;
  }
};

// Copies the state, the inputs, qacc and sensordata between private mjData.
void CopyInputs(const mjData* from, mjData* to);

// Copies the results too. Unlike mj_copyData, it leaves out the plugins' own
// memory and the solver's statistics, which are most of a small model's data.
void CopyResults(const mjData* from, mjData* to);

class FieldProbe {
 public:
  // `copy` must equal `nominal`, and is left disturbed. `unchanged` evaluates
  // the callback on it. Each number moves by up to `size` × (1 + its own size).
  // The search ends as soon as it meets kOther.
  Fields::Set Find(const mjModel* m, const mjData* nominal, mjData* copy,
                   double size, absl::FunctionRef<bool()> unchanged);

  // Moves all the results in `d`, as Find does.
  void DisturbAll(const mjModel* m, mjData* d, double size);

  // Fixed numbers between 0.5 and 1, with no simple relation among them.
  std::span<const double> Noise(std::size_t count);

 private:
  struct Array {
    Fields::Set group;
    const double* nominal;
    double* copy;
    std::size_t size;
  };

  // Neighbouring arrays of one group in mjData's buffer, counted in doubles.
  struct Run {
    Fields::Set group;
    std::ptrdiff_t first;
    std::ptrdiff_t end;
  };

  void ListRuns(const mjModel* m, const mjData* d);
  void ListArrays(const mjModel* m, const mjData* nominal, mjData* copy);
  void Disturb(Fields::Set groups);
  void Restore(Fields::Set groups) const;
  Fields::Set Search(Fields::Set groups, absl::FunctionRef<bool()> unchanged);

  std::string sizes_;  // Those of the model that runs_ describes.
  std::vector<Run> runs_;
  std::vector<Array> arrays_;
  std::vector<double> noise_;
  Fields::Set present_ = 0;  // The groups that have any entries.
  double size_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_FIELD_PROBE_H_
