#include "plugin/converged_step/step_path.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

absl::Status StepPath::Bind(const mjModel* m, const mjData* source) {
  m_ = m;
  const auto any = [](const auto* values, mjtSize count) {
    return std::any_of(values, values + count, [](auto x) { return x != 0; });
  };
  collides_ = !Disabled(m, mjDSBL_CONTACT) && !Disabled(m, mjDSBL_CONSTRAINT) &&
              (m->npair > 0 || m->nflex > 0 || any(m->geom_contype, m->ngeom) ||
               any(m->geom_conaffinity, m->ngeom));
  limits_tendons_ = any(m->tendon_limited, m->ntendon);
  MJGRAD_RETURN_IF_ERROR(scratch_.Fit(m));
  mj_copyState(m, source, d(),
               mjSTATE_MOCAP_POS | mjSTATE_MOCAP_QUAT | mjSTATE_USERDATA);
  return absl::OkStatus();
}

absl::Status StepPath::Place(const State& state,
                             std::span<const double> times) {
  times_.assign(times.begin(), times.end());
  state.WriteTo(d());
  if (limits_tendons_ || m_->nflex > 0) return PlaceBodies(m_, d());
  if (!collides_) return absl::OkStatus();
  return TrapErrors(d(), [this] {
    mj_kinematics(m_, d());
    mj_comPos(m_, d());
  });
}

absl::Status StepPath::MoveTo(Simulator& simulator,
                              std::span<const double> times) {
  MJGRAD_RETURN_IF_ERROR(simulator.Advance(times, state_));
  MJGRAD_RETURN_IF_ERROR(simulator.ReturnToStart());
  return Place(state_, times);
}

absl::Status StepPath::Collide() {
  d()->ncon = 0;
  if (!collides_) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(CallbackProbe::CheckFilter(m_, m_, d()));
  return CollideGeoms(m_, d());
}

}  // namespace mjgrad
