#include "plugin/trajectory/delays.h"

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/history.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// MuJoCo takes user and plugin sensors as they come.
bool ReadsHistory(const mjModel* m, int sensor) {
  return m->sensor_history[2 * sensor] > 0 && !Disabled(m, mjDSBL_SENSOR) &&
         m->sensor_type[sensor] != mjSENS_USER &&
         m->sensor_type[sensor] != mjSENS_PLUGIN &&
         (m->sensor_delay[sensor] > 0 || m->sensor_interval[2 * sensor] > 0);
}

absl::Status CheckBuffer(const HistoryBuffer& buffer, const mjData* start,
                         const Element& owner) {
  if (buffer.valid() && buffer.newest_time() <= start->time + mjMINVAL)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the history of %v is not from before the start's time, %g s; reset the "
      "mjData, or fill it with mj_initCtrlHistory or mj_initSensorHistory",
      owner, start->time));
}

}  // namespace

absl::Status CheckDelays(const mjModel* m, const mjData* start,
                         ReportWriter& reporter) {
  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_delay[id] == 0) continue;
    const Element actuator = {m, mjOBJ_ACTUATOR, id};
    if (m->actuator_history[2 * id] == 0 || m->actuator_ctrlnum[id] != 1) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%v has a delay, for which MuJoCo needs nsample and a single control",
          actuator));
    }
    MJGRAD_RETURN_IF_ERROR(
        CheckBuffer(HistoryBuffer::OfActuator(m, start, id), start, actuator));
  }
  for (int id = 0; id < m->nsensor; ++id) {
    if (!ReadsHistory(m, id)) continue;
    const Element sensor = {m, mjOBJ_SENSOR, id};
    MJGRAD_RETURN_IF_ERROR(
        CheckBuffer(HistoryBuffer::OfSensor(m, start, id), start, sensor));
    if (m->opt.integrator != mjINT_RK4 || m->sensor_delay[id] == 0) continue;
    reporter.Add(Note::Kind::kInfo,
                 "%v delays its value at each step's start; under RK4, mj_step "
                 "mixes in values from the step's last stage",
                 sensor);
  }
  return absl::OkStatus();
}

void ApplyDelays(const TracedModel& model, const mjData* d,
                 const TracedInputs* inputs, std::span<Var> sensors,
                 std::vector<HistoryChange>& changes) {
  const mjModel* m = model.m();
  changes.clear();
  if (m->nhistory == 0) return;
  const auto set = [&](int entry, double value) {
    changes.push_back({entry, value});
  };
  const auto sample = [&](int entry) -> Var {
    if (inputs == nullptr) return d->history[entry];
    return Var::Input(d->history[entry],
                      inputs->first(InputGroup::kHistory) + entry);
  };

  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_delay[id] == 0) continue;
    const int control = m->actuator_ctrladr[id];
    const int entry = HistoryBuffer::OfActuator(m, d, id).Append(d->time, set);
    changes.push_back({entry, inputs != nullptr
                                  ? (*inputs)[InputGroup::kCtrl][control]
                                  : d->ctrl[control]});
  }

  for (int id = 0; id < m->nsensor && !sensors.empty(); ++id) {
    if (!ReadsHistory(m, id)) continue;
    const HistoryBuffer buffer = HistoryBuffer::OfSensor(m, d, id);
    const std::span<Var> values =
        sensors.subspan(m->sensor_adr[id], m->sensor_dim[id]);
    const double interval = m->sensor_interval[2 * id];
    const double next_tick = d->history[buffer.tick_entry()] + interval;
    if (interval == 0 || next_tick <= d->time) {
      set(buffer.tick_entry(), next_tick);
      int entry = buffer.Append(d->time, set);
      for (const Var& value : values) changes.push_back({entry++, value});
      if (m->sensor_delay[id] == 0) continue;
    }
    const Var time = d->time - model.Get(ModelField::kSensorDelay, id);
    for (int k = 0; k < std::ssize(values); ++k)
      values[k] = buffer.Read(time, k, sample);
  }
}

}  // namespace mjgrad
