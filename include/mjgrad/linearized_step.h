// A step that is taken and linearised once, and then gives its result, its
// matrices and any number of products. The conventions of transition.h apply.

#ifndef MJGRAD_LINEARIZED_STEP_H_
#define MJGRAD_LINEARIZED_STEP_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <span>

#include "mjgrad/export.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

// What to linearise besides the next state by the state and ctrl. Each part
// costs time.
struct StepScope {
  bool sensors = true;
  bool external = false;  // By the applied forces and the mocap poses.
};

// It keeps nothing of the model, the data or the workspace, so a trajectory can
// have one for each knot. Reusing one allocates nothing. One thread at a time
// may use it.
class MJGRAD_API LinearizedStep {
 public:
  // Empty until Linearize succeeds.
  LinearizedStep();
  ~LinearizedStep();
  LinearizedStep(LinearizedStep&&) noexcept;
  LinearizedStep& operator=(LinearizedStep&&) noexcept;

  // Takes the step that Transition differentiates. On failure this is empty.
  Status Linearize(const mjModel* m, mjData* d, const StepOptions& options,
                   const StepScope& scope, Workspace& workspace);

  // qpos, qvel and act after the step, as mj_setState takes them.
  std::span<const double> next_state() const;

  // At the step's start. Empty if they are not in the scope.
  std::span<const double> sensors() const;

  // Transition, TransitionJvp and TransitionVjp, without another step. Each
  // gives the workspace the report of Linearize. A part that is not in the
  // scope is an error.
  Status Jacobians(const TransitionJacobians& jacobians, Workspace& workspace);
  Status Jvp(const StepInputs<const double>& direction,
             const StepOutputs<double>& result, Workspace& workspace);
  Status Vjp(const StepOutputs<const double>& weights,
             const StepInputs<double>& result, Workspace& workspace);

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad

#endif  // MJGRAD_LINEARIZED_STEP_H_
