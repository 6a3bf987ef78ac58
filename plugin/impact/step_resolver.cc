// The split step treats every tree as awake. One that nothing disturbed must
// not move at all, or MuJoCo would wake it.

#include "plugin/impact/step_resolver.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/event_notes.h"

namespace mjgrad {

void StepResolver::KeepSleepers(const mjModel* m, const mjData* d) {
  for (int tree = 0; tree < m->ntree; ++tree) {
    const int first = m->tree_dofadr[tree];
    const int last = first + m->tree_dofnum[tree] - 1;
    bool disturbed = d->tree_asleep[tree] < 0;
    for (int dof = first; dof <= last; ++dof) {
      disturbed |= std::abs(end_.qvel[dof]) * m->dof_length[dof] >
                   toi::kWakingSpeed * m->opt.sleep_tolerance;
    }
    if (disturbed) continue;
    const int next_joint = m->dof_jntid[last] + 1;
    const int begin = m->jnt_qposadr[m->dof_jntid[first]];
    const mjtSize end =
        next_joint < m->njnt ? m->jnt_qposadr[next_joint] : m->nq;
    std::copy(d->qpos + begin, d->qpos + end, &end_.qpos[begin]);
    std::copy(d->qvel + first, d->qvel + last + 1, &end_.qvel[first]);
  }
}

absl::Status StepResolver::Resolve(const mjModel* m, mjData* d,
                                   const State& start,
                                   std::span<const double> history,
                                   ReportWriter& reporter) {
  const absl::StatusOr<ImpactSettings> settings = ImpactSettings::Of(m);
  MJGRAD_RETURN_IF_ERROR(settings.status());
  // MuJoCo's derived fields are the start's, so with its state `d` is whole.
  stock_end_.ReadFrom(m, d);
  end_ = stock_end_;
  start.WriteTo(d);
  stock_history_.assign(d->history, d->history + history.size());
  std::ranges::copy(history, d->history);
  absl::Cleanup restore = [&] {
    stock_end_.WriteTo(d);
    std::ranges::copy(stock_history_, d->history);
  };
  MJGRAD_RETURN_IF_ERROR(
      split_.Redo(m, d, *settings, simulator_, reporter, end_));
  if (!Disabled(m, mjDSBL_SENSOR)) NoteBlindSensors(m, 0, reporter);
  std::move(restore).Invoke();
  if (!split_.was_split()) return absl::OkStatus();
  if (Enabled(m, mjENBL_SLEEP)) KeepSleepers(m, d);
  end_.WriteTo(d);
  return absl::OkStatus();
}

}  // namespace mjgrad
