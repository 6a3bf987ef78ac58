#include "plugin/impact/step_path.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/status/status.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

void StepPath::Reset(Simulator* simulator, Simulator& probe, const State& start,
                     const mjData* posed, const State& end, double duration) {
  posed_start_ = posed;
  simulator_ = simulator;
  probe_ = &probe;
  start_ = &start;
  end_ = &end;
  end_known_ = true;
  duration_ = duration;
  placed_at_.reset();
  status_ = absl::OkStatus();
}

void StepPath::Invalidate() {
  end_known_ = false;
  placed_at_.reset();
}

void StepPath::Place(const State& state) {
  state.WriteTo(probe_->d());
  status_.Update(probe_->Place());
}

void StepPath::MoveTo(double time) {
  if (placed_at_ == time) return;
  if (time == 0) {
    Place(*start_);
  } else if (time == duration_ && end_known_) {
    Place(*end_);
  } else if (exact()) {
    status_.Update(simulator_->Advance(time, state_));
    Place(status_.ok() ? state_ : *start_);
  } else {
    Interpolate(time);
    Place(state_);
  }
  placed_at_ = time;
}

void StepPath::Interpolate(double time) {
  // A semi-implicit step moves at its final velocity, and RK4 at its mean one.
  const mjModel* m = probe_->m();
  const double share =
      time / duration_ / (m->opt.integrator == mjINT_RK4 ? 2 : 1);
  state_ = *start_;
  for (int i = 0; i < m->nv; ++i)
    state_.qvel[i] += share * (end_->qvel[i] - start_->qvel[i]);
  mj_integratePos(m, state_.qpos.data(), state_.qvel.data(), time);
}

double StepPath::StartGap(const Boundary& boundary) const {
  const mjModel* m = probe_->m();
  if (boundary.kind != Boundary::Kind::kJointLimit)
    return Gap(m, posed_start_, boundary);
  return JointLimitDistance(m, start_->qpos.data(), boundary.id,
                            boundary.side) -
         Margin(m, boundary);
}

double StepPath::GapAt(std::span<Boundary* const> boundaries, double time) {
  const bool posed = time == 0 && posed_start_ != nullptr;
  if (!posed) MoveTo(time);
  double sum = 0;
  for (const Boundary* boundary : boundaries) {
    sum +=
        posed ? StartGap(*boundary) : Gap(probe_->m(), probe_->d(), *boundary);
  }
  return sum / static_cast<double>(boundaries.size());
}

double StepPath::SpeedAt(Boundary* boundary, double time) {
  constexpr double kNudge = 1e-8;  // s
  MoveTo(time);
  mjData* d = probe_->d();
  const double gap = Gap(probe_->m(), d, *boundary);
  mj_integratePos(probe_->m(), d->qpos, d->qvel, kNudge);
  status_.Update(probe_->Place());
  placed_at_.reset();
  return (Gap(probe_->m(), d, *boundary) - gap) / kNudge;
}

// Regula falsi with the Anderson-Björck weights, to rounding accuracy: noise in
// the root would be noise in the step.
double StepPath::Root(std::span<Boundary* const> boundaries, double earliest,
                      double latest) {
  constexpr int kMaxIterations = 60;
  double other = earliest;
  double other_gap = GapAt(boundaries, earliest);
  double best = latest;
  double gap = GapAt(boundaries, latest);
  const double resolution = 1e-14 * duration_;
  for (int i = 0;
       i < kMaxIterations && std::abs(gap) > 1e-16 && gap != other_gap; ++i) {
    const double time = best - gap * (best - other) / (gap - other_gap);
    if (std::abs(time - best) <= resolution && std::abs(gap) < 1e-11) break;
    const double new_gap = GapAt(boundaries, time);
    if ((new_gap < 0) != (gap < 0)) {
      other = best;
      other_gap = gap;
    } else {
      const double weight = 1 - new_gap / gap;
      other_gap *= weight > 0 ? weight : 0.5;
    }
    best = time;
    gap = new_gap;
  }
  return std::clamp(best, earliest, latest);
}

}  // namespace mjgrad
