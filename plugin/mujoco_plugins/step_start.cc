#include "plugin/mujoco_plugins/step_start.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {
namespace {

// MuJoCo counts these even when it has no clock.
unsigned CountForwards(const mjData* d) {
  return d->timer[mjTIMER_FORWARD].number;
}

// When a tree falls asleep, MuJoCo evaluates the dynamics again in the middle
// of the step, with `act` advanced, and only then updates tree_awake.
bool IsFallingAsleep(const mjModel* m, const mjData* d) {
  for (int tree = 0; Enabled(m, mjENBL_SLEEP) && tree < m->ntree; ++tree) {
    if (d->tree_asleep[tree] >= 0 && d->tree_awake[tree] != 0) return true;
  }
  return false;
}

mjfGeneric SingleStage(int integrator) {
  switch (integrator) {
    case mjINT_EULER:
      return mj_Euler;
    case mjINT_IMPLICIT:
    case mjINT_IMPLICITFAST:
      return mj_implicit;
    default:
      RefuseUnknown("integrator", integrator);
  }
}

}  // namespace

void StepStart::Forget() {
  for (Snapshot& snapshot : snapshots_) snapshot.fresh = false;
}

void StepStart::CopyFrom(const StepStart& other) {
  snapshots_ = other.snapshots_;
  newest_ = other.newest_;
  history_ = other.history_;
}

void StepStart::Note(const mjModel* m, const mjData* d) {
  if (IsFallingAsleep(m, d)) return;
  if (snapshots_[newest_].state.time != d->time)
    newest_ = (newest_ + 1) % snapshots_.size();
  Snapshot& snapshot = snapshots_[newest_];
  snapshot.state.ReadFrom(m, d);
  snapshot.forwards = CountForwards(d);
  snapshot.fresh = true;
  history_.assign(d->history, d->history + m->nhistory);
}

// Corrects the starting velocity. All integrators but RK4 end with
// v⁺ = v + Δ(v) and q⁺ = q ⊕ h v⁺. The forces in Δ are still in `d`, so it
// depends on v only through the implicit damping, and v ← v⁺ − Δ(v) converges
// at once.
absl::Status StepStart::UndoStep(const mjModel* m, mjData* d) {
  const mjfGeneric integrate = SingleStage(integrator_);
  end_.ReadFrom(m, d);
  warm_start_.assign(d->qacc_warmstart, d->qacc_warmstart + m->nv);
  const absl::Cleanup restore = [&] {
    end_.WriteTo(d);
    std::ranges::copy(warm_start_, d->qacc_warmstart);
  };
  mjModel plain = *m;
  plain.nplugin = plain.nhistory = 0;
  plain.opt.enableflags &= ~mjENBL_SLEEP;
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    start_.WriteTo(d);
    MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] { integrate(&plain, d); }));
    bool exact = true;
    for (int dof = 0; dof < m->nv; ++dof) {
      if (d->tree_asleep[m->dof_treeid[dof]] >= 0) continue;
      exact &= end_.qvel[dof] == d->qvel[dof];
      start_.qvel[dof] += end_.qvel[dof] - d->qvel[dof];
    }
    if (exact) break;
  }
  return absl::OkStatus();
}

absl::Status StepStart::Find(const mjModel* m, mjData* d) {
  const Snapshot* seen = nullptr;
  for (std::size_t age = 0; seen == nullptr && age < snapshots_.size(); ++age) {
    const Snapshot& snapshot =
        snapshots_[(newest_ + snapshots_.size() - age) % snapshots_.size()];
    if (snapshot.fresh && snapshot.state.time + m->opt.timestep == d->time)
      seen = &snapshot;
  }
  Forget();
  integrator_ = m->opt.integrator;
  if (seen == nullptr) {
    history_.clear();
    // mjd_transitionFD and disabled flags can skip all of a plugin's callbacks.
    if (integrator_ == mjINT_RK4) {
      return absl::FailedPreconditionError(
          "the plugin never saw the step's start; enable the spring, damper or "
          "sensor flag");
    }
    start_.ReadFrom(m, d);
    start_.time -= m->opt.timestep;
    mj_integratePos(m, start_.qpos.data(), d->qvel, -m->opt.timestep);
    return UndoStep(m, d);
  }

  start_ = seen->state;
  const unsigned forwards = CountForwards(d) - seen->forwards;
  if (integrator_ == mjINT_RK4) {
    if (forwards >= 3) return absl::OkStatus();  // Its inner stages ran.
    integrator_ = mjINT_EULER;
  }
  // Without actuators mj_step2 calls no plugin, so edits before it go unseen.
  const bool actuated = m->nactuator > 0 && !Disabled(m, mjDSBL_ACTUATION);
  return actuated || forwards > 0 ? absl::OkStatus() : UndoStep(m, d);
}

}  // namespace mjgrad
