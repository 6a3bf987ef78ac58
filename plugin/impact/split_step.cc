#include "plugin/impact/split_step.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/advice.h"
#include "plugin/impact/event_search.h"
#include "plugin/impact/impact_law.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/limit_row.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {
namespace {

// Events closer than this, as a share of the timestep, are at the same instant.
constexpr double kTie = 1e-10;

// A gap within this of zero, in m or rad, is at its root.
constexpr double kAtRoot = 1e-9;

int MaxEvents(const mjModel* m) { return 64 + 4 * static_cast<int>(m->ntree); }

}  // namespace

bool SplitStep::IsImpact(const Boundary& boundary) const {
  return !boundary.closed &&
         settings_.Restitution(constant_model_, boundary).has_value();
}

// A rigid boundary that starts barely closed, by rounding or by the window, has
// its impact still ahead.
bool SplitStep::StrikesAtOnce(const mjData* d, int row,
                              const Boundary& boundary) const {
  return d->efc_pos[row] - d->efc_margin[row] > -kEventWindow &&
         NormalSpeed(d, row) < -settings_.min_speed &&
         settings_.Restitution(constant_model_, boundary).has_value();
}

int SplitStep::Hold(const Boundary& boundary, const mjData* posed) {
  const int index = FindSame(simulator_->m(), posed, held_, boundary);
  if (index >= 0) return index;
  held_.push_back(boundary);
  simulator_->Hold(held_);
  return static_cast<int>(held_.size()) - 1;
}

Stage& SplitStep::ConstantStage(Simulator& simulator) {
  constant_inputs_.Reset(simulator.m(), simulator.d(), {});
  constant_stage_.Reset(constant_model_, simulator, constant_inputs_);
  return constant_stage_;
}

absl::Status SplitStep::Restart() {
  start_.WriteTo(simulator_->d());
  simulator_->Release();
  simulator_->Hold(held_);
  return simulator_->Forward(/*sensors=*/false);
}

absl::Status SplitStep::OpenFreshImpacts() {
  const mjData* d = simulator_->d();
  const std::size_t count = held_.size();
  for (int row = d->ne + d->nf; row < d->nefc; ++row) {
    if (d->efc_pos[row] - d->efc_margin[row] <= -kEventWindow) continue;
    std::optional<Boundary> boundary =
        BoundaryOfRow(simulator_->m(), d, simulator_->features(), row);
    if (!boundary.has_value() || !StrikesAtOnce(d, row, *boundary)) continue;
    boundary->closed = false;
    Hold(*boundary, d);
  }
  return held_.size() == count ? absl::OkStatus() : Restart();
}

absl::Status SplitStep::FindCrossings(double duration, State& end) {
  const mjModel* m = simulator_->m();
  search_.Reset(m, simulator_->d(), simulator_->features(), held_,
                settings_.min_speed);
  MJGRAD_RETURN_IF_ERROR(simulator_->Advance(duration, end));
  // Only RK4 evaluates the dynamics again along the way.
  const bool revisits = m->opt.integrator == mjINT_RK4;
  path_.Reset(simulator_, probe_, start_, revisits ? nullptr : simulator_->d(),
              end, duration);
  return search_.Find(
      path_,
      [&](const Boundary& boundary) {
        const std::size_t count = held_.size();
        if (!revisits) return false;
        Boundary& held = held_[Hold(boundary, probe_.d())];
        if (held_.size() == count) return false;
        held.overrules_pair = held.feature.approximate && search_.IsAlone(held);
        return true;
      },
      crossings_);
}

// On a curved surface MultiCCD adds points right beside the one that touches.
// An impact acts at that one alone.
void SplitStep::DropCrowdedImpacts() {
  const mjModel* m = simulator_->m();
  const auto point = [&](const Boundary* boundary) {
    return GeometryAt(m, probe_.d(), boundary->feature).position;
  };
  members_.clear();
  for (const Crossing& crossing : crossings_) {
    if (crossing.boundary->feature.approximate &&
        IsImpact(*crossing.boundary)) {
      members_.push_back(crossing.boundary);
    }
  }
  std::erase_if(crossings_, [&](const Crossing& crossing) {
    const Boundary* own = crossing.boundary;
    return std::ranges::any_of(members_, [&](const Boundary* other) {
      return other < own && other->feature.geom == own->feature.geom &&
             Norm(point(other) - point(own)) < 0.02 * PairSize(m, own->feature);
    });
  });
}

