// What the way forward keeps for the way back, under a memory budget: the first
// steps' linearisations, and checkpoints from which to redo the others.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_MOTION_RECORD_H_
#define MJGRAD_PLUGIN_TRAJECTORY_MOTION_RECORD_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <deque>

#include "absl/status/statusor.h"
#include "plugin/trajectory/checkpoints.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

class MotionRecord {
 public:
  // `budget` is in bytes. Checkpoints take up to half of it.
  void Reset(const mjModel* m, int steps, std::size_t budget);

  // Saves the point at which `motion` has arrived. Returns the place for its
  // linearisation, which the caller must fill, or null if it is not to be kept.
  LinearizedPoint* Save(const Motion& motion);

  // Takes `motion` back to a saved point, and gives its linearisation. Points
  // visited last first cost at most one more simulation of the motion.
  absl::StatusOr<const LinearizedPoint*> Revisit(int point, Motion& motion);

 private:
  Checkpoints checkpoints_;
  std::deque<LinearizedPoint> kept_;  // Of the first num_kept_ steps.
  int num_kept_ = 0;
  std::size_t bytes_ = 0;
  std::size_t budget_ = 0;
  LinearizedPoint redone_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_MOTION_RECORD_H_
