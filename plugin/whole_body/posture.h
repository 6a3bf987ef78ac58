// The kinematics of a caller's state, on private data. The caller's
// derived fields, stack and sleep state are neither read nor written.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_POSTURE_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_POSTURE_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/whole_body.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad {

class Posture {
 public:
  // Takes qvel and the mocap poses. Both arguments must outlive the calls
  // below.
  absl::Status Bind(const mjModel* m, const mjData* source);

  // Runs mj_kinematics and mj_comPos at the source's qpos, moved along qvel for
  // `time` seconds.
  void Place(double time = 0);

  // Like Place(), but faster: of the geoms it places only those in `frames`.
  void PlaceFrames(std::span<const Frame> frames);

  // Like Place(), and also finds mj_forward's qacc without mjcb_control.
  absl::Status PlaceAndAccelerate();

  // The model with sleep disabled, and the private data.
  const mjModel* m() const { return model_; }
  mjData* d() const { return scratch_.get(); }

 private:
  const mjModel* model_ = nullptr;
  const mjData* source_ = nullptr;
  mjModel awake_model_{};
  ScratchData scratch_;
  std::vector<double> state_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_POSTURE_H_
