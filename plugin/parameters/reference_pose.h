// A model at qpos0, and the constants that mj_setConst takes from that pose
// alone: tendons' lengths, and the anchors of equalities. Unlike mj_setConst,
// it is linear in the model's size, and ignores no offset however small.

#ifndef MJGRAD_PLUGIN_PARAMETERS_REFERENCE_POSE_H_
#define MJGRAD_PLUGIN_PARAMETERS_REFERENCE_POSE_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "absl/status/status.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad::parameters {

// The elements whose MJCF leaves a constant to the compiler.
struct AutomaticElements {
  std::vector<int> spring_lengths;  // Tendons.
  std::vector<int> welds;           // Equalities without a relpose.
};

class ReferencePose {
 public:
  // Both arguments must outlive the use of this object.
  absl::Status Reset(mjModel* m, const AutomaticElements& automatic);

  // Finds the poses, tendons and actuators' moments, and writes the constants.
  absl::Status Place();

  // After Place: the moments alone, for new gears; and the factor of M.
  absl::Status Transmit();
  absl::Status Factor();

  mjData* d() const { return data_.get(); }

 private:
  mjModel View();
  void WriteSpringLengths() const;
  void WriteAnchors() const;

  mjModel* m_ = nullptr;
  const AutomaticElements* automatic_ = nullptr;
  ScratchData data_;
  std::vector<mjtByte> apart_;  // No frame counts as the same as another.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_REFERENCE_POSE_H_
