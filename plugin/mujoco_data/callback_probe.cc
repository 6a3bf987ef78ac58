#include "plugin/mujoco_data/callback_probe.h"

#include <mujoco/mujoco.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "plugin/mujoco_data/callback_outputs.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/data_lock.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// In each number's unit. A callback that works in float32 still shows it.
constexpr double kSlightMove = 1e-5;

thread_local CallbackProbe* current_probe = nullptr;

CallbackOutputs::Set WantedCallbacks(bool sensors) {
  return CallbackOutputs::kAll & ~(sensors ? 0 : CallbackOutputs::kSensor);
}

}  // namespace

const mjData* CallbackWatch::IfBorrowable(const mjModel* m, const mjData* d) {
  return m != nullptr && CheckMujocoVersion().ok() &&
                 CallbackOutputs::ReachedBy(m) != 0
             ? d
             : nullptr;
}

absl::Status CallbackWatch::Begin(const mjModel* m, const mjData*& d,
                                  const StepOptions& options, bool slopes) {
  d_ = nullptr;
  model_mutex_ = nullptr;
  if (IfBorrowable(m, d) == nullptr) return absl::OkStatus();
  const DataLock lock(d, DataLock::Use::kRead);
  if (ScratchData::Owns(d)) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(CheckDataFitsModel(m, d));
  MJGRAD_RETURN_IF_ERROR(copy_.CopyWhole(m, d));
  m_ = m;
  d_ = std::exchange(d, copy_.get());
  callbacks_ = CallbackOutputs::ReachedBy(m);
  slopes_ = slopes;
  const SensorOptions* sensors = options.sensors;
  may_disturb_ = sensors == nullptr ||
                 (!sensors->reads.has_value() && !sensors->user_jacobian);
  return absl::OkStatus();
}

CallbackProbe::Scope::Scope(CallbackProbe& probe, const CallbackWatch& watch)
    : enclosing_(current_probe) {
  if (watch.d_ == nullptr) return;
  probe.watch_ = &watch;
  current_probe = &probe;
}

CallbackProbe::Scope::~Scope() { current_probe = enclosing_; }

CallbackProbe::Pause::Pause(bool paused) {
  if (!paused || !IsWatching()) return;
  if (current_probe->paused_ || current_probe->watch_->slopes_) return;
  probe_ = current_probe;
  probe_->paused_ = true;
}

CallbackProbe::Pause::~Pause() {
  if (probe_ != nullptr) probe_->paused_ = false;
}

bool CallbackProbe::IsWatching() {
  return current_probe != nullptr &&
         Caller::WorksOnCopiesFor(current_probe->watch_->m_);
}

absl::Status CallbackProbe::RunUserCode(absl::FunctionRef<void()> code) {
  if (current_probe == nullptr) return TrapErrors(nullptr, code);
  const DataLock lock(current_probe->watch_->d_, DataLock::Use::kRead);
  return TrapErrors(nullptr, code);
}

absl::Status CallbackProbe::With(
    const mjModel* view, Set wanted,
    absl::FunctionRef<absl::Status(CallbackProbe&, Set)> check) {
  if (!IsWatching()) return absl::OkStatus();
  if (current_probe->paused_) wanted &= CallbackOutputs::kFilter;
  const Set callbacks = current_probe->watch_->callbacks_ & wanted;
  if (callbacks == 0) return absl::OkStatus();
  CallbackProbe* probe = std::exchange(current_probe, nullptr);
  const absl::Cleanup restore = [probe] { current_probe = probe; };
  MJGRAD_RETURN_IF_ERROR(probe->trial_.Fit(view));
  return check(*probe, callbacks);
}

absl::Status CallbackProbe::CheckResults(const mjModel* view, const mjData* d,
                                         bool sensors) {
  return With(view, WantedCallbacks(sensors),
              [&](CallbackProbe& probe, Set callbacks) {
                CopyResults(d, probe.trial_.get());
                return probe.CompareHereAndNear(view, callbacks);
              });
}

absl::Status CallbackProbe::CheckState(const mjModel* view, const mjData* d,
                                       bool sensors) {
  return With(view, WantedCallbacks(sensors),
              [&](CallbackProbe& probe, Set callbacks) {
                mj_copyState(view, d, probe.trial_.get(), mjSTATE_INTEGRATION);
                MJGRAD_RETURN_IF_ERROR(probe.Forward(view, callbacks));
                return probe.CompareHereAndNear(view, callbacks);
              });
}

