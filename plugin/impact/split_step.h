// The time-of-impact step. With F one MuJoCo step under a fixed set of closed
// boundaries, g a gap and R the impact law (the identity for soft contact):
//
//   find the first τ with g(F(x, u, τ)) = 0
//   x⁺ = R(F(x, u, τ)),   x' = F(x⁺, u, h − τ),   and so on for later events.
//
// Each island has its own τ. EventSearch finds them as a Schedule, a Follower
// replays that, and the next part starts from there.

#ifndef MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_
#define MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/mocap_watch.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/event_search.h"
#include "plugin/impact/follower.h"
#include "plugin/impact/impact_law.h"

namespace mjgrad {

class SplitStep {
 public:
  // Advances `simulator`, which needs Forward at the step's start and is left
  // anywhere. `tracer`, if not null, follows it. Events go to the report.
  absl::Status Run(Simulator& simulator, const ImpactSettings& settings,
                   StepTracer* tracer, TieOrder order, State& end);

  // The same for a step that MuJoCo has taken to `end`, which changes only if
  // it is split. `d` is as that step left it, but with the start's state.
  // Without events it costs little more than one collision pass.
  absl::Status Redo(const mjModel* m, const mjData* d,
                    const ImpactSettings& settings, Simulator& simulator,
                    ReportWriter& reporter, State& end);

  // Of the last step: whether it differs from a plain one, met a tie, and the
  // impulses of its impacts.
  bool was_split() const { return was_split_; }
  bool met_tie() const { return met_tie_; }
  std::span<const BodyImpulse> impulses() const { return impulses_; }

 private:
  absl::Status Begin(const mjModel* m, const mjData* d,
                     const ImpactSettings& settings, TieOrder order,
                     ReportWriter& reporter);
  void Drive(Simulator& simulator, Follower& follower);
  void ReturnToFirst();
  void BeginInterval(const mjData* d, double duration);
  void OpenFreshImpacts(const mjData* d);
  absl::Status Evaluate(mjtStage kept = mjSTAGE_NONE);
  absl::Status Screen(State& end);
  absl::Status RunParts(bool screened, State& end);
  absl::Status Rewind();
  absl::Status TakeEvents();
  absl::Status Strike(mjtStage& kept);
  void AddEvent(const Boundary& boundary, Event::Kind kind,
                const Vec3d& impulse);

  const mjModel* m_ = nullptr;
  Simulator* simulator_ = nullptr;
  Follower* follower_ = nullptr;  // One of these two:
  Follower plain_;
  TracedFollower traced_;
  EventSearch search_;
  Schedule schedule_;
  ImpactLaw law_;
  MocapWatch mocap_;
  bool was_split_ = false;
  bool met_tie_ = false;
  std::vector<Event> events_;
  std::vector<BodyImpulse> impulses_;

  // Of the step or sub-step.
  State first_;
  double duration_ = 0;

  // Of the part.
  State start_;
  std::vector<Boundary> held_;
  std::vector<double> remaining_;  // By clock, as is the next.
  std::vector<char> finished_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_SPLIT_STEP_H_
