// Crocoddyl's step of a floating robot whose feet are pinned to the ground.

#ifndef MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_STANCE_H_
#define MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_STANCE_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <span>

#include "tools/benchmarks/pinocchio/peer_state.h"

namespace mjgrad::tools {

// IntegratedActionModelEuler over DifferentialActionModelContactFwdDynamics,
// with a point contact under each foot and no cost.
class Stance {
 public:
  // `feet` are spheres.
  Stance(const mjModel* m, std::span<const int> feet);
  ~Stance();

  // calc and calcDiff.
  void Differentiate(const PeerState& state);

  // The feet's total upward force in the last call, in N.
  double Support() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_STANCE_H_