absl::Status CallbackProbe::CheckFilter(const mjModel* view,
                                        const mjModel* wide, const mjData* d) {
  return With(view, CallbackOutputs::kFilter,
              [&](CallbackProbe& probe, Set callbacks) {
                CopyResults(d, probe.trial_.get());
                return probe.Compare(view, wide, callbacks);
              });
}

// mj_forward, without mjcb_control, and only as far as the callbacks read.
absl::Status CallbackProbe::Forward(const mjModel* view, Set callbacks) {
  mjData* d = trial_.get();
  return TrapErrors(d, [&] {
    mj_fwdPosition(view, d);
    mj_sensorPos(view, d);
    mj_fwdVelocity(view, d);
    mj_sensorVel(view, d);
    if ((callbacks & CallbackOutputs::kSensor) == 0) return;
    mj_fwdActuation(view, d);
    mj_fwdAcceleration(view, d);
    mj_fwdConstraint(view, d);
    mj_sensorAcc(view, d);
  });
}

// By unequal amounts, so that their differences move too. A callback may check
// its data, so rotations stay rotations, and controls stay in range.
void CallbackProbe::MoveInputs(const mjModel* view) {
  const mjData* d = trial_.get();
  const double* noise = fields_
                            .Noise(3 * view->nv + view->na + view->nu +
                                   6 * view->nbody + 6 * view->nmocap)
                            .data();
  mj_integratePos(view, d->qpos, noise, kSlightMove);
  noise += view->nv;
  for (const std::span<double> inputs :
       {std::span(d->qvel, view->nv), std::span(d->act, view->na),
        std::span(d->qfrc_applied, view->nv),
        std::span(d->xfrc_applied, 6 * view->nbody),
        std::span(d->mocap_pos, 3 * view->nmocap)}) {
    for (double& input : inputs) input += kSlightMove * *noise++;
  }
  for (int i = 0; i < view->nmocap; ++i, noise += 3)
    mju_quatIntegrate(d->mocap_quat + 4 * i, noise, kSlightMove);
  for (int i = 0; i < view->nu; ++i) {
    const double* range = view->actuator_ctrlrange + 2 * i;
    const double move = kSlightMove * noise[i];
    d->ctrl[i] += 2 * d->ctrl[i] > range[0] + range[1] ? -move : move;
  }
}

absl::Status CallbackProbe::CompareHereAndNear(const mjModel* view,
                                               Set callbacks) {
  MJGRAD_RETURN_IF_ERROR(Compare(view, view, callbacks));
  callbacks &= ~CallbackOutputs::kFilter;  // It has no slope.
  if (callbacks == 0 || !watch_->slopes_) return absl::OkStatus();
  MoveInputs(view);
  // mjcb_sensor sees disturbed results anyway, and they cost less than a pass.
  if (callbacks == CallbackOutputs::kSensor && watch_->may_disturb_) {
    fields_.DisturbAll(view, trial_.get(), kSlightMove);
  } else {
    MJGRAD_RETURN_IF_ERROR(Forward(view, callbacks));
  }
  return Compare(view, view, callbacks);
}

absl::Status CallbackProbe::Compare(const mjModel* view, const mjModel* margins,
                                    Set callbacks) {
  std::unique_lock<std::mutex> model_lock;
  if (watch_->model_mutex_ != nullptr)
    model_lock = std::unique_lock(*watch_->model_mutex_);
  // A callback may read the model's values, so only the address may differ.
  const mjModel* m = watch_->m_;
  std::optional<mjModel> copy;
  const mjModel* shown = Caller::StandsFor(view, m) ? m : &copy.emplace(*m);

  mjData* trial = trial_.get();
  outputs_.Begin(margins, trial, callbacks);
  const auto sample = [&](int side, std::span<double> values) {
    if (side == 0)
      return TrapErrors(trial, [&] { outputs_.Call(shown, trial, values); });
    const DataLock lock(watch_->d_, DataLock::Use::kBorrow);
    const Caller owner(m, const_cast<mjData*>(watch_->d_));
    return Caller::Run(m, trial, [&](const mjModel*, mjData* lent) {
      outputs_.Call(m, lent, values);
    });
  };
  std::optional<std::size_t> entry;
  MJGRAD_RETURN_IF_ERROR(comparison_.Find(outputs_.size(), sample, entry));
  if (!entry.has_value()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s acts only on your own mjData%s, or differently there, but this call "
      "simulates on copies; make it act alike on whatever it is given",
      outputs_.NameOf(*entry), shown == m ? "" : " or mjModel"));
}

}  // namespace mjgrad
