// Pinocchio's forward dynamics of a MuJoCo model's rigid bodies.

#ifndef MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_ABA_H_
#define MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_ABA_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <span>

#include "tools/benchmarks/pinocchio/peer_state.h"

namespace mjgrad::tools {

// Everything is in Pinocchio's coordinates.
class Aba {
 public:
  // The acceleration, and its nv × nv column-major derivatives.
  struct Output {
    std::span<const double> a, by_q, by_v, by_tau;
  };

  // Throws Error unless all joints are hinges or free.
  explicit Aba(const mjModel* m);
  ~Aba();

  // computeABADerivatives. The result lasts until the next call.
  Output Differentiate(const PeerState& input);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_ABA_H_
