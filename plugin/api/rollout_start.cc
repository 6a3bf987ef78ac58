#include "plugin/api/rollout_start.h"

#include <mujoco/mujoco.h>

#include <span>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

absl::Status RolloutStart::Choose(const mjModel* m,
                                  const RolloutProblem& problem, bool slopes,
                                  const mjData*& start) {
  MJGRAD_RETURN_IF_ERROR(watch_.Begin(m, start, problem.options, slopes));
  const std::span<const double> initial_state = problem.initial_state;
  if (!initial_state.empty()) {
    MJGRAD_RETURN_IF_ERROR(CheckDataFitsModel(m, start));
    MJGRAD_RETURN_IF_ERROR(
        CheckSize("initial_state", initial_state, m->nq + m->nv + m->na));
    MJGRAD_RETURN_IF_ERROR(moved_.Fit(m));
    mj_copyState(m, start, moved_.get(), mjSTATE_INTEGRATION);
    mj_setState(m, moved_.get(), initial_state.data(),
                mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    start = moved_.get();
  }
  return CheckModelAndData(m, start);
}

}  // namespace mjgrad
