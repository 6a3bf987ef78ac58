// Carries a loss's gradient back along a motion. With λ the gradient by the
// next state, each step's tape gives
//   (by x, by u, by θ) = ∂loss + [A B E]ᵀ λ + [C D F]ᵀ ∂loss/∂sensors.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_H_
#define MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/replay.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

class Adjoint {
 public:
  // The gradients go into `result`. `tangents` may be null if it has none by
  // parameters. All must outlive the use of this object.
  void Reset(const Policy& policy, const TangentMap* tangents,
             const RolloutResult& result);

  bool wanted() const;

  // What the steps' tapes need as inputs.
  ActiveInputs active_inputs() const;

  // Passes the motion's point, whose own loss has the gradient `loss`. Points
  // come last first, and the result is complete after point 0.
  absl::Status Pass(const Motion& motion, const LinearizedPoint& step,
                    const PointGradient& loss);

  // The largest entry of the gradient by any point's state.
  double largest_slope() const { return largest_slope_; }

 private:
  // The part of by_inputs_ that belongs to a group.
  std::span<double> By(const LinearizedPoint& step, InputGroup group);

  absl::Status Replay(const Motion& motion, const LinearizedPoint& step,
                      const PointGradient& loss);
  void StoreStep(int point, const LinearizedPoint& step);
  void StoreStart(const LinearizedPoint& step);

  const Policy* policy_ = nullptr;
  const TangentMap* tangents_ = nullptr;
  const RolloutResult* result_ = nullptr;
  SlotValues slots_;

  // The gradient by each input of the tape. The state's and the history's pass
  // through the step that wrote them, a step's own inputs' are stored and
  // cleared, and the parameters' add up.
  std::vector<double> by_inputs_;
  double largest_slope_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_ADJOINT_H_
