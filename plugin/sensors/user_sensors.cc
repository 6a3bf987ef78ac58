#include "plugin/sensors/user_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/sensors.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/sensors/followers.h"
#include "plugin/sensors/pose_nudge.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// Relative. A callback that works in float32 still shows a disturbance of this
// size, and a rotation matrix is still near enough to one.
constexpr double kLeastDisturbance = 1e-3;

// Asking whether a group of inputs is read takes two calls.
constexpr int kFewestColumnsWorthAsking = 4;

Fields::Set FieldsOf(const SensorReads& reads) {
  const auto when = [](bool read, Fields::Set set) { return read ? set : 0; };
  return when(reads.sensors, Fields::kSensors) |
         when(reads.poses, Fields::kCenters) |
         when(reads.velocities, Fields::kMomenta) |
         when(reads.tendons, Fields::kTendons) |
         when(reads.actuators, Fields::kActuators) |
         when(reads.qacc, Fields::kAcceleration) |
         when(reads.joint_forces,
              Fields::kBias | Fields::kPassive | Fields::kConstraint) |
         when(reads.contacts, Fields::kRowForces | Fields::kContacts) |
         when(reads.body_forces,
              Fields::kExternalWrenches | Fields::kBodyDynamics) |
         when(reads.anything, Fields::kOther);
}

// Adds the fields that MuJoCo computes these from.
Fields::Set WithSources(Fields::Set fields) {
  for (const auto& [result, source] :
       {std::pair(Fields::kMomenta, Fields::kVelocities),
        std::pair(Fields::kVelocities, Fields::kCenters),
        std::pair(Fields::kAttachments, Fields::kCenters),
        std::pair(Fields::kCenters, Fields::kPoses)}) {
    if ((fields & result) != 0) fields |= source;
  }
  return fields;
}

void ApplyCutoff(const mjModel* m, int id, mjData* d) {
  const double cutoff = m->sensor_cutoff[id];
  const int type = m->sensor_datatype[id];
  for (double& value :
       std::span(d->sensordata + m->sensor_adr[id], m->sensor_dim[id])) {
    if (type == mjDATATYPE_REAL) value = std::max(value, -cutoff);
    if (type == mjDATATYPE_REAL || type == mjDATATYPE_POSITIVE)
      value = std::min(value, cutoff);
  }
}

}  // namespace

absl::Status UserSensors::WithCopy(const Stage& stage,
                                   absl::FunctionRef<absl::Status()> work) {
  CopyResults(stage.d(), copy_.get());
  absl::Status status;
  MJGRAD_RETURN_IF_ERROR(
      Caller::Run(stage.m(), copy_.get(), [&](const mjModel* m, mjData* d) {
        m_ = m;
        d_ = d;
        status = work();
      }));
  return status;
}

void UserSensors::ListUserSensors(const mjModel* m) {
  for (auto& [runs, cut_off] : batches_) {
    runs.clear();
    cut_off.clear();
  }
  for (int id = 0; id < m->nsensor; ++id) {
    const int stage = m->sensor_needstage[id];
    if (m->sensor_type[id] != mjSENS_USER || stage < mjSTAGE_POS) continue;
    auto& [runs, cut_off] = batches_[stage - mjSTAGE_POS];
    const int first = m->sensor_adr[id];
    if (runs.empty() || runs.back()[1] != first) runs.push_back({first, first});
    runs.back()[1] += m->sensor_dim[id];
    if (m->sensor_cutoff[id] > 0) cut_off.push_back(id);
  }
}

// The user's part of mj_sensorPos, mj_sensorVel and mj_sensorAcc.
void UserSensors::Call() const {
  for (const int stage : {mjSTAGE_POS, mjSTAGE_VEL, mjSTAGE_ACC}) {
    const auto& [runs, cut_off] = batches_[stage - mjSTAGE_POS];
    if (runs.empty()) continue;
    for (const auto [first, end] : runs)
      std::fill(d_->sensordata + first, d_->sensordata + end, 0);
    mjcb_sensor(m_, d_, stage);
    for (const int id : cut_off) ApplyCutoff(m_, id, d_);
  }
}

bool UserSensors::Unchanged(const Stage& stage) const {
  Call();
  const double* ours = d_->sensordata;
  const double* nominal = stage.d()->sensordata;
  return std::ranges::all_of(
      rows_, [&](int row) { return ours[row] == nominal[row]; });
}

absl::Status UserSensors::FindReads(const Stage& stage,
                                    std::span<const int> ids,
                                    const SensorReads* declared,
                                    const DifferenceScheme& scheme) {
  const mjModel* m = stage.m();
  // A product's two passes cost less than asking. And a force's callback may
  // leave results outside mjData, where no disturbance would find them.
  if (!scheme.direction.empty() ||
      (declared == nullptr && UsesForceCallback(m))) {
    reads_ = Fields::kOther;
    return absl::OkStatus();
  }
  scheme_ = scheme;
  rows_.clear();
  for (const int id : ids) {
    for (int k = 0; k < m->sensor_dim[id]; ++k)
      rows_.push_back(m->sensor_adr[id] + k);
  }
  ListUserSensors(m);
  MJGRAD_RETURN_IF_ERROR(copy_.Fit(m));
  probes_ = declared == nullptr;
  if (!probes_) {
    reads_ = WithSources(FieldsOf(*declared));
    return absl::OkStatus();
  }
  return WithCopy(stage, [&] {
    reads_ = WithSources(probe_.Find(m, stage.d(), d_,
                                     std::max(kLeastDisturbance, scheme.eps),
                                     [&] { return Unchanged(stage); }));
    return absl::OkStatus();
  });
}

