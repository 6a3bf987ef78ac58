#include "plugin/converged_step/step_path.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

absl::Status StepPath::Bind(const mjModel* m, const mjData* source) {
  m_ = m;
  MJGRAD_RETURN_IF_ERROR(scratch_.Fit(m));
  mj_copyState(m, source, d(),
               mjSTATE_MOCAP_POS | mjSTATE_MOCAP_QUAT | mjSTATE_USERDATA);
  return absl::OkStatus();
}

absl::Status StepPath::Place(const State& state,
                             std::span<const double> times) {
  times_.assign(times.begin(), times.end());
  state.WriteTo(d());
  return PlaceBodies(m_, d());
}

absl::Status StepPath::MoveTo(Simulator& simulator,
                              std::span<const double> times) {
  if (std::ranges::equal(times, times_)) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(simulator.Advance(times, state_));
  MJGRAD_RETURN_IF_ERROR(simulator.ReturnToStart());
  return Place(state_, times);
}

absl::Status StepPath::Collide() { return CollideGeoms(m_, d()); }

}  // namespace mjgrad
