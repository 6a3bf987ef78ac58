#include "plugin/mujoco_data/callback_outputs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <numbers>
#include <span>

#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/near_pairs.h"

namespace mjgrad {
namespace {

// The fields through which a callback can affect a step or its sensors.
std::array<std::span<double>, 11> WritableFields(const mjModel* m,
                                                 const mjData* d) {
  return {std::span(d->qpos, m->nq),
          std::span(d->qvel, m->nv),
          std::span(d->act, m->na),
          std::span(d->mocap_pos, 3 * m->nmocap),
          std::span(d->mocap_quat, 4 * m->nmocap),
          std::span(d->qfrc_passive, m->nv),
          std::span(d->qfrc_applied, m->nv),
          std::span(d->xfrc_applied, 6 * m->nbody),
          std::span(d->ctrl, m->nu),
          std::span(d->act_dot, m->na),
          std::span(d->sensordata, m->nsensordata)};
}

struct Invocation {
  const mjModel* m;
  mjData* d;
  const mjModel* margins;
  std::span<double> returned;  // By geom or by actuator. It starts at zero.
};

// No two sets of partners have the same sum, as π is transcendental.
void CallFilter(const Invocation& call) {
  ForEachNearPair(call.margins, call.d, [&](int first, int second) {
    if (mjcb_contactfilter(call.m, call.d, first, second) != 0)
      call.returned[first] += 1 / (second + std::numbers::pi);
  });
}

// MuJoCo clears a stage's user sensors before it calls.
void CallSensor(const Invocation& call) {
  const mjModel* m = call.m;
  for (const int stage : {mjSTAGE_POS, mjSTAGE_VEL, mjSTAGE_ACC}) {
    bool needed = false;
    for (int id = 0; id < m->nsensor; ++id) {
      if (m->sensor_type[id] != mjSENS_USER || m->sensor_needstage[id] != stage)
        continue;
      needed = true;
      std::fill_n(call.d->sensordata + m->sensor_adr[id], m->sensor_dim[id], 0);
    }
    if (needed) mjcb_sensor(m, call.d, stage);
  }
}

struct Callback {
  const char* name;
  bool (*reached)(const mjModel*);
  void (*call)(const Invocation&);
};

template <mjfAct* kCallback, int* mjModel::* kTypes, int kUser>
constexpr Callback OfActuators(const char* name) {
  return {name,
          [](const mjModel* m) {
            return *kCallback != nullptr && !Disabled(m, mjDSBL_ACTUATION) &&
                   std::count(m->*kTypes, m->*kTypes + m->nactuator, kUser) > 0;
          },
          [](const Invocation& call) {
            for (int id = 0; id < call.m->nactuator; ++id) {
              if ((call.m->*kTypes)[id] == kUser)
                call.returned[id] = (*kCallback)(call.m, call.d, id);
            }
          }};
}

constexpr std::array<Callback, 6> kCallbacks = {
    {{"mjcb_contactfilter",
      [](const mjModel* m) {
        return mjcb_contactfilter != nullptr && !Disabled(m, mjDSBL_CONTACT) &&
               !Disabled(m, mjDSBL_CONSTRAINT);
      },
      CallFilter},
     {"mjcb_passive",
      [](const mjModel* m) {
        return mjcb_passive != nullptr &&
               !(Disabled(m, mjDSBL_SPRING) && Disabled(m, mjDSBL_DAMPER));
      },
      [](const Invocation& call) { mjcb_passive(call.m, call.d); }},
     OfActuators<&mjcb_act_dyn, &mjModel::actuator_dyntype, mjDYN_USER>(
         "mjcb_act_dyn"),
     OfActuators<&mjcb_act_gain, &mjModel::actuator_gaintype, mjGAIN_USER>(
         "mjcb_act_gain"),
     OfActuators<&mjcb_act_bias, &mjModel::actuator_biastype, mjBIAS_USER>(
         "mjcb_act_bias"),
     {"mjcb_sensor",
      [](const mjModel* m) {
        return UsesSensorCallback(m) && !Disabled(m, mjDSBL_SENSOR);
      },
      CallSensor}}};

}  // namespace

CallbackOutputs::Set CallbackOutputs::ReachedBy(const mjModel* m) {
  Set found = 0;
  for (std::size_t i = 0; i < kCallbacks.size(); ++i)
    found |= kCallbacks[i].reached(m) ? 1U << i : 0;
  return found;
}

void CallbackOutputs::Begin(const mjModel* m, const mjData* d, Set callbacks) {
  m_ = m;
  callbacks_ = callbacks;
  before_.clear();
  for (const std::span<double> field : WritableFields(m, d))
    before_.insert(before_.end(), field.begin(), field.end());
}

std::size_t CallbackOutputs::SizeOfEach() const {
  return before_.size() + std::max(m_->ngeom, m_->nactuator);
}

std::size_t CallbackOutputs::size() const {
  return std::popcount(callbacks_) * SizeOfEach();
}

void CallbackOutputs::Call(const mjModel* m, mjData* d,
                           std::span<double> outputs) const {
  const double* saved = before_.data();
  for (const std::span<double> field : WritableFields(m, d)) {
    std::copy_n(saved, field.size(), field.begin());
    saved += field.size();
  }
  double* next = outputs.data();
  for (Set left = callbacks_; left != 0; left &= left - 1) {
    const std::span<double> returned(next, SizeOfEach() - before_.size());
    std::ranges::fill(returned, 0);
    kCallbacks[std::countr_zero(left)].call({m, d, m_, returned});
    next += returned.size();
    for (const std::span<double> field : WritableFields(m, d))
      next = std::copy_n(field.data(), field.size(), next);
  }
}

const char* CallbackOutputs::NameOf(std::size_t entry) const {
  Set left = callbacks_;
  for (std::size_t i = 0; i < entry / SizeOfEach(); ++i) left &= left - 1;
  return kCallbacks[std::countr_zero(left)].name;
}

}  // namespace mjgrad
