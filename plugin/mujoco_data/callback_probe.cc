#include "plugin/mujoco_data/callback_probe.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/data_lock.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

thread_local CallbackProbe* current_probe = nullptr;

// Each of these says whether a callback acts, given all the derived fields.

bool PassiveActs(const mjModel* m, mjData* d) {
  mju_zero(d->qfrc_passive, m->nv);
  mjcb_passive(m, d);
  return mju_isZero(d->qfrc_passive, m->nv) == 0;
}

bool SensorActs(const mjModel* m, mjData* d) {
  for (int id = 0; id < m->nsensor; ++id) {
    if (m->sensor_type[id] == mjSENS_USER)
      mju_zero(d->sensordata + m->sensor_adr[id], m->sensor_dim[id]);
  }
  unsigned called = 0;
  for (int id = 0; id < m->nsensor; ++id) {
    if (m->sensor_type[id] != mjSENS_USER) continue;
    const int stage = m->sensor_needstage[id];
    if ((called & (1U << stage)) == 0) mjcb_sensor(m, d, stage);
    called |= 1U << stage;
    if (mju_isZero(d->sensordata + m->sensor_adr[id], m->sensor_dim[id]) == 0)
      return true;
  }
  return false;
}

// Besides the contacts, each geom is tried against the first, usually the
// ground, and the one before.
bool FilterActs(const mjModel* m, mjData* d) {
  const auto discards = [&](int first, int second) {
    return first >= 0 && second >= 0 &&
           mjcb_contactfilter(m, d, first, second) != 0;
  };
  for (int geom = 1; geom < m->ngeom; ++geom) {
    if (discards(0, geom) || discards(geom - 1, geom)) return true;
  }
  return std::ranges::any_of(
      std::span(d->contact, d->ncon), [&](const mjContact& contact) {
        return discards(contact.geom[0], contact.geom[1]);
      });
}

struct Callback {
  const char* name;
  bool (*used)(const mjModel*);
  bool (*acts)(const mjModel*, mjData*);
};

template <mjfAct* kCallback, int* mjModel::* kTypes, int kUser>
constexpr Callback OfActuators(const char* name) {
  return {name,
          [](const mjModel* m) {
            return *kCallback != nullptr &&
                   std::count(m->*kTypes, m->*kTypes + m->nactuator, kUser) > 0;
          },
          [](const mjModel* m, mjData* d) {
            mju_zero(d->act_dot, m->na);  // Several activations go there.
            for (int id = 0; id < m->nactuator; ++id) {
              if ((m->*kTypes)[id] == kUser && (*kCallback)(m, d, id) != 0)
                return true;
            }
            return mju_isZero(d->act_dot, m->na) == 0;
          }};
}

constexpr unsigned kSensorBit = 1;  // That of the first entry.
constexpr std::array<Callback, 6> kCallbacks = {
    {{"mjcb_sensor", UsesSensorCallback, SensorActs},
     {"mjcb_passive", [](const mjModel*) { return mjcb_passive != nullptr; },
      PassiveActs},
     {"mjcb_contactfilter",
      [](const mjModel*) { return mjcb_contactfilter != nullptr; }, FilterActs},
     OfActuators<&mjcb_act_dyn, &mjModel::actuator_dyntype, mjDYN_USER>(
         "mjcb_act_dyn"),
     OfActuators<&mjcb_act_gain, &mjModel::actuator_gaintype, mjGAIN_USER>(
         "mjcb_act_gain"),
     OfActuators<&mjcb_act_bias, &mjModel::actuator_biastype, mjBIAS_USER>(
         "mjcb_act_bias")}};

// The bits, among `wanted`, of the callbacks that pass a test.
template <typename Test>
unsigned CallbacksThat(unsigned wanted, const Test& test) {
  unsigned found = 0;
  for (std::size_t i = 0; i < kCallbacks.size(); ++i) {
    if ((wanted & (1U << i)) != 0 && test(kCallbacks[i])) found |= 1U << i;
  }
  return found;
}

// A force that is zero here may still have a slope, so everything moves by
// unequal amounts, of the size of a finite difference.
void MoveSlightly(const mjModel* m, mjData* d) {
  constexpr double kSize = 1e-6;
  int count = 0;
  const auto move = [&](double* values, mjtSize size) {
    for (double& value : std::span(values, size))
      value += kSize * (1.5 + std::cos(++count));
  };
  mju_zero(d->qacc, m->nv);
  move(d->qacc, m->nv);
  mj_integratePos(m, d->qpos, d->qacc, 1);
  move(d->qvel, m->nv);
  move(d->act, m->na);
  move(d->ctrl, m->nu);
}