// The members cross from `time` to `latest`. Only `earliest`, the time of the
// search's first crossing, is a root and not an estimate.
SplitStep::Timing SplitStep::FindTiming(double earliest, double time,
                                        double latest, double duration) {
  const double sign = Orientation(*members_[0]);
  bool bracketed = true;
  if ((members_.size() > 1 || time > earliest) &&
      sign * path_.GapAt(members_, earliest) > 0) {
    latest = std::min(2 * latest - earliest + 1e-8 * duration, duration);
    bracketed = sign * path_.GapAt(members_, latest) < 0;
    time = bracketed ? path_.Root(members_, earliest, latest) : latest;
  }
  const bool off_root = std::abs(path_.GapAt(members_, time)) > kAtRoot ||
                        (!bracketed && time < duration);
  if (!off_root) return {time, Timing::Anchor::kRoot};
  if (time == 0) return {time, Timing::Anchor::kStart};
  if (time == duration) return {time, Timing::Anchor::kEnd};
  return {time, Timing::Anchor::kUnknown};
}

// Fills members_, and finds their time.
absl::Status SplitStep::ChooseEvent(double duration, Timing& timing) {
  const double earliest = crossings_[0].time;
  path_.MoveTo(earliest);
  DropCrowdedImpacts();
  const double time = crossings_[0].time;
  const auto is_tied = [&](const Crossing& crossing) {
    return crossing.time - time < kTie * simulator_->m()->opt.timestep;
  };
  // Rounding must not decide the order of a tie.
  const auto tied = std::span(crossings_.begin(),
                              std::ranges::find_if_not(crossings_, is_tied));
  const Crossing* first = &*std::ranges::min_element(
      tied, [&](const Crossing& a, const Crossing& b) {
        return order_ == TieOrder::kFirst ? a.boundary < b.boundary
                                          : a.boundary > b.boundary;
      });
  members_.assign(1, first->boundary);
  double latest = time;
  for (const Crossing& crossing : crossings_) {
    if (&crossing != first && IsImpact(*first->boundary) &&
        IsImpact(*crossing.boundary)) {
      members_.push_back(crossing.boundary);
      latest = std::max(latest, crossing.time);
    }
  }

  // Coupled rigid impacts within the window are one impact, at the root of
  // their mean gap. One after the other, their outcome would jump with their
  // order.
  path_.MoveTo(time);
  if (members_.size() > 1) {
    MJGRAD_RETURN_IF_ERROR(probe_.Position());
    law_.KeepCoupled(ConstantStage(probe_), members_);
  }
  timing = FindTiming(earliest, time, latest, duration);
  met_tie_ |= std::ranges::any_of(tied, [&](const Crossing& crossing) {
    return std::ranges::count(members_, crossing.boundary) == 0;
  });
  return path_.status();
}

void SplitStep::NoteTiming(const Timing& timing, bool follows_event) {
  if (timing.anchor == Timing::Anchor::kEnd ||
      (timing.anchor == Timing::Anchor::kStart && !follows_event)) {
    NoteEventOnStepBoundary(*simulator_, *members_[0]);
  } else if (timing.anchor == Timing::Anchor::kRoot && follows_event &&
             !met_tie_ && timing.time < kTie * simulator_->m()->opt.timestep) {
    NoteChainedEvent(*simulator_, *members_[0]);
  }
}

absl::Status SplitStep::AdvanceToEvent(const Timing& timing, Var& remaining) {
  Var time = timing.anchor == Timing::Anchor::kEnd ? remaining : timing.time;
  if (tracer_ == nullptr) {
    MJGRAD_RETURN_IF_ERROR(simulator_->Advance(time.value, start_));
  } else {
    if (timing.anchor == Timing::Anchor::kRoot)
      time = {timing.time, {1, Tape::Current().Push({})}};
    MJGRAD_RETURN_IF_ERROR(tracer_->Advance(time, start_));
  }
  start_.WriteTo(simulator_->d());
  MJGRAD_RETURN_IF_ERROR(simulator_->Place());
  if (tracer_ == nullptr || timing.anchor == Timing::Anchor::kStart ||
      timing.anchor == Timing::Anchor::kEnd) {
    remaining -= time;
    return absl::OkStatus();
  }
  Stage& stage = tracer_->BeginStage();
  if (timing.anchor == Timing::Anchor::kUnknown) {
    stage.Unsupported("an event is not at the root of its gap");
    return stage.status();
  }
  Var gap;
  for (const Boundary* member : members_) {
    gap +=
        member->kind == Boundary::Kind::kContact
            ? stage.TraceContact(member->feature).distance
            : TraceLimit(stage, member->kind, member->id, member->side, row_);
  }
  by_time_.ForwardFrom(Tape::Current(), time);
  const Var shift = Chain(0, -1 / by_time_.Tangent(gap), gap);
  for (Var& entry : tracer_->state()) entry += by_time_.Tangent(entry) * shift;
  remaining -= time.value + shift;
  return stage.status();
}

