// Takes the step that a caller means: MuJoCo's, or the time-of-impact step.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_STEPPER_H_
#define MJGRAD_PLUGIN_LINEARIZATION_STEPPER_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <type_traits>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/schedule.h"
#include "plugin/impact/split_step.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {

class Stepper {
 public:
  // As Simulator::Bind. A model with the impact plugin has no other step than
  // the time-of-impact one.
  absl::Status Bind(const mjModel* m, const mjData* d, bool time_of_impact,
                    ReportWriter& reporter);

  // For the dynamics alone, with no step to follow.
  absl::Status BindDynamics(const mjModel* m, const mjData* d,
                            ReportWriter& reporter);

  Simulator& simulator() { return simulator_; }
  const Simulator& simulator() const { return simulator_; }

  // Evaluates the dynamics at the simulator's state. `sensordata` may be empty.
  absl::Status Forward(std::span<double> sensordata);

  // Needs Forward. `tracer`, if not null, follows the step.
  absl::Status Advance(State& end, StepTracer* tracer = nullptr,
                       TieOrder order = TieOrder::kFirst);

  // Of the last Advance: whether it differs from MuJoCo's step, and met a tie.
  bool was_split() const { return time_of_impact_ && split_.was_split(); }
  bool met_tie() const { return time_of_impact_ && split_.met_tie(); }

  // Of the last Advance: the net impulse on each body, in 3 nbody entries. An
  // empty `by_body` is left alone.
  template <typename T>
  void SumImpulses(std::span<T> by_body) const {
    std::ranges::fill(by_body, T(0));
    if (by_body.empty() || !time_of_impact_) return;
    for (const auto& [body, impulse] : split_.impulses()) {
      for (int k = 0; k < 3; ++k) {
        if constexpr (std::is_same_v<T, Var>) {
          by_body[3 * body + k] += impulse[k];
        } else {
          by_body[3 * body + k] += impulse[k].value;
        }
      }
    }
  }

  bool time_of_impact() const { return time_of_impact_; }
  const ImpactSettings& settings() const { return settings_; }

 private:
  bool time_of_impact_ = false;
  ImpactSettings settings_;
  Simulator simulator_;
  SplitStep split_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_STEPPER_H_
