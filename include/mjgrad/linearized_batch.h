// A batch of motions as one function with products, for automatic
// differentiation: PyTorch and JAX are thin layers over this.
//
// Each environment maps a row of inputs to a row of outputs:
//   inputs   qpos, qvel and act; ctrl for each action; then, as the problem
//            chooses, qfrc_applied, xfrc_applied, mocap_pos and mocap_quat,
//            each for each action; and the parameters' coordinates.
//   outputs  qpos, qvel and act after each action; then the sensors of each.
// Unlike elsewhere, derivatives are by these very numbers, with four for a
// quaternion. The steps are those of Rollout, and threads work as in
// RolloutBatch.

#ifndef MJGRAD_LINEARIZED_BATCH_H_
#define MJGRAD_LINEARIZED_BATCH_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <memory>
#include <span>

#include "mjgrad/export.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

struct BatchProblem {
  enum class Sensors { kNone, kBeforeAction, kAfterAction };

  int environments = 0;
  int actions = 1;
  int substeps = 1;  // Steps for each action.
  Sensors sensors = Sensors::kNone;
  StepOptions options;

  // Which inputs the rows have. The others are those in the mjData.
  bool qfrc_applied = false;
  bool xfrc_applied = false;
  bool mocap_pos = false;
  bool mocap_quat = false;

  // Gives each environment its own coordinates, and a copy of the model there.
  // The batch's model must be parameters->model(). A call may move them and put
  // them back, so nothing else may use them meanwhile.
  Parameters* parameters = nullptr;

  // An environment that diverges is then no error. Its states are that in the
  // mjData, and its sensors and derivatives are zero.
  bool masks_divergence = false;

  // In bytes. Steps keep their linearisation while all the batches of the
  // process together hold less than this. Products linearise the others again.
  std::size_t memory_budget = std::size_t{128} << 20;
};

// One thread at a time may use it. The model and the parameters must outlive
// it.
class MJGRAD_API LinearizedBatch {
 public:
  // Empty until Run succeeds.
  LinearizedBatch();
  ~LinearizedBatch();
  LinearizedBatch(LinearizedBatch&&) noexcept;
  LinearizedBatch& operator=(LinearizedBatch&&) noexcept;

  // The length of a row.
  static std::size_t InputSize(const mjModel* m, const BatchProblem& problem);
  static std::size_t OutputSize(const mjModel* m, const BatchProblem& problem);

  // Simulates. `inputs` and `outputs` have a row for each environment, and `d`
  // gives the time and all that they leave out.
  Status Run(const mjModel* m, const mjData* d, const BatchProblem& problem,
             std::span<const double> inputs, std::span<double> outputs,
             std::span<Workspace> workspaces);

  bool diverged(int environment) const;

  // Products with J = ∂outputs/∂inputs. An array may hold any number of batches
  // of rows, one after another. Entries that are not finite are no error: they
  // make NaN of what they reach in their own row. A step that is linearised
  // again and ends elsewhere, as after an edit to the model, is an error. The
  // report is that of Run and of all products so far.

  // result = J directions.
  Status Jvp(std::span<const double> directions, std::span<double> result,
             std::span<Workspace> workspaces);

  // result = Jᵀ weights.
  Status Vjp(std::span<const double> weights, std::span<double> result,
             std::span<Workspace> workspaces);

  // result = ∇²(weights · outputs) directions, differenced as in hessian.h.
  Status Hvp(std::span<const double> weights,
             std::span<const double> directions, std::span<double> result,
             std::span<Workspace> workspaces);

  // RolloutResult::growth in the last Vjp, or NaN before the first.
  double growth(int environment) const;

  // Hands the linearisations on to later batches. Products still work.
  void Release();

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad

#endif  // MJGRAD_LINEARIZED_BATCH_H_