void SplitStep::ReportEvent(const Boundary& boundary, Event::Kind kind,
                            const Vec3d& impulse) {
  const mjModel* m = simulator_->m();
  Event& event = simulator_->reporter().AddEvent();
  event.kind = kind;
  event.time = start_.time;
  absl::StrAppend(&event.text, kind == Event::Kind::kImpact    ? "impact"
                               : kind == Event::Kind::kClosing ? "closing"
                                                               : "opening");
  if (boundary.kind != Boundary::Kind::kContact) {
    (boundary.kind == Boundary::Kind::kJointLimit ? event.joint
                                                  : event.tendon) = boundary.id;
    absl::StrAppendFormat(&event.text, " of the limit of %v",
                          LimitElement(m, boundary));
    return;
  }
  const ContactGeometry<double> geometry =
      GeometryAt(m, simulator_->d(), boundary.feature);
  event.geom = boundary.feature.geom;
  event.point = geometry.position.entries;
  event.normal = geometry.normal.entries;
  event.impulse = impulse.entries;
  absl::StrAppendFormat(&event.text, " between %v and %v",
                        Element{m, mjOBJ_GEOM, event.geom[0]},
                        Element{m, mjOBJ_GEOM, event.geom[1]});
}

absl::Status SplitStep::ApplyEvent() {
  const mjModel* m = simulator_->m();
  const mjData* d = simulator_->d();
  simulator_->Release();
  // Near its surface a boundary's gap cannot say which side it is on, so it is
  // held. Elsewhere MuJoCo decides.
  std::erase_if(held_, [&](const Boundary& boundary) {
    return std::abs(Gap(m, d, boundary)) > 2 * kEventWindow;
  });
  for (const Crossing& crossing : crossings_) Hold(*crossing.boundary, d);
  for (Boundary& held : held_) {
    held.overrules_pair =
        std::ranges::none_of(search_.tracked(), [&](const Boundary& other) {
          return other.closed && other.feature.geom == held.feature.geom &&
                 Gap(m, d, other) < -1e-9;
        });
  }
  simulator_->Hold(held_);

  if (const Boundary& first = *members_[0]; !IsImpact(first)) {
    held_[Hold(first, d)].closed = !first.closed;
    ReportEvent(first,
                first.closed ? Event::Kind::kOpening : Event::Kind::kClosing,
                {});
    return absl::OkStatus();
  }
  MJGRAD_RETURN_IF_ERROR(simulator_->Position());
  Stage& stage =
      tracer_ != nullptr ? tracer_->BeginStage() : ConstantStage(*simulator_);
  qvel_.assign(stage.qvel().begin(), stage.qvel().end());
  MJGRAD_RETURN_IF_ERROR(law_.Apply(stage, settings_, members_, qvel_));
  if (tracer_ != nullptr) std::ranges::copy(qvel_, tracer_->qvel().begin());
  // A clipped point can slide into contact while the material there separates.
  // It takes no impulse, and left open it would strike again at once.
  const bool idle = std::ranges::equal(qvel_, start_.qvel, {}, &Var::value);
  for (std::size_t dof = 0; dof < qvel_.size(); ++dof)
    start_.qvel[dof] = qvel_[dof].value;
  for (const ImpactLaw::Outcome& outcome : law_.outcomes()) {
    ReportEvent(*outcome.boundary, Event::Kind::kImpact, outcome.impulse);
    // What barely rebounds goes on as a soft contact.
    if (std::abs(Gap(m, d, *outcome.boundary)) <= 2 * kEventWindow) {
      held_[Hold(*outcome.boundary, d)].closed =
          idle || outcome.speed < settings_.min_speed;
    }
  }
  return absl::OkStatus();
}

