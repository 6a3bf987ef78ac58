// Derivatives of one simulation step.
//
// Conventions, here and in every other header:
//   * The state x = (q, v, act) has nx = 2 nv + na entries. Positions are in
//     the tangent space of mj_integratePos and mj_differentiatePos.
//   * Matrices are row-major and rows are outputs. An empty span is not
//     computed; any other must have exactly the size stated.
//   * Sensors are those at the step's start. Spatial vectors are angular
//     first, and quaternions are (w, x, y, z).
//   * No call needs a prior mj_forward, and only StepToi changes the state in
//     `d`. On failure the outputs hold NaN.

#ifndef MJGRAD_TRANSITION_H_
#define MJGRAD_TRANSITION_H_

#include <mujoco/mujoco.h>

#include <span>

#include "mjgrad/export.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

struct SensorOptions;  // In mjgrad/sensors.h.

struct StepOptions {
  // Differentiate StepToi instead of mj_step. They are the same step when the
  // model has the mjgrad.impact plugin.
  bool time_of_impact = false;

  // For the parts that use finite differences.
  double eps = 1e-6;
  bool centered = true;
  // Give the step's mean slope across the contacts and limits that switch or
  // stiffen within it, in place of the slope at one point. The motion is the
  // same. With `time_of_impact`, this covers the crossings that are too slow to
  // be events.
  bool smooth = false;
  // In m. Lets a contact that the motion misses by up to this distance pull on
  // the smoothed derivative. It needs `smooth`.
  double reach = 0;

  // Which sensors to differentiate, and what is known about user sensors. It
  // may be null, and must outlive the call.
  const SensorOptions* sensors = nullptr;
};

// Derivatives of an output with n entries by the inputs besides x and ctrl.
struct ExternalJacobians {
  std::span<double> qfrc_applied;  // n × nv
  std::span<double> xfrc_applied;  // n × 6 nbody, force first as in mjData
  // n × 6 nmocap: position, then rotation in the mocap body's frame.
  std::span<double> mocap;
};

// δx' = A δx + B δu and δsensors = C δx + D δu.
struct TransitionJacobians {
  std::span<double> A;  // nx × nx
  std::span<double> B;  // nx × nu
  std::span<double> C;  // nsensordata × nx
  std::span<double> D;  // nsensordata × nu
  ExternalJacobians next_state_by;
  ExternalJacobians sensors_by;
};

// The analytic derivative of one step, with its constraint solve converged.
// What has no analytic form falls back to differences, and the workspace's
// report says so. mjcb_control is called once, and what it writes is held
// fixed.
MJGRAD_API Status Transition(const mjModel* m, mjData* d,
                             const StepOptions& options,
                             const TransitionJacobians& jacobians,
                             Workspace& workspace);

// The same derivative by differences of whole converged steps: the reference.
MJGRAD_API Status TransitionByDifferences(const mjModel* m, mjData* d,
                                          const StepOptions& options,
                                          const TransitionJacobians& jacobians,
                                          Workspace& workspace);

// mj_step with contact and limit events resolved at their time of impact.
MJGRAD_API Status StepToi(const mjModel* m, mjData* d, Workspace& workspace);

// A vector over a step's inputs, and one over its outputs.
template <typename T>
struct StepInputs {
  std::span<T> state;  // nx
  std::span<T> ctrl;   // nu
};
template <typename T>
struct StepOutputs {
  std::span<T> next_state;  // nx
  std::span<T> sensors;     // nsensordata
};

// Jacobian-vector product: result = [A B; C D] direction, without forming the
// matrices. An empty part of `direction` counts as zero.
MJGRAD_API Status TransitionJvp(const mjModel* m, mjData* d,
                                const StepOptions& options,
                                const StepInputs<const double>& direction,
                                const StepOutputs<double>& result,
                                Workspace& workspace);

// Vector-Jacobian product: result = [A B; C D]ᵀ weights, likewise.
MJGRAD_API Status TransitionVjp(const mjModel* m, mjData* d,
                                const StepOptions& options,
                                const StepOutputs<const double>& weights,
                                const StepInputs<double>& result,
                                Workspace& workspace);

// Derivatives of mj_forward's results, for continuous-time methods.
struct AccelerationJacobians {
  std::span<double> qacc_by_state;     // nv × nx
  std::span<double> qacc_by_ctrl;      // nv × nu
  std::span<double> act_dot_by_state;  // na × nx
  std::span<double> act_dot_by_ctrl;   // na × nu
  ExternalJacobians qacc_by;
};

// `options.time_of_impact` has no effect here.
MJGRAD_API Status Acceleration(const mjModel* m, mjData* d,
                               const StepOptions& options,
                               const AccelerationJacobians& jacobians,
                               Workspace& workspace);

}  // namespace mjgrad

#endif  // MJGRAD_TRANSITION_H_
