#include "plugin/sensors/differenced_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/sensors/field_probe.h"
#include "plugin/sensors/followers.h"
#include "plugin/sensors/pose_nudge.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

bool ReadsOnlyPoses(const mjModel* m, int sensor) {
  const int type = m->sensor_type[sensor];
  return m->sensor_needstage[sensor] == mjSTAGE_POS && type != mjSENS_USER &&
         type != mjSENS_PLUGIN && type != mjSENS_E_KINETIC;
}

absl::Status DifferencedSensors::Evaluate(const TracedResults& results,
                                          Simulator& copy, int input,
                                          double step) {
  const Stage& stage = results.stage;
  const mjModel* m = copy.m();
  mjData* d = copy.d();
  const bool poses = MovesPoses(stage.inputs(), input);
  if (std::exchange(poses_moved_, poses) && !poses)
    MJGRAD_RETURN_IF_ERROR(copy.ForwardAtAcceleration(/*sensors=*/true));
  if (input < 0) {
    const bool follows =
        d->nefc == stage.d()->nefc &&
        solution_.Trace(results, Fields::kAcceleration | Fields::kRowForces, d);
    followed_rows_ = follows ? std::optional(d->efc_force) : std::nullopt;
  }
  if (!poses && followed_rows_ == d->efc_force && d->nefc == stage.d()->nefc) {
    MJGRAD_RETURN_IF_ERROR(copy.SmoothForces(mjSTAGE_POS, /*sensors=*/true));
    std::copy_n(stage.d()->efc_force, d->nefc, d->efc_force);
    solution_.Move(input, step);
    mj_mulJacTVec(m, d, d->qfrc_constraint, d->efc_force);
    return copy.SenseAcceleration();
  }
  if (followed_rows_.has_value()) solution_.Move(input, step);
  if (stage.inputs().size(InputGroup::kAcceleration) > 0)
    return copy.ForwardAtAcceleration(/*sensors=*/true);
  std::copy_n(d->qacc, m->nv, d->qacc_warmstart);
  return copy.Forward(/*sensors=*/true);
}

absl::Status DifferencedSensors::Trace(const TracedResults& traced,
                                       std::span<const int> ids,
                                       std::span<Var> sensordata) {
  const Stage& stage = traced.stage;
  const mjModel* m = stage.m();
  rows_.clear();
  outputs_.clear();
  for (const int id : ids) {
    for (int k = 0; k < m->sensor_dim[id]; ++k) {
      rows_.push_back(m->sensor_adr[id] + k);
      outputs_.push_back(sensordata[rows_.back()]);
    }
  }
  const bool only_poses =
      std::ranges::all_of(ids, [m](int id) { return ReadsOnlyPoses(m, id); });
  poses_moved_ = true;  // The copy has none yet.
  MJGRAD_RETURN_IF_ERROR(traced.dynamics.differences().Trace(
      stage,
      [&](Simulator& copy, int input, double step, std::span<double> results) {
        if (!only_poses) {
          MJGRAD_RETURN_IF_ERROR(Evaluate(traced, copy, input, step));
        } else if (input < 0 || MovesPoses(stage.inputs(), input)) {
          MJGRAD_RETURN_IF_ERROR(copy.Position());
          MJGRAD_RETURN_IF_ERROR(Caller::Run(copy.m(), copy.d(), mj_sensorPos));
        } else {
          std::ranges::copy(nominal_, results.begin());
          return absl::OkStatus();
        }
        for (std::size_t i = 0; i < rows_.size(); ++i)
          results[i] = copy.d()->sensordata[rows_[i]];
        if (input < 0) nominal_.assign(results.begin(), results.end());
        return absl::OkStatus();
      },
      outputs_));
  for (std::size_t i = 0; i < rows_.size(); ++i)
    sensordata[rows_[i]] = outputs_[i];
  return absl::OkStatus();
}

}  // namespace mjgrad
