// Carries derivatives forward along a motion. With S the state's derivative by
// the parameters and the start, and P the model inputs', each step's tape gives
//   S' = A S + E P,   ∂sensors = C S + F P.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_FORWARD_SENSITIVITY_H_
#define MJGRAD_PLUGIN_TRAJECTORY_FORWARD_SENSITIVITY_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

class ForwardSensitivity {
 public:
  // `tangents` may be null if nothing is wanted by parameters.
  void Reset(const mjModel* m, const TangentMap* tangents,
             const RolloutJacobians& jacobians);

  bool wanted() const { return columns_ > 0; }
  bool wants_sensors() const {
    return !jacobians_.sensors_by_parameters.empty() ||
           !jacobians_.sensors_by_start.empty();
  }

  // Writes the matrices of a point, and moves on to the next.
  absl::Status Pass(int point, const LinearizedPoint& step);

 private:
  // Copies a point's matrix, of which each array takes its own columns.
  void Store(int point, std::span<const double> matrix,
             std::span<double> by_parameters, std::span<double> by_start) const;

  RolloutJacobians jacobians_;
  std::span<const TangentMap::Slope> slopes_;
  int state_size_ = 0;
  int parameter_columns_ = 0;     // They come first.
  int columns_ = 0;               // With padding.
  std::vector<double> state_;     // S
  std::vector<double> seeds_;     // A row for each of the tape's inputs.
  std::vector<Var> outputs_;      // Next state, sensors, changed history.
  std::vector<double> tangents_;  // A row for each of those.
  JacobianReplay replay_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_FORWARD_SENSITIVITY_H_
