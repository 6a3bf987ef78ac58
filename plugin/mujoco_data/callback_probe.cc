#include "plugin/mujoco_data/callback_probe.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <span>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

// What a callback does on some data, with the data's derived fields as they
// are.
enum class Effect { kNotCalled, kNone, kSome };

Effect EffectOn(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; })
             ? Effect::kNone
             : Effect::kSome;
}

Effect PassiveEffect(const mjModel* m, mjData* d) {
  if (mjcb_passive == nullptr) return Effect::kNotCalled;
  mju_zero(d->qfrc_passive, m->nv);
  mjcb_passive(m, d);
  return EffectOn(std::span(d->qfrc_passive, m->nv));
}

Effect SensorEffect(const mjModel* m, mjData* d) {
  if (!UsesSensorCallback(m)) return Effect::kNotCalled;
  mju_zero(d->sensordata, m->nsensordata);
  for (const int stage : {mjSTAGE_POS, mjSTAGE_VEL, mjSTAGE_ACC}) {
    bool wanted = false;
    for (int id = 0; id < m->nsensor; ++id) {
      wanted |=
          m->sensor_type[id] == mjSENS_USER && m->sensor_needstage[id] == stage;
    }
    if (wanted) mjcb_sensor(m, d, stage);
  }
  return EffectOn(std::span(d->sensordata, m->nsensordata));
}

Effect ActuatorEffect(const mjModel* m, mjData* d, mjfAct callback,
                      const int* types, int user) {
  Effect effect = Effect::kNotCalled;
  for (int id = 0; callback != nullptr && id < m->nactuator; ++id) {
    if (types[id] != user) continue;
    mju_zero(d->act_dot, m->na);  // Several activations are written there.
    const std::array result = {callback(m, d, id)};
    effect = std::max(
        {effect, EffectOn(result), EffectOn(std::span(d->act_dot, m->na))});
  }
  return effect;
}

// Each geom is tried against the first, usually the ground, and the one before.
Effect FilterEffect(const mjModel* m, mjData* d) {
  if (mjcb_contactfilter == nullptr) return Effect::kNotCalled;
  for (int geom = 1; geom < m->ngeom; ++geom) {
    if (mjcb_contactfilter(m, d, 0, geom) != 0 ||
        mjcb_contactfilter(m, d, geom - 1, geom) != 0) {
      return Effect::kSome;
    }
  }
  return Effect::kNone;
}

struct Callback {
  const char* name;
  Effect (*effect)(const mjModel*, mjData*);
};

constexpr std::array<Callback, 6> kCallbacks = {
    {{"mjcb_passive", PassiveEffect},
     {"mjcb_sensor", SensorEffect},
     {"mjcb_contactfilter", FilterEffect},
     {"mjcb_act_dyn",
      [](const mjModel* m, mjData* d) {
        return ActuatorEffect(m, d, mjcb_act_dyn, m->actuator_dyntype,
                              mjDYN_USER);
      }},
     {"mjcb_act_gain",
      [](const mjModel* m, mjData* d) {
        return ActuatorEffect(m, d, mjcb_act_gain, m->actuator_gaintype,
                              mjGAIN_USER);
      }},
     {"mjcb_act_bias", [](const mjModel* m, mjData* d) {
        return ActuatorEffect(m, d, mjcb_act_bias, m->actuator_biastype,
                              mjBIAS_USER);
      }}}};

// Writes only the numbers that changed, as other threads may be reading.
void PutBack(std::span<const double> saved, void* buffer) {
  auto* values = static_cast<double*>(buffer);
  for (const double& value : saved) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): bits, not numbers.
    if (std::memcmp(values, &value, sizeof(value)) != 0)
      std::memcpy(values, &value, sizeof(value));
    ++values;
  }
}

}  // namespace

absl::Status CallbackProbe::Check(const mjModel* m, const mjModel* view,
                                  const mjData* d, bool sensors,
                                  ReportWriter& reporter) {
  if (!(UsesForceCallback(m) || (sensors && UsesSensorCallback(m))) ||
      ScratchData::Owns(d)) {
    return absl::OkStatus();
  }
  // Threads may share `d`. They read only its state, which callbacks leave.
  static std::recursive_mutex mutex;
  const std::scoped_lock lock(mutex);
  saved_.resize(d->nbuffer / sizeof(double));
  std::memcpy(saved_.data(), d->buffer, saved_.size() * sizeof(double));
  const absl::Cleanup restore = [&] { PutBack(saved_, d->buffer); };
  MJGRAD_RETURN_IF_ERROR(copy_.CopyWhole(m, d));

  for (const Callback& callback : kCallbacks) {
    if (!sensors && callback.effect == SensorEffect) continue;
    Effect effect = Effect::kNotCalled;
    const auto try_on = [&](const mjModel* model, mjData* data) {
      return TrapErrors(data, [&] { effect = callback.effect(model, data); });
    };
    MJGRAD_RETURN_IF_ERROR(try_on(view, copy_.get()));
    if (effect != Effect::kNone) continue;
    MJGRAD_RETURN_IF_ERROR(try_on(m, const_cast<mjData*>(d)));
    if (effect == Effect::kSome) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "%s acts only on your own mjData%s, but this call simulates on a "
          "copy; make it act on whatever it is given",
          callback.name, view == m ? "" : " or mjModel"));
    }
    reporter.Add(Note::Kind::kInfo,
                 "%s does nothing at the start; it gets a private mjData, and "
                 "is missed if it acts only on yours",
                 callback.name);
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
