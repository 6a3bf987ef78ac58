// Gradients of a loss over a whole motion, and batches of work across threads.
// The conventions of transition.h apply.
//
// A rollout takes the converged steps that Transition differentiates, so its
// gradient is exact for the motion that it returns. It does not call
// mjcb_control: use a Policy. It leaves the starting mjData as it was.
//
// Other callbacks get copies of that mjData. A derivative fails if one would
// act differently on the original. To find out, each call here briefly borrows
// the original, so your own threads must not read that meanwhile.

#ifndef MJGRAD_ROLLOUT_H_
#define MJGRAD_ROLLOUT_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <functional>
#include <span>

#include "mjgrad/export.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

// The motion at the start of one step. At the end of the motion, `step` is the
// number of steps and `ctrl` is still the last step's.
struct RolloutPoint {
  int step = 0;
  double time = 0;
  std::span<const double> qpos;
  std::span<const double> qvel;
  std::span<const double> act;
  std::span<const double> ctrl;
  std::span<const double> sensordata;  // Empty unless the problem uses sensors.

  // 3 nbody: the net impulse that rigid impacts give each body through its
  // contacts in this step, in N s and in the world frame. Sensors miss these.
  std::span<const double> impulse;
};

// Where a loss adds its gradient. It starts at zero.
struct PointGradient {
  std::span<double> state;       // nx; see AddQposGradient.
  std::span<double> ctrl;        // nu
  std::span<double> sensordata;  // As large as the point's.
  std::span<double> impulse;     // 3 nbody
};

// Returns the loss at one point. It is called once for each, in no fixed order.
using Loss = std::function<double(const RolloutPoint&, const PointGradient&)>;

// Closed-loop control: ctrl = the step's row of `controls` + a feedback term.
struct Policy {
  // Adds the feedback to `ctrl`. It sees no sensors or impulses yet. It may be
  // called again for the same point, and must then give the same result.
  std::function<void(const RolloutPoint&, std::span<double> ctrl)> control;

  // Given the loss's gradient by ctrl, adds (∂feedback/∂x)ᵀ times it to
  // `by_state`. Called once for each step, last first, so it can also add up
  // the gradient by the policy's own weights.
  std::function<void(const RolloutPoint&, std::span<const double> by_ctrl,
                     std::span<double> by_state)>
      backward;
};

// The inputs besides ctrl, with a row for each step. For an empty array, the
// value in the starting mjData holds throughout. The end of the motion still
// has the last step's.
struct ExternalInputs {
  std::span<const double> qfrc_applied;  // steps × nv
  std::span<const double> xfrc_applied;  // steps × 6 nbody
  std::span<const double> mocap_pos;     // steps × 3 nmocap
  std::span<const double> mocap_quat;    // steps × 4 nmocap
};

struct RolloutProblem {
  int steps = 0;
  std::span<const double> controls;  // steps × nu. Empty: the start's ctrl.
  Loss running_loss;                 // At points 0 to steps − 1. May be empty.
  Loss final_loss;                   // At point `steps`. May be empty.
  bool uses_sensors = false;
  Policy policy;
  StepOptions options;

  // In bytes. Steps keep their linearisation while it fits; the others are
  // simulated again from checkpoints. Time stays linear in `steps`.
  std::size_t memory_budget = std::size_t{128} << 20;

  // For derivatives by np model parameters. The rollout's model must then be
  // parameters->model(). The starting state is held fixed.
  const Parameters* parameters = nullptr;

  ExternalInputs external;

  // nq + nv + na, in place of the start's qpos, qvel and act. May be empty.
  std::span<const double> initial_state;
};

// Derivatives of the whole motion, for Gauss-Newton and multiple shooting: one
// matrix for each of the steps + 1 points. They are carried forward with the
// motion, and need no loss. The controls are held fixed, so there must be no
// policy.
struct RolloutJacobians {
  std::span<double> sensors_by_parameters;  // (steps + 1) × nsensordata × np
  std::span<double> sensors_by_start;       // (steps + 1) × nsensordata × nx
  std::span<double> states_by_parameters;   // (steps + 1) × nx × np
  std::span<double> states_by_start;        // (steps + 1) × nx × nx
};

// The caller owns the arrays. Without gradients there is no backward pass.
struct RolloutResult {
  std::span<double> by_start;     // nx
  std::span<double> by_controls;  // steps × nu
  std::span<double> states;       // (steps + 1) × (nq + nv + na)
  std::span<double> sensors;      // (steps + 1) × nsensordata

  double loss = 0;

  // The largest entry of the gradient by any step's state, over the largest
  // that the losses put in. Beyond about 1e5 the gradient is exact but of
  // little use, and the report says so.
  double growth = 0;

  std::span<double> by_parameters;  // np, by the parameters' coordinates.
  RolloutJacobians jacobians;

  // By applied forces that act throughout the motion.
  std::span<double> by_qfrc_applied;  // nv
  std::span<double> by_xfrc_applied;  // 6 nbody, force first as in mjData

  // By each step's own applied forces and mocap poses: a row for each step.
  ExternalJacobians by_external;
};

// Simulates from `start`. Delayed actuators and sensors first read its history,
// which derivatives hold fixed. A step that diverges, or a gradient that
// overflows, is an error that names the step. The report keeps the first 4096
// events.
MJGRAD_API Status Rollout(const mjModel* m, const mjData* start,
                          const RolloutProblem& problem, RolloutResult& result,
                          Workspace& workspace);

// Adds a gradient by qpos (nq entries) to one by the tangent state (at least
// nv).
MJGRAD_API Status AddQposGradient(const mjModel* m,
                                  std::span<const double> qpos,
                                  std::span<const double> by_qpos,
                                  std::span<double> by_state);

// The batches below use one thread for each workspace, and their results do not
// depend on how many there are. Callbacks must be safe to call from any of
// them. The first workspace's report gets every item's notes. If items fail,
// the error is the first one's, and the others still run. The first workspace
// keeps the threads for its next batch.

// Calls run(item, thread) once for each of `count` items. `thread` is the index
// of the workspace that the call may use.
MJGRAD_API Status ForEachInBatch(
    std::size_t count, std::span<Workspace> workspaces,
    const std::function<void(std::size_t item, std::size_t thread)>& run);

// `starts`, `problems` and `results` have one entry for each rollout.
MJGRAD_API Status RolloutBatch(const mjModel* m,
                               std::span<const mjData* const> starts,
                               std::span<const RolloutProblem> problems,
                               std::span<RolloutResult> results,
                               std::span<Workspace> workspaces);

// Transition at each knot of a trajectory. `states` is knots × (nq + nv + na)
// and `controls` is knots × nu. Knot k is k timesteps after `d`, which gives
// the other inputs. Each array in `jacobians` holds one matrix after another.
MJGRAD_API Status TransitionBatch(const mjModel* m, const mjData* d,
                                  std::span<const double> states,
                                  std::span<const double> controls,
                                  const StepOptions& options,
                                  const TransitionJacobians& jacobians,
                                  std::span<Workspace> workspaces);

// The same, with applied forces and mocap poses for each knot.
MJGRAD_API Status TransitionBatchWithInputs(
    const mjModel* m, const mjData* d, std::span<const double> states,
    std::span<const double> controls, const StepOptions& options,
    const TransitionJacobians& jacobians, std::span<Workspace> workspaces,
    const ExternalInputs& external);

}  // namespace mjgrad

#endif  // MJGRAD_ROLLOUT_H_
