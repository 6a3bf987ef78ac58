#include "plugin/sensors/differenced_sensors.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/replay.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/sensors/pose_nudge.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// With qacc moved along its tangent and not solved for, constraint forces curve
// far more sharply than in a whole step.
constexpr double kMaxEpsOfForces = 1e-7;

// The arrays that move along analytic tangents, in the order of followers_.
std::array<std::span<double>, 5> Followers(const mjModel* m, mjData* d) {
  return {std::span(d->qacc, m->nv), std::span(d->act_dot, m->na),
          std::span(d->actuator_force, m->nout),
          std::span(d->qfrc_actuator, m->nv),
          std::span(d->sensordata, m->nsensordata)};
}

// Nudges every number that MuJoCo derives, apart from the followers. A function
// that this leaves exactly unchanged has, almost surely, no slope by any of
// them.
void Scramble(const mjModel* m, mjData* d) {
  std::uint32_t random = 1;
  const auto scramble = [&random]<typename T>(T* array, mjtSize size) {
    if constexpr (std::is_same_v<T, double>) {
      for (mjtSize i = 0; array != nullptr && i < size; ++i) {
        random = 1664525 * random + 1013904223;
        array[i] += 1e-14 * random * (1 + std::abs(array[i]));
      }
    }
  };
  const auto is_derived = [d](const void* array) {
    return array >= d->xpos && array != d->actuator_force &&
           array != d->qfrc_actuator;
  };
// NOLINTBEGIN(bugprone-macro-parentheses)
#undef MJ_M
#undef MJ_D
#define MJ_M(n) m->n
#define MJ_D(n) d->n
#define X(type, name, rows, columns) \
  if (is_derived(d->name)) scramble(d->name, m->rows*(columns));
  MJDATA_POINTERS
#undef X
#define X(type, name, rows, columns) scramble(d->name, (rows) * (columns));
  MJDATA_ARENA_POINTERS
#undef X
  // NOLINTEND(bugprone-macro-parentheses)
  scramble(d->energy, 2);
  for (mjContact& contact : std::span(d->contact, d->ncon)) {
    scramble(&contact.dist, 1);
    scramble(contact.pos, 3);
    scramble(contact.frame, 9);
  }
}

}  // namespace

void DifferencedSensors::Read(const mjModel* m, const mjData* d,
                              std::span<double> results) const {
  auto next = results.begin();
  for (const int id : ids_)
    next =
        std::copy_n(d->sensordata + m->sensor_adr[id], m->sensor_dim[id], next);
}

// The user's part of mj_sensorPos, mj_sensorVel and mj_sensorAcc.
void DifferencedSensors::CallUser(const mjModel* m, mjData* d) const {
  for (const int stage : {mjSTAGE_POS, mjSTAGE_VEL, mjSTAGE_ACC}) {
    bool wanted = false;
    for (const int id : ids_) {
      if (m->sensor_needstage[id] != stage) continue;
      std::fill_n(d->sensordata + m->sensor_adr[id], m->sensor_dim[id], 0);
      wanted = true;
    }
    if (!wanted) continue;
    mjcb_sensor(m, d, stage);
    for (const int id : ids_) {
      const double cutoff = m->sensor_cutoff[id];
      const int type = m->sensor_datatype[id];
      if (m->sensor_needstage[id] != stage || cutoff <= 0) continue;
      for (double& value :
           std::span(d->sensordata + m->sensor_adr[id], m->sensor_dim[id])) {
        if (type == mjDATATYPE_REAL) value = std::max(value, -cutoff);
        if (type == mjDATATYPE_REAL || type == mjDATATYPE_POSITIVE)
          value = std::min(value, cutoff);
      }
    }
  }
}

// What follows from the poses of bodies, geoms and sites.
void DifferencedSensors::Update(const mjModel* m, mjData* d, Reads reads,
                                bool poses) {
  if (poses && reads >= Reads::kPoses) mj_comPos(m, d);
  if (poses && reads >= Reads::kKinematics) {
    mj_camlight(m, d);
    mj_flex(m, d);
    mj_tendon(m, d);
  }
  if (reads >= Reads::kVelocities) mj_comVel(m, d);
  if (reads >= Reads::kKinematics && d->flg_subtreevel) mj_subtreeVel(m, d);
}