// mj_forward, without mjcb_control.
void ForwardOpenLoop(const mjModel* m, mjData* d, bool sensors) {
  mj_fwdPosition(m, d);
  if (sensors) mj_sensorPos(m, d);
  mj_fwdVelocity(m, d);
  if (sensors) mj_sensorVel(m, d);
  mj_fwdActuation(m, d);
  mj_fwdAcceleration(m, d);
  mj_fwdConstraint(m, d);
  if (sensors) mj_sensorAcc(m, d);
}

}  // namespace

CallbackProbe::Scope::Scope(CallbackProbe& probe) : enclosing_(current_probe) {
  if (probe.d_ != nullptr) current_probe = &probe;
}

CallbackProbe::Scope::~Scope() { current_probe = enclosing_; }

absl::Status CallbackProbe::Watch(const mjModel* m, const mjData*& d,
                                  bool sensors) {
  d_ = nullptr;
  if (m == nullptr || d == nullptr || !CheckMujocoVersion().ok())
    return absl::OkStatus();
  idle_ = CallbacksThat(sensors ? ~0U : ~kSensorBit,
                        [m](const Callback& each) { return each.used(m); });
  if (idle_ == 0) return absl::OkStatus();
  const DataLock lock(d, DataLock::Use::kRead);
  if (ScratchData::Owns(d)) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(CheckDataFitsModel(m, d));
  MJGRAD_RETURN_IF_ERROR(copy_.CopyWhole(m, d));
  m_ = m;
  d_ = std::exchange(d, copy_.get());
  return absl::OkStatus();
}

absl::Status CallbackProbe::CheckPoint(const mjModel* view, const mjData* point,
                                       bool sensors, ScratchData& spare) {
  CallbackProbe* probe = current_probe;
  // A callback may have called mjgrad with another model.
  if (probe == nullptr || view->nbuffer != probe->m_->nbuffer)
    return absl::OkStatus();
  const unsigned wanted = probe->idle_ & (sensors ? ~0U : ~kSensorBit);
  if (wanted == 0) return absl::OkStatus();
  current_probe = nullptr;
  const absl::Cleanup restore = [probe] { current_probe = probe; };
  return probe->Check(view, point, wanted, spare);
}

absl::Status CallbackProbe::RunUserCode(absl::FunctionRef<void()> code) {
  if (current_probe == nullptr) return TrapErrors(nullptr, code);
  const DataLock lock(current_probe->d_, DataLock::Use::kRead);
  return TrapErrors(nullptr, code);
}

absl::Status CallbackProbe::Check(const mjModel* view, const mjData* point,
                                  unsigned wanted, ScratchData& spare) {
  MJGRAD_RETURN_IF_ERROR(spare.Fit(view));
  mjData* near = spare.get();
  mj_copyState(view, point, near, mjSTATE_INTEGRATION);
  MoveSlightly(view, near);
  mjModel awake = *view;
  awake.opt.enableflags &= ~mjENBL_SLEEP;
  MJGRAD_RETURN_IF_ERROR(TrapErrors(near, [&] {
    mj_kinematics(&awake, near);  // With sleep it would skip static bodies.
  }));

  unsigned acting = 0;
  const auto try_all = [&](const mjModel* m, mjData* d) {
    acting = CallbacksThat(
        wanted, [&](const Callback& each) { return each.acts(m, d); });
  };
  MJGRAD_RETURN_IF_ERROR(TrapErrors(near, [&] {
    ForwardOpenLoop(view, near, (wanted & kSensorBit) != 0);
    try_all(view, near);
  }));
  idle_ &= ~acting;
  wanted &= ~acting;
  if (wanted == 0) return absl::OkStatus();

  const DataLock lock(d_, DataLock::Use::kBorrow);
  const Caller owner(m_, const_cast<mjData*>(d_));
  MJGRAD_RETURN_IF_ERROR(Caller::Run(m_, near, try_all));
  if (acting == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s acts only on your own mjData%s, but this call simulates on a copy; "
      "make it act on whatever it is given",
      kCallbacks[std::countr_zero(acting)].name,
      view == m_ ? "" : " or mjModel"));
}

}  // namespace mjgrad
