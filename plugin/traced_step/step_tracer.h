// Follows a Simulator through a step, or through the parts of a split step, and
// records it on the current tape.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_STEP_TRACER_H_
#define MJGRAD_PLUGIN_TRACED_STEP_STEP_TRACER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/implicit_damping.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

// Changes the tangent of qacc before a step integrates it. Sensors do not see
// the change.
class AccelerationCorrection {
 public:
  virtual ~AccelerationCorrection() = default;

  // Called for each evaluation of the dynamics in a step of `durations`, by
  // clock. `end` is where the step ends, except under RK4, which does not know
  // that yet.
  virtual absl::Status Apply(Stage& stage, Dynamics& dynamics,
                             std::span<const double> durations,
                             const State& end) = 0;
};

class StepTracer {
 public:
  // Starts from `inputs`, whose state the simulator must be in. Without
  // `model_inputs` the model is constant.
  void Reset(Simulator& simulator, const TracedInputs& inputs,
             const ModelInputs* model_inputs, const DifferenceScheme& scheme);

  // Null for the exact derivative. It outlasts Reset.
  void set_correction(AccelerationCorrection* correction) {
    correction_ = correction;
  }

  bool has_correction() const { return correction_ != nullptr; }

  // Position tangents, qvel and act, at the time reached.
  std::span<Var> state() { return current_.state(); }
  std::span<Var> qvel() { return current_[InputGroup::kVelocity]; }

  const TracedModel& model() const { return model_; }

  // Traces the dynamics at state(), unless that is done. Needs
  // Simulator::Forward there. Unimplemented means that the caller must fall
  // back.
  absl::Status TraceDynamics();
  Dynamics& dynamics() { return dynamics_; }
  Stage& stage() { return stage_; }

  // Starts a stage at state() and traces nothing yet. Needs Simulator::Position
  // there.
  Stage& BeginStage();

  // The same, but TraceDynamics or Advance at this evaluation goes on with what
  // the stage has traced by then. Until then state() must not change.
  Stage& BeginSharedStage();

  // Simulator::Advance, moving state() along. `elapsed` is the time that
  // earlier parts of the step took.
  absl::Status Advance(const Var& duration, State& end);
  absl::Status Advance(std::span<const Var> durations, const Var& elapsed,
                       State& end);

 private:
  void EnterStage(const TracedInputs& inputs);
  absl::Status TraceDynamicsAt(const TracedInputs& inputs);
  absl::Status TraceCorrected(const TracedInputs& inputs, const State& end);
  absl::Status VisitSingleStage(std::span<const Var> durations,
                                const State& end);
  absl::Status VisitRungeKutta(int index, std::span<const Var> durations);

  // to = the state in current_ after `share` of `durations` at these rates, act
  // aside.
  void Integrate(std::span<const Var> qvel, std::span<const Var> qacc,
                 std::span<const Var> durations, double share,
                 TracedInputs& to) const;

  Simulator* simulator_ = nullptr;
  AccelerationCorrection* correction_ = nullptr;
  TracedModel model_;
  TracedInputs current_;
  TracedInputs next_;
  Stage stage_;
  Dynamics dynamics_;
  ImplicitDamping damping_;
  std::optional<std::uint64_t> shared_evaluation_;  // Not yet traced.
  std::optional<std::uint64_t> traced_evaluation_;
  std::vector<Var> equal_durations_;  // By clock, as are the values.
  std::vector<double> duration_values_;
  std::vector<Var> rates_;       // qvel, qacc and act_dot of one stage.
  std::vector<Var> mean_rates_;  // RK4's weighted sum of them.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_STEP_TRACER_H_
