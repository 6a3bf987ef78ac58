// Differences the passive or actuator forces when a callback or a plugin takes
// part in them.
//
// Most such code reads little of mjData. So one trial nudge first finds how
// much of MuJoCo's pipeline changes the result, and each column runs no more.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_FOREIGN_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_FOREIGN_FORCES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/input_watch.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

class ForeignForces {
 public:
  // Fills `outputs` with qfrc_passive.
  absl::Status TracePassive(const Stage& stage, LocalDifferences& differences,
                            std::span<Var> outputs);

  // Fills them with act_dot, then actuator_force.
  absl::Status TraceActuators(const Stage& stage, LocalDifferences& differences,
                              std::span<Var> outputs);

 private:
  // What the forces read. Each includes those before it.
  enum class Reads {
    kInputs,
    kBodies,         // Their poses and velocities.
    kTransmissions,  // Tendons, flexes and actuators too, and the bias force.
    kAnything,
  };

  absl::Status Trace(const Stage& stage, LocalDifferences& differences,
                     std::span<Var> outputs);
  absl::Status CheckSensorsAreUnread(const Stage& stage, Simulator& copy);
  absl::Status Probe(Simulator& copy);
  absl::Status DifferenceKinematic(const Stage& stage, Simulator& copy,
                                   const DifferenceScheme& scheme,
                                   std::span<Var> outputs);
  absl::Status AddTimeShift(const Stage& stage, LocalDifferences& differences,
                            std::span<Var> outputs);
  void Nudge(const mjModel* m, mjData* d, bool motion) const;
  absl::Status Evaluate(Simulator& copy, Reads reads, mjtStage kept,
                        std::span<double> result);
  void Compute(const mjModel* m, mjData* d, Reads reads, mjtStage kept,
               std::span<double> result) const;
  void Read(const mjModel* m, const mjData* d, std::span<double> result) const;

  bool actuators_ = false;
  Reads reads_ = Reads::kAnything;
  TracedInputs inputs_;  // Those that have no effect are constants.
  Differencer differencer_;
  // A write may leave the nominal values as they are, but not nudged ones.
  InputWatch watch_;
  std::vector<double> nominal_;
  std::vector<double> trials_;  // The result at each level of Reads.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_FOREIGN_FORCES_H_