absl::Status SplitStep::RunInterval(double duration, State& end) {
  const mjModel* m = simulator_->m();
  MJGRAD_RETURN_IF_ERROR(OpenFreshImpacts());
  if (tracer_ != nullptr)
    NoteSlowContacts(*simulator_, duration, settings_.min_speed);
  Var remaining = duration;
  int count = 0;
  for (; count < MaxEvents(m); ++count) {
    MJGRAD_RETURN_IF_ERROR(FindCrossings(remaining.value, end));
    if (crossings_.empty()) break;
    Timing timing;
    MJGRAD_RETURN_IF_ERROR(ChooseEvent(remaining.value, timing));
    if (tracer_ != nullptr) NoteTiming(timing, /*follows_event=*/count > 0);
    MJGRAD_RETURN_IF_ERROR(AdvanceToEvent(timing, remaining));
    MJGRAD_RETURN_IF_ERROR(ApplyEvent());
    MJGRAD_RETURN_IF_ERROR(Restart());
    NoteFastMotion(*simulator_);
    remaining.value = std::max(remaining.value, 0.0);
    was_split_ = true;
  }
  if (count == MaxEvents(m)) {
    simulator_->reporter().Add(Note::Kind::kStockTiming,
                               "the step reached its bound of %d events; the "
                               "rest keep MuJoCo's timing",
                               count);
  }
  const bool release =
      simulator_->holds_boundaries() && (count == 0 || count == MaxEvents(m));
  if (release) {
    held_.clear();
    MJGRAD_RETURN_IF_ERROR(Restart());
  }
  if (tracer_ != nullptr) return tracer_->Advance(remaining, end);
  // The search has found the end already, unless what is held has changed.
  return count == 0 && !release ? absl::OkStatus()
                                : simulator_->Advance(remaining.value, end);
}

absl::Status SplitStep::Run(Simulator& simulator,
                            const ImpactSettings& settings, StepTracer* tracer,
                            TieOrder order, State& end) {
  const mjModel* m = simulator.m();
  simulator_ = &simulator;
  tracer_ = tracer;
  settings_ = settings;
  order_ = order;
  constant_model_.Reset(m);
  was_split_ = met_tie_ = false;
  if (MayUseFlexMetric(m)) {
    simulator.reporter().Add(
        Note::Kind::kStockTiming,
        "implicit flexes with the CG solver keep MuJoCo's timing throughout");
    return tracer != nullptr ? tracer->Advance(m->opt.timestep, end)
                             : simulator.Advance(m->opt.timestep, end);
  }
  was_split_ = settings.substeps > 1;
  MJGRAD_RETURN_IF_ERROR(probe_.Bind(m, simulator.d(), simulator.reporter()));
  start_.ReadFrom(m, simulator.d());
  const double end_time = start_.time + m->opt.timestep;
  for (int substep = 0; substep < settings.substeps; ++substep) {
    held_.clear();
    if (substep > 0) {
      start_ = end;
      MJGRAD_RETURN_IF_ERROR(Restart());
    }
    MJGRAD_RETURN_IF_ERROR(
        RunInterval(m->opt.timestep / settings.substeps, end));
  }
  end.time = end_time;
  return absl::OkStatus();
}

absl::StatusOr<bool> SplitStep::Screen(const mjModel* m, const mjData* d,
                                       const ImpactSettings& settings,
                                       const State& start, const State& end,
                                       ReportWriter& reporter) {
  if (settings.substeps > 1) return true;
  settings_ = settings;
  constant_model_.Reset(m);
  MJGRAD_RETURN_IF_ERROR(probe_.Bind(m, d, reporter));
  // RK4 leaves its last stage in `d`, and sleeping trees have no contacts
  // there.
  std::span<const std::optional<ContactFeature>> features;
  if (m->opt.integrator == mjINT_RK4 || Enabled(m, mjENBL_SLEEP)) {
    start.WriteTo(probe_.d());
    MJGRAD_RETURN_IF_ERROR(probe_.Position());
    mj_mulJacVec(probe_.m(), probe_.d(), probe_.d()->efc_vel,
                 start.qvel.data());
    d = probe_.d();
    features = probe_.features();
  }
  for (int row = d->ne + d->nf; row < d->nefc; ++row) {
    if (d->efc_pos[row] - d->efc_margin[row] <= -kEventWindow) continue;
    const std::optional<Boundary> boundary = BoundaryOfRow(m, d, features, row);
    if (boundary.has_value() && StrikesAtOnce(d, row, *boundary)) return true;
  }
  search_.Reset(m, d, features, {}, settings.min_speed);
  path_.Reset(nullptr, probe_, start, d == probe_.d() ? nullptr : d, end,
              m->opt.timestep);
  return search_.Screen(path_);
}

}  // namespace mjgrad
