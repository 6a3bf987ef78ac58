// Differences mjcb_sensor without running MuJoCo's dynamics again. Each column
// moves only the fields that the callback reads, along their tangents, and a
// column that moves nothing it reads is skipped.

#ifndef MJGRAD_PLUGIN_SENSORS_USER_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_USER_SENSORS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/sensors/followers.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

struct SensorReads;

class UserSensors {
 public:
  // Finds what the sensors `ids` read, unless that is `declared`, which may be
  // null.
  absl::Status FindReads(const Stage& stage, std::span<const int> ids,
                         const SensorReads* declared,
                         const DifferenceScheme& scheme);
  Fields::Set reads() const { return reads_; }

  // Then, unless that includes kOther, gives them their tangents. It does
  // nothing, and clears `followed`, if a field that they read has none.
  absl::Status Trace(const TracedResults& results, std::span<Var> sensordata,
                     bool& followed);

 private:
  // The user sensors that one call of the callback fills.
  struct Batch {
    std::vector<std::array<int, 2>> runs;  // Of sensordata: first and end.
    std::vector<int> cut_off;              // Those with a cutoff.
  };

  // Runs `work` with m_ and d_ set to the model and to the copy, at the
  // addresses that the callback must see.
  absl::Status WithCopy(const Stage& stage,
                        absl::FunctionRef<absl::Status()> work);

  void ListUserSensors(const mjModel* m);
  void Call() const;
  bool Unchanged(const Stage& stage) const;
  bool ReadsInputs(const Stage& stage, InputGroup group);
  void SkipIdleInputs(const Stage& stage);
  void MoveKinematics(const Stage& stage, int input, double step);
  absl::Status Difference(const Stage& stage);

  const mjModel* m_ = nullptr;
  mjData* d_ = nullptr;
  std::vector<int> rows_;         // Of those to difference, in sensordata.
  std::array<Batch, 3> batches_;  // By stage, from mjSTAGE_POS on.
  DifferenceScheme scheme_;
  bool probes_ = true;
  Fields::Set reads_ = 0;
  ScratchData copy_;
  FieldProbe probe_;
  Followers followers_;
  TracedInputs inputs_;  // The stage's, with those that are skipped constant.
  Differencer differencer_;
  std::vector<Var> outputs_;
  bool poses_moved_ = false;
  bool velocities_moved_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_USER_SENSORS_H_
