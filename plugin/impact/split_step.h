// The time-of-impact step. With F one MuJoCo step under a fixed set of closed
// boundaries, g a gap and R the impact law (the identity for soft contact):
//
//   find the first τ with g(F(x, u, τ)) = 0
//   x⁺ = R(F(x, u, τ)),   x' = F(x⁺, u, h − τ),   and so on for later events.
//
// Its derivative treats τ as one more input of F, with
//   δτ = −δg|τ / (∂g/∂τ).
// An event whose root lies just outside the interval happens at its nearer end,
// and moves with that end.

#ifndef MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_
#define MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/impact/event_search.h"
#include "plugin/impact/impact_law.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/step_path.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/step_tracer.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

class SplitStep {
 public:
  // Which of several events at the same instant goes first. The state is the
  // same either way, but each order gives one side of a kink.
  enum class TieOrder { kFirst, kLast };

  // Advances `simulator`, which needs Forward at the step's start and is left
  // anywhere. `tracer`, if not null, follows it. Events go to the report.
  absl::Status Run(Simulator& simulator, const ImpactSettings& settings,
                   StepTracer* tracer, TieOrder order, State& end);

  // Of the last Run: whether it differs from a plain step, and met a tie.
  bool was_split() const { return was_split_; }
  bool met_tie() const { return met_tie_; }

  // Whether the step that MuJoCo took in `d`, from `start` to `end`, may hold
  // an event. It costs little more than one collision pass.
  absl::StatusOr<bool> Screen(const mjModel* m, const mjData* d,
                              const ImpactSettings& settings,
                              const State& start, const State& end,
                              ReportWriter& reporter);

 private:
  // An event's time in its interval, and what decides it.
  struct Timing {
    enum class Anchor { kRoot, kStart, kEnd, kUnknown };
    double time = 0;
    Anchor anchor = Anchor::kRoot;
  };

  absl::Status RunInterval(double duration, State& end);
  absl::Status Restart();
  absl::Status FindCrossings(double duration, State& end);
  void DropCrowdedImpacts();
  Timing FindTiming(double earliest, double time, double latest,
                    double duration);
  absl::Status ChooseEvent(double duration, Timing& timing);
  void NoteTiming(const Timing& timing, bool follows_event);
  absl::Status AdvanceToEvent(const Timing& timing, Var& remaining);
  absl::Status ApplyEvent();
  absl::Status OpenFreshImpacts();

  // Adds the boundary to held_, unless it is there, and returns its index.
  int Hold(const Boundary& boundary, const mjData* posed);
  bool IsImpact(const Boundary& boundary) const;
  bool StrikesAtOnce(const mjData* d, int row, const Boundary& boundary) const;
  Stage& ConstantStage(Simulator& simulator);
  void ReportEvent(const Boundary& boundary, Event::Kind kind,
                   const Vec3d& impulse);

  Simulator* simulator_ = nullptr;
  StepTracer* tracer_ = nullptr;
  ImpactSettings settings_;
  TracedModel constant_model_;
  TieOrder order_ = TieOrder::kFirst;
  bool was_split_ = false;
  bool met_tie_ = false;

  State start_;
  std::vector<Boundary> held_;
  std::vector<Crossing> crossings_;
  std::vector<Boundary*> members_;  // Of the event.
  Simulator probe_;
  StepPath path_;
  EventSearch search_;
  ImpactLaw law_;
  SlotValues by_time_;
  SparseRow row_;
  TracedInputs constant_inputs_;
  Stage constant_stage_;
  std::vector<Var> qvel_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_
