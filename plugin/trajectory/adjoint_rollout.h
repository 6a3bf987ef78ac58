// A rollout and its backward pass. With λ the gradient by the next state, each
// step's tape gives
//   (by x, by u, by θ) = ∂loss + [A B E]ᵀ λ + [C D F]ᵀ ∂loss/∂sensors.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_ROLLOUT_H_
#define MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_ROLLOUT_H_

#include <mujoco/mujoco.h>

#include <deque>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/checkpoints.h"
#include "plugin/trajectory/forward_sensitivity.h"

namespace mjgrad {

class AdjointRollout {
 public:
  // The arguments' sizes must have been checked. `tangents` is null unless
  // the result has derivatives by parameters.
  absl::Status Run(const mjModel* m, const mjData* start,
                   const RolloutProblem& problem, const TangentMap* tangents,
                   ReportWriter& reporter, RolloutResult& result);

 private:
  absl::Status RunForward();
  absl::Status RunBackward();

  // Sets the controls of the point in the scratch data, and saves it.
  absl::Status Arrive(int point);

  // Moves the scratch data to the next point, and leaves the sensors of this
  // one in sensors_. It linearises the step if `kept` is not null.
  absl::Status Leave(int point, Linearization* kept);

  absl::Status Revisit(int point);
  absl::Status Linearize(int point, Linearization& step);
  absl::Status AddLoss(int point);
  absl::Status StepBack(int point, const Linearization& step);
  RolloutPoint Point(int point) const;

  const mjModel* m_ = nullptr;
  const mjData* start_ = nullptr;
  const RolloutProblem* problem_ = nullptr;
  const TangentMap* tangents_ = nullptr;
  ReportWriter* reporter_ = nullptr;
  RolloutResult* result_ = nullptr;
  bool differentiates_ = false;  // There is a backward pass.
  bool traces_sensors_ = false;

  ScratchData data_;
  Linearizer linearizer_;
  Checkpoints checkpoints_;
  ForwardSensitivity sensitivity_;
  std::deque<Linearization> kept_;  // Of the first num_kept_ steps.
  int num_kept_ = 0;
  Linearization redone_;
  State end_;
  SlotValues slots_;
  std::vector<double> sensors_;

  // Gradients: the loss's own at this point, then the totals.
  std::vector<double> loss_by_state_;
  std::vector<double> loss_by_ctrl_;
  std::vector<double> loss_by_sensors_;
  std::vector<double> by_state_;
  std::vector<double> by_next_state_;
  std::vector<double> by_ctrl_;
  std::vector<double> by_model_inputs_;
  double largest_input_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_ROLLOUT_H_