absl::Status DifferencedSensors::Probe(const Stage& stage, Simulator& copy,
                                       Reads& reads) {
  const mjModel* m = copy.m();
  mjData* d = copy.d();
  reads = Reads::kAnything;
  if (std::ranges::any_of(
          ids_, [m](int id) { return m->sensor_type[id] != mjSENS_USER; })) {
    return absl::OkStatus();
  }
  if (m->nplugin == 0) {
    MJGRAD_RETURN_IF_ERROR(
        TrapErrors(d, [&] { mj_copyData(d, m, stage.d()); }));
  } else {  // mj_copyData would allocate.
    std::copy_n(stage.d()->qacc, m->nv, d->qacc);
    MJGRAD_RETURN_IF_ERROR(copy.ForwardAtAcceleration(/*sensors=*/true));
  }
  results_.resize(outputs_.size());
  Read(m, d, results_);
  scrambled_results_.resize(results_.size());
  Scramble(m, d);
  for (const Reads guess : {Reads::kInputs, Reads::kPoses, Reads::kVelocities,
                            Reads::kKinematics}) {
    MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] {
      if (guess >= Reads::kPoses) CopyPoses(m, stage.d(), d);
      Update(m, d, guess, /*poses=*/true);
      CallUser(m, d);
    }));
    Read(m, d, scrambled_results_);
    if (scrambled_results_ == results_) {
      reads = guess;
      break;
    }
  }
  return absl::OkStatus();
}

void DifferencedSensors::FindTangents(const Stage& stage,
                                      const Dynamics& dynamics,
                                      std::span<const Var> sensordata) {
  const Actuation& actuation = dynamics.actuation();
  followers_.clear();
  for (const std::span<const Var> part :
       {dynamics.qacc(), actuation.act_dot(), actuation.forces(),
        actuation.joint_forces(), sensordata}) {
    followers_.insert(followers_.end(), part.begin(), part.end());
  }
  const std::span<const Var> inputs = stage.inputs().all();
  int count = static_cast<int>(inputs.size());
  while (count > 0 && !inputs[count - 1].active()) --count;
  tangents_.resize(followers_.size() * count);
  replay_.Compute(Tape::Current(),
                  std::array{JacobianBlock{followers_, 0, count, tangents_}});
}

absl::Status DifferencedSensors::Evaluate(const Stage& stage, Simulator& copy,
                                          Reads reads, int index, double step) {
  const TracedInputs& inputs = stage.inputs();
  const mjModel* m = copy.m();
  mjData* d = copy.d();
  const std::size_t stride = tangents_.size() / followers_.size();
  std::size_t row = 0;
  for (const std::span<double> array : Followers(m, d)) {
    for (double& value : array) {
      value = followers_[row].value +
              (index < 0 ? 0 : step * tangents_[row * stride + index]);
      ++row;
    }
  }
  if (reads == Reads::kAnything)
    return copy.ForwardAtAcceleration(/*sensors=*/true);

  // An update is due if this nudge moves its inputs, or if the last one did.
  const auto in_group = [&](InputGroup group) {
    return index >= inputs.first(group) &&
           index < inputs.first(group) + inputs.size(group);
  };
  const bool poses = index < 0 || in_group(InputGroup::kPosition) ||
                     in_group(InputGroup::kMocap);
  const bool velocities = poses || in_group(InputGroup::kVelocity);
  const bool update_poses = std::exchange(poses_moved_, poses) || poses;
  const bool update_velocities =
      std::exchange(velocities_moved_, velocities) || velocities;
  return TrapErrors(d, [&] {
    if (update_poses && reads >= Reads::kPoses) {
      CopyPoses(m, stage.d(), d);
      if (in_group(InputGroup::kPosition))
        NudgePoses(m, stage.d(), index, step, d);
      if (in_group(InputGroup::kMocap)) mj_kinematics(m, d);
    }
    if (update_velocities) Update(m, d, reads, update_poses);
    CallUser(m, d);
  });
}

absl::Status DifferencedSensors::Trace(Stage& stage, Dynamics& dynamics,
                                       std::span<const int> ids,
                                       std::span<Var> sensordata) {
  const mjModel* m = stage.m();
  ids_ = ids;
  outputs_.clear();
  for (const int id : ids) {
    outputs_.insert(outputs_.end(), &sensordata[m->sensor_adr[id]],
                    &sensordata[m->sensor_adr[id]] + m->sensor_dim[id]);
  }
  FindTangents(stage, dynamics, sensordata);
  LocalDifferences& differences = dynamics.differences();
  Reads reads = Reads::kAnything;
  MJGRAD_RETURN_IF_ERROR(differences.BindCopy(stage));
  MJGRAD_RETURN_IF_ERROR(Probe(stage, differences.copy(), reads));
  MJGRAD_RETURN_IF_ERROR(differences.Trace(
      stage,
      [&](Simulator& copy, int index, double step, std::span<double> results) {
        MJGRAD_RETURN_IF_ERROR(Evaluate(stage, copy, reads, index, step));
        Read(m, copy.d(), results);
        return absl::OkStatus();
      },
      outputs_, reads == Reads::kAnything ? kMaxEpsOfForces : mjMAXVAL));
  auto next = outputs_.begin();
  for (const int id : ids) {
    std::copy_n(next, m->sensor_dim[id], &sensordata[m->sensor_adr[id]]);
    next += m->sensor_dim[id];
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
