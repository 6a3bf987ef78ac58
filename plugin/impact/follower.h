// Replays schedules on a simulator: for the state alone, or on the tape too.
// Both give the same bits, since a later jump would amplify any difference.

#ifndef MJGRAD_PLUGIN_IMPACT_FOLLOWER_H_
#define MJGRAD_PLUGIN_IMPACT_FOLLOWER_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/schedule.h"
#include "plugin/math/replay.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {

class Follower {
 public:
  virtual ~Follower() = default;

  void Bind(Simulator& simulator) { simulator_ = &simulator; }

  // Begins a step or sub-step; or begins it again.
  virtual void Begin(double /*duration*/, double /*min_speed*/) {}
  virtual void Rewind() {}

  // Takes each island to its event, or to the step's end. Needs Forward.
  virtual absl::Status Advance(const Schedule& schedule, State& reached) {
    return simulator_->Advance(schedule.durations, reached);
  }

  // Lets the events move in time. It and BeginStage need Position at them.
  virtual absl::Status Retime(const Schedule& /*schedule*/) {
    return absl::OkStatus();
  }
  virtual Stage& BeginStage();
  virtual std::span<Var> qvel() { return inputs_[InputGroup::kVelocity]; }

  // Follows the last part, whose end is known. Needs Forward.
  virtual absl::Status Finish() { return absl::OkStatus(); }

 protected:
  Simulator& simulator() const { return *simulator_; }

 private:
  Simulator* simulator_ = nullptr;
  TracedModel model_;
  TracedInputs inputs_;
  Stage stage_;
};

// An event's time τ is one more input of the part that it ends. With g the mean
// gap of its members, δτ = −δg|τ / (∂g/∂τ).
class TracedFollower final : public Follower {
 public:
  void set_tracer(StepTracer& tracer) { tracer_ = &tracer; }

  void Begin(double duration, double min_speed) override;
  void Rewind() override;
  absl::Status Advance(const Schedule& schedule, State& reached) override;
  absl::Status Retime(const Schedule& schedule) override;
  Stage& BeginStage() override { return tracer_->BeginStage(); }
  std::span<Var> qvel() override { return tracer_->qvel(); }
  absl::Status Finish() override;

 private:
  Var elapsed() const { return duration_ - remaining_.back(); }

  StepTracer* tracer_ = nullptr;
  double duration_ = 0;
  std::vector<Var> first_state_;
  std::vector<Var> remaining_;  // By clock, as are the durations.
  std::vector<Var> durations_;
  Var delay_;  // Of all events at once: islands do not affect each other.
  std::vector<Var> shifts_;  // δτ, by event.
  SlotValues by_delay_;
  SparseRow row_;
  State end_;
  std::vector<double> warm_start_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_FOLLOWER_H_