// Both ways, since the callback may clamp an input that is at its limit.
bool UserSensors::ReadsInputs(const Stage& stage, InputGroup group) {
  const TracedInputs& inputs = stage.inputs();
  const std::span<const double> noise = probe_.Noise(inputs.size(group));
  const double size = std::max(kLeastDisturbance, scheme_.eps);
  for (const double step : {size, -size}) {
    for (int i = 0; i < inputs.size(group); ++i) {
      inputs.Nudge(m_, d_, inputs.first(group) + i, step * noise[i]);
    }
    const bool unchanged = Unchanged(stage);
    CopyInputs(stage.d(), d_);
    if (!unchanged) return true;
  }
  return false;
}

void UserSensors::SkipIdleInputs(const Stage& stage) {
  using enum InputGroup;
  inputs_ = stage.inputs();
  for (int index = 0; probes_ && index < static_cast<int>(kCount); ++index) {
    const auto group = static_cast<InputGroup>(index);
    const Fields::Set recomputed = group == kPosition || group == kMocap
                                       ? Fields::kPoses
                                   : group == kVelocity ? Fields::kVelocities
                                                        : 0;
    const std::span<Var> inputs = inputs_[group];
    if ((reads_ & recomputed) != 0 ||
        std::ssize(inputs) < kFewestColumnsWorthAsking)
      continue;
    const auto is_idle = [&](int i) {
      return inputs[i].active() &&
             !followers_.AnyMovesWith(inputs_.first(group) + i);
    };
    int idle = 0;
    for (int i = 0; i < std::ssize(inputs); ++i) idle += is_idle(i) ? 1 : 0;
    if (idle < kFewestColumnsWorthAsking || ReadsInputs(stage, group)) continue;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (is_idle(i)) inputs[i] = inputs[i].value;
    }
  }
}

// A field is due if this nudge moves it, or if the last one did.
void UserSensors::MoveKinematics(const Stage& stage, int input, double step) {
  const mjModel* m = stage.m();
  mjData* d = d_;
  const auto is_in = [&](InputGroup group) {
    return IsInGroup(inputs_, input, group);
  };
  const auto reads = [this](Fields::Set set) { return (reads_ & set) != 0; };
  const bool poses = MovesPoses(inputs_, input);
  const bool velocities = poses || is_in(InputGroup::kVelocity);
  if (std::exchange(poses_moved_, poses) || poses) {
    CopyPoses(m, stage.d(), d);
    if (is_in(InputGroup::kPosition)) NudgePoses(m, stage.d(), input, step, d);
    if (is_in(InputGroup::kMocap)) mj_kinematics(m, d);
    if (reads(Fields::kCenters)) mj_comPos(m, d);
    if (reads(Fields::kAttachments)) {
      mj_camlight(m, d);
      mj_flex(m, d);
      mj_tendon(m, d);
    }
  }
  if (std::exchange(velocities_moved_, velocities) || velocities) {
    if (reads(Fields::kVelocities)) mj_comVel(m, d);
    if (reads(Fields::kMomenta)) mj_subtreeVel(m, d);
  }
}

absl::Status UserSensors::Difference(const Stage& stage) {
  SkipIdleInputs(stage);
  poses_moved_ = velocities_moved_ = false;
  return differencer_.Trace(
      stage.m(), stage.d(), d_, inputs_, scheme_,
      [&](int input, double step, std::span<double> results) {
        // An error must not jump over the differencer's frames.
        return TrapErrors(d_, [&] {
          if ((reads_ & Fields::kPoses) != 0)
            MoveKinematics(stage, input, step);
          followers_.Move(input, step);
          Call();
          for (std::size_t i = 0; i < rows_.size(); ++i)
            results[i] = d_->sensordata[rows_[i]];
        });
      },
      outputs_);
}

absl::Status UserSensors::Trace(const TracedResults& results,
                                std::span<Var> sensordata, bool& followed) {
  outputs_.clear();
  for (const int row : rows_) outputs_.push_back(sensordata[row]);
  MJGRAD_RETURN_IF_ERROR(WithCopy(results.stage, [&] {
    followed = followers_.Trace(results, reads_, d_);
    return followed ? Difference(results.stage) : absl::OkStatus();
  }));
  for (std::size_t i = 0; i < rows_.size(); ++i)
    sensordata[rows_[i]] = outputs_[i];
  return absl::OkStatus();
}

}  // namespace mjgrad
