#include "plugin/sensors/differenced_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/converged_step/carried_contacts.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/sensors/followers.h"
#include "plugin/sensors/pose_nudge.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// In inverse dynamics qacc is an input. Otherwise it starts the solve.
absl::Status RunForward(const Stage& stage, Simulator& copy) {
  if (stage.inputs().size(InputGroup::kAcceleration) > 0)
    return copy.ForwardAtAcceleration(/*sensors=*/true);
  std::copy_n(copy.d()->qacc, copy.m()->nv, copy.d()->qacc_warmstart);
  return copy.Forward(/*sensors=*/true);
}

}  // namespace

bool ReadsOnlyPoses(const mjModel* m, int sensor) {
  constexpr std::array kTypes = {mjSENS_GEOMDIST,      mjSENS_GEOMNORMAL,
                                 mjSENS_GEOMFROMTO,    mjSENS_RANGEFINDER,
                                 mjSENS_CAMPROJECTION, mjSENS_FRAMEPOS,
                                 mjSENS_FRAMEQUAT,     mjSENS_FRAMEXAXIS,
                                 mjSENS_FRAMEYAXIS,    mjSENS_FRAMEZAXIS};
  return std::ranges::count(kTypes, m->sensor_type[sensor]) > 0;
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
  return RunForward(stage, copy);
}

absl::Status DifferencedSensors::Read(const absl::Status& evaluation,
                                      const mjData* d,
                                      std::span<double> results) const {
  for (std::size_t i = 0; i < rows_.size(); ++i)
    results[i] = d->sensordata[rows_[i]];
  return evaluation;
}

absl::Status DifferencedSensors::DifferencePoses(const Stage& stage,
                                                 LocalDifferences& local) {
  Simulator& copy = local.copy();
  inputs_ = stage.inputs();
  for (int index = 0; index < static_cast<int>(InputGroup::kCount); ++index) {
    const auto group = static_cast<InputGroup>(index);
    if (group == InputGroup::kPosition || group == InputGroup::kMocap) continue;
    for (Var& input : inputs_[group]) input = input.value;
  }
  // The other sensors run too, and a user's may read any field.
  MJGRAD_RETURN_IF_ERROR(copy.Position());
  const auto sense = [](const mjModel* m, mjData* d) {
    mj_fwdKinematics(m, d);
    mj_sensorPos(m, d);
  };
  return differencer_.TraceStaged(
      stage.m(), stage.d(), copy.d(), inputs_, local.scheme(),
      [&](mjtStage, std::span<double> results) {
        return Read(Caller::Run(copy.m(), copy.d(), sense), copy.d(), results);
      },
      outputs_);
}

absl::Status DifferencedSensors::DifferenceDynamics(const TracedResults& traced,
                                                    LocalDifferences& local) {
  const Stage& stage = traced.stage;
  Simulator& copy = local.copy();
  CarriedContacts& carried = copy.carried();
  const absl::Cleanup stop = [&] { carried.Stop(); };
  carried.Record();
  if (!local.scheme().direction.empty()) {
    MJGRAD_RETURN_IF_ERROR(copy.Position());
    return differencer_.TraceStaged(
        stage.m(), stage.d(), copy.d(), stage.inputs(), local.scheme(),
        [&](mjtStage, std::span<double> results) {
          carried.Replay();
          return Read(RunForward(stage, copy), copy.d(), results);
        },
        outputs_);
  }
  poses_moved_ = true;  // The copy has none yet.
  return differencer_.Trace(
      stage.m(), stage.d(), copy.d(), stage.inputs(), local.scheme(),
      [&](int input, double step, std::span<double> results) {
        if (input >= 0) carried.Replay();
        return Read(Evaluate(traced, copy, input, step), copy.d(), results);
      },
      outputs_);
}

absl::Status DifferencedSensors::Trace(const TracedResults& traced,
                                       std::span<const int> ids,
                                       std::span<Var> sensordata) {
  const mjModel* m = traced.stage.m();
  rows_.clear();
  outputs_.clear();
  for (const int id : ids) {
    for (int k = 0; k < m->sensor_dim[id]; ++k) {
      rows_.push_back(m->sensor_adr[id] + k);
      outputs_.push_back(sensordata[rows_.back()]);
    }
  }
  LocalDifferences& local = traced.dynamics.differences();
  MJGRAD_RETURN_IF_ERROR(local.BindCopy(traced.stage));
  MJGRAD_RETURN_IF_ERROR(
      std::ranges::all_of(ids, [m](int id) { return ReadsOnlyPoses(m, id); })
          ? DifferencePoses(traced.stage, local)
          : DifferenceDynamics(traced, local));
  for (std::size_t i = 0; i < rows_.size(); ++i)
    sensordata[rows_[i]] = outputs_[i];
  return absl::OkStatus();
}

}  // namespace mjgrad
