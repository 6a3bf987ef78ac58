#include "plugin/impact/split_step.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>

#include "plugin/impact/advice.h"
#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/event_notes.h"

namespace mjgrad {

absl::Status SplitStep::Begin(const mjModel* m, const mjData* d,
                              const ImpactSettings& settings, TieOrder order,
                              ReportWriter& reporter) {
  m_ = m;
  was_split_ = settings.substeps > 1;
  met_tie_ = false;
  events_.clear();
  impulses_.clear();
  mocap_.See(m, d, reporter);
  return search_.Bind(m, d, settings, order, reporter);
}

void SplitStep::Drive(Simulator& simulator, Follower& follower) {
  simulator_ = &simulator;
  follower_ = &follower;
  simulator.PinDelays();
  follower.Bind(simulator);
}

void SplitStep::ReturnToFirst() {
  start_ = first_;
  remaining_.assign(NumClocks(m_), duration_);
  finished_.clear();
  held_.clear();
}

void SplitStep::BeginInterval(const mjData* d, double duration) {
  first_.ReadFrom(m_, d);
  duration_ = duration;
  ReturnToFirst();
  search_.Begin(d);
  OpenFreshImpacts(d);
}

// A rigid boundary that starts barely closed, by rounding or by the window, has
// its impact still ahead. So it is held open.
void SplitStep::OpenFreshImpacts(const mjData* d) {
  const SearchContext& context = search_.context();
  if (!context.settings.restitution.has_value() && m_->ntuple == 0) return;
  for (int row = d->ne + d->nf; row < d->nefc; ++row) {
    if (GapOfRow(m_, d, row) <= -toi::kWindow) continue;
    std::optional<Boundary> boundary = BoundaryOfRow(m_, d, row);
    if (!boundary.has_value()) continue;
    boundary->closed = false;
    if (context.IsImpact(*boundary) &&
        context.Approach(d, *boundary) > context.settings.min_speed)
      held_.push_back(*boundary);
  }
}

absl::Status SplitStep::Evaluate(mjtStage kept) {
  start_.WriteTo(simulator_->d());
  simulator_->Hold(held_, finished_);
  MJGRAD_RETURN_IF_ERROR(simulator_->Forward(/*sensors=*/false, kept));
  search_.budget().AddForward(simulator_->d());
  return absl::OkStatus();
}

absl::Status SplitStep::Screen(State& end) {
  const auto look = [&] {
    MJGRAD_RETURN_IF_ERROR(simulator_->Advance(remaining_, end));
    MJGRAD_RETURN_IF_ERROR(simulator_->ReturnToStart());
    return search_.Screen(simulator_->d(), held_, remaining_, end);
  };
  if (m_->opt.integrator != mjINT_RK4) return look();
  if (!simulator_->holds_boundaries()) {
    MJGRAD_RETURN_IF_ERROR(look());
    if (!search_.suspects()) return absl::OkStatus();
  }
  // RK4's inner stages would switch boundaries by themselves. Instead, what
  // acts at a part's start acts throughout, and nothing else.
  const mjData* d = simulator_->d();
  for (int row = d->ne + d->nf; row < d->nefc; ++row) {
    const auto boundary = BoundaryOfRow(m_, d, row, simulator_);
    if (boundary.has_value() && FindSame(m_, d, held_, *boundary) < 0)
      held_.push_back(*boundary);
  }
  simulator_->Hold(held_, finished_, /*only=*/true);
  search_.budget().AddForward(d);
  MJGRAD_RETURN_IF_ERROR(simulator_->Forward(/*sensors=*/false));
  return look();
}

void SplitStep::AddEvent(const Boundary& boundary, Event::Kind kind,
                         const Vec3d& impulse) {
  const int clock =
      search_.islands().Of(std::ranges::max(TreesOf(m_, boundary)));
  Event& event = events_.emplace_back();
  event.kind = kind;
  event.time = first_.time + (duration_ - remaining_[clock]);
  if (!IsContact(boundary)) {
    const bool joint = boundary.kind == Boundary::Kind::kJointLimit;
    (joint ? event.joint : event.tendon) = boundary.id;
    return;
  }
  event.geom = boundary.feature.geom;
  event.point = std::to_array(boundary.contact.pos);
  std::copy_n(boundary.contact.frame, 3, event.normal.begin());
  event.impulse = impulse.entries;
}

// Leaves the boundaries to hold next in the schedule. If they differ, the
// position stage is no longer `kept`.
absl::Status SplitStep::Strike(mjtStage& kept) {
  const mjData* d = simulator_->d();
  const ImpactSettings& settings = search_.context().settings;
  Stage& stage = follower_->BeginStage();
  std::vector<Boundary>& held = schedule_.held;
  for (const Schedule::Entry& event : schedule_.events) {
    if (!event.impact) continue;
    MJGRAD_RETURN_IF_ERROR(
        law_.Apply(stage, settings, search_.budget().ImpactDeadline(),
                   follower_ == &traced_, schedule_.MembersOf(event),
                   follower_->qvel(), impulses_));
    for (const ImpactLaw::Outcome& outcome : law_.outcomes()) {
      const Boundary& boundary = *outcome.boundary;
      AddEvent(boundary, Event::Kind::kImpact, outcome.impulse);
      if (std::abs(Gap(m_, d, boundary)) > toi::kUndecided) continue;
      // What barely rebounds goes on as a soft contact.
      const bool closed = outcome.speed < settings.min_speed;
      const int same = FindSame(m_, d, held, boundary);
      if (same < 0 || held[same].closed != closed) kept = mjSTAGE_NONE;
      (same >= 0 ? held[same] : held.emplace_back(boundary)).closed = closed;
    }
  }
  search_.budget().AddImpacts();
  held_ = held;
  std::ranges::transform(follower_->qvel(), start_.qvel.begin(), &Var::value);
  return absl::OkStatus();
}

// Replays the schedule, and leaves the simulator ready for the next part.
absl::Status SplitStep::TakeEvents() {
  search_.budget().AddMove(simulator_->d());
  {
    const Effort::Pause pause;  // The tape must not shorten the step.
    MJGRAD_RETURN_IF_ERROR(follower_->Advance(schedule_, start_));
  }
  // Forces see the time of the step's start, as they do in MuJoCo's integrators
  // of one stage. Otherwise an event's delay would change them, unseen.
  if (m_->opt.integrator != mjINT_RK4) start_.time = first_.time;
  finished_.resize(remaining_.size());
  for (std::size_t clock = 0; clock < remaining_.size(); ++clock) {
    finished_[clock] = schedule_.event_of[clock] < 0 ? 1 : 0;
    remaining_[clock] -= schedule_.durations[clock];
  }
  for (const Schedule::Entry& event : schedule_.events) {
    met_tie_ |= event.tied;
    if (event.impact) continue;
    const Boundary& member = schedule_.MembersOf(event)[0];
    AddEvent(member,
             member.closed ? Event::Kind::kOpening : Event::Kind::kClosing, {});
  }
  held_ = schedule_.held;
  start_.WriteTo(simulator_->d());
  simulator_->Hold(held_, finished_);
  MJGRAD_RETURN_IF_ERROR(simulator_->Position());
  MJGRAD_RETURN_IF_ERROR(follower_->Retime(schedule_));
  mjtStage kept = mjSTAGE_POS;
  if (std::ranges::any_of(schedule_.events, &Schedule::Entry::impact))
    MJGRAD_RETURN_IF_ERROR(Strike(kept));
  return Evaluate(kept);
}

// Goes back to the start, with the islands and the budget as they are now.
absl::Status SplitStep::Rewind() {
  search_.JoinReachable();
  search_.budget().ForgetEvents();
  follower_->Rewind();
  ReturnToFirst();
  MJGRAD_RETURN_IF_ERROR(Evaluate());
  OpenFreshImpacts(simulator_->d());
  return held_.empty() ? absl::OkStatus() : Evaluate();
}

absl::Status SplitStep::RunParts(bool screened, State& end) {
  const std::size_t num_events = events_.size();
  const std::size_t num_impulses = impulses_.size();
  follower_->Begin(duration_, search_.context().settings.min_speed);
  if (!held_.empty()) MJGRAD_RETURN_IF_ERROR(Evaluate());
  for (;; screened = false) {
    const int islands = search_.islands().count();
    if (!screened) MJGRAD_RETURN_IF_ERROR(Screen(end));
    // An event has sent two islands into each other. They must share a clock
    // from the start.
    if (search_.islands().count() < islands && events_.size() > num_events) {
      events_.resize(num_events);
      impulses_.resize(num_impulses);
      MJGRAD_RETURN_IF_ERROR(Rewind());
      continue;
    }
    if (!search_.suspects()) break;
    MJGRAD_RETURN_IF_ERROR(search_.Find(*simulator_, schedule_));
    if (schedule_.events.empty()) break;
    MJGRAD_RETURN_IF_ERROR(TakeEvents());
    NoteFastMotion(*simulator_);
  }
  was_split_ |= events_.size() > num_events;
  if (events_.size() == num_events && simulator_->holds_boundaries()) {
    held_.clear();  // Without events, the step is MuJoCo's.
    MJGRAD_RETURN_IF_ERROR(Evaluate());
    MJGRAD_RETURN_IF_ERROR(simulator_->Advance(remaining_, end));
  }
  MJGRAD_RETURN_IF_ERROR(follower_->Finish());
  end.time = first_.time + duration_;
  simulator_->Release();
  return absl::OkStatus();
}

absl::Status SplitStep::Run(Simulator& simulator,
                            const ImpactSettings& settings, StepTracer* tracer,
                            TieOrder order, State& end) {
  const mjModel* m = simulator.m();
  ReportWriter& reporter = simulator.reporter();
  if (tracer != nullptr) traced_.set_tracer(*tracer);
  Drive(simulator, tracer != nullptr ? traced_ : plain_);
  MJGRAD_RETURN_IF_ERROR(Begin(m, simulator.d(), settings, order, reporter));
  if (MayUseFlexMetric(m)) {
    was_split_ = false;
    reporter.Add(
        Note::Kind::kStockTiming,
        "implicit flexes with the CG solver keep MuJoCo's timing throughout");
    follower_->Begin(m->opt.timestep, settings.min_speed);
    MJGRAD_RETURN_IF_ERROR(simulator.Advance(m->opt.timestep, end));
    return follower_->Finish();
  }
  const double end_time = simulator.d()->time + m->opt.timestep;
  for (int substep = 0; substep < settings.substeps; ++substep) {
    if (substep > 0) {
      end.WriteTo(simulator.d());
      MJGRAD_RETURN_IF_ERROR(simulator.Forward(/*sensors=*/false));
    }
    BeginInterval(simulator.d(), m->opt.timestep / settings.substeps);
    MJGRAD_RETURN_IF_ERROR(RunParts(/*screened=*/false, end));
  }
  end.time = end_time;
  ReportEvents(m, events_, reporter);
  return absl::OkStatus();
}

absl::Status SplitStep::Redo(const mjModel* m, const mjData* d,
                             const ImpactSettings& settings,
                             Simulator& simulator, ReportWriter& reporter,
                             State& end) {
  const auto bind = [&] {
    MJGRAD_RETURN_IF_ERROR(simulator.Bind(m, d, reporter));
    std::copy_n(d->qacc, m->nv, simulator.d()->qacc_warmstart);
    return absl::OkStatus();
  };
  // RK4 leaves its last stage in `d`, and sleeping trees have no contacts
  // there. Otherwise `d` has the start's dynamics.
  const bool one_part = settings.substeps == 1 && !MayUseFlexMetric(m);
  const bool reusable =
      one_part && m->opt.integrator != mjINT_RK4 && !Enabled(m, mjENBL_SLEEP);
  if (!reusable) MJGRAD_RETURN_IF_ERROR(bind());
  if (one_part) {
    if (!reusable) MJGRAD_RETURN_IF_ERROR(simulator.Position());
    const mjData* start = reusable ? d : simulator.d();
    MJGRAD_RETURN_IF_ERROR(Begin(reusable ? m : simulator.m(), d, settings,
                                 TieOrder::kFirst, reporter));
    BeginInterval(start, m->opt.timestep);
    if (held_.empty()) {
      MJGRAD_RETURN_IF_ERROR(search_.Screen(start, {}, remaining_, end));
      if (!search_.suspects()) return absl::OkStatus();
    }
  }
  if (!reusable) {
    MJGRAD_RETURN_IF_ERROR(simulator.Forward(/*sensors=*/false));
    return Run(simulator, settings, nullptr, TieOrder::kFirst, end);
  }
  MJGRAD_RETURN_IF_ERROR(bind());
  simulator.Adopt(d);
  Drive(simulator, plain_);
  MJGRAD_RETURN_IF_ERROR(RunParts(/*screened=*/held_.empty(), end));
  ReportEvents(m, events_, reporter);
  return absl::OkStatus();
}

}  // namespace mjgrad
