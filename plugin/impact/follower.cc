#include "plugin/impact/follower.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "plugin/converged_step/islands.h"
#include "plugin/impact/advice.h"
#include "plugin/laws/effort.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/smoothing/taut_springs.h"
#include "plugin/traced_step/limit_row.h"

namespace mjgrad {

Stage& Follower::BeginStage() {
  model_.Reset(simulator_->m());
  inputs_.Reset(simulator_->m(), simulator_->d(), {});
  stage_.Reset(model_, *simulator_, inputs_);
  return stage_;
}

void TracedFollower::Begin(double duration, double min_speed) {
  duration_ = duration;
  first_state_.assign(tracer_->state().begin(), tracer_->state().end());
  remaining_.assign(NumClocks(simulator().m()), duration);
  if (tracer_->has_correction()) return;  // Smoothing covers these.
  NoteSlowContacts(simulator(), duration, min_speed);
  NoteTautSprings(simulator(), duration);
}

void TracedFollower::Rewind() {
  std::ranges::copy(first_state_, tracer_->state().begin());
  std::ranges::fill(remaining_, duration_);
}

absl::Status TracedFollower::Advance(const Schedule& schedule, State& reached) {
  delay_ = {0, {1, Tape::Current().Push({})}};
  durations_ = remaining_;
  for (int clock = 0; clock < std::ssize(durations_); ++clock) {
    if (schedule.event_of[clock] < 0) continue;
    const Schedule::Entry& event = schedule.events[schedule.event_of[clock]];
    NoteTiming(simulator(), event, schedule.MembersOf(event)[0],
               /*follows_event=*/remaining_[clock].active() ||
                   remaining_[clock].value < duration_);
    if (event.anchor != Schedule::Anchor::kEnd)
      durations_[clock] = event.anchor == Schedule::Anchor::kRoot ? delay_ : 0;
    durations_[clock].value = event.time;
  }
  return tracer_->Advance(durations_, elapsed(), reached);
}

absl::Status TracedFollower::Retime(const Schedule& schedule) {
  const Effort::Pause pause;
  const mjModel* m = simulator().m();
  Stage& stage = tracer_->BeginStage();
  shifts_.clear();
  for (const Schedule::Entry& event : schedule.events) {
    Var& gap = shifts_.emplace_back();
    if (event.anchor != Schedule::Anchor::kRoot) continue;
    for (const Boundary& each : schedule.MembersOf(event)) {
      gap += IsContact(each)
                 ? stage.TraceContact(each.feature).distance
                 : TraceLimit(stage, each.kind, each.id, each.side, row_);
    }
  }
  by_delay_.ForwardFrom(Tape::Current(), delay_);
  for (Var& shift : shifts_) {
    if (shift.active()) shift = Chain(0, -1 / by_delay_.Tangent(shift), shift);
  }
  const auto retime = [&](Var& x, mjtSize clock) {
    const int event = schedule.event_of[clock];
    if (event >= 0) x += by_delay_.Tangent(x) * shifts_[event];
  };
  const std::span<Var> state = tracer_->state();
  for (int i = 0; i < std::ssize(state); ++i)
    retime(state[i], i < 2 * m->nv ? m->dof_treeid[i % m->nv] : m->ntree);
  for (int clock = 0; clock < std::ssize(remaining_); ++clock) {
    retime(durations_[clock], clock);
    remaining_[clock] = schedule.event_of[clock] < 0
                            ? Var()
                            : remaining_[clock] - durations_[clock];
  }
  return stage.status();
}

// RK4 repeats the part from another warm start, so only its tangents are kept.
absl::Status TracedFollower::Finish() {
  const std::span live(simulator().d()->qacc_warmstart, simulator().m()->nv);
  warm_start_.assign(live.begin(), live.end());
  MJGRAD_RETURN_IF_ERROR(tracer_->Advance(remaining_, elapsed(), end_));
  std::ranges::copy(warm_start_, live.begin());
  return absl::OkStatus();
}

}  // namespace mjgrad
