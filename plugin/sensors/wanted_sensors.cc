#include "plugin/sensors/wanted_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/sensors.h"
#include "plugin/math/var.h"

namespace mjgrad {
namespace {

// Empty means all.
std::span<const int> WantedIds(const SensorOptions* options) {
  return options != nullptr ? options->wanted : std::span<const int>();
}

}  // namespace

absl::Status CheckWantedSensors(const mjModel* m,
                                const SensorOptions* options) {
  for (const int id : WantedIds(options)) {
    if (id >= 0 && id < m->nsensor) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "SensorOptions::wanted holds %d, but this model has %d sensors; give "
        "ids as mj_name2id does, not rows of sensordata",
        id, m->nsensor));
  }
  return absl::OkStatus();
}

void MarkWantedSensors(const mjModel* m, const SensorOptions* options,
                       std::vector<char>& wanted) {
  const std::span<const int> ids = WantedIds(options);
  wanted.assign(m->nsensor, ids.empty() ? 1 : 0);
  for (const int id : ids) wanted[id] = 1;
}

void FreezeUnwantedSensors(const mjModel* m, const SensorOptions* options,
                           std::span<Var> sensordata) {
  const std::span<const int> ids = WantedIds(options);
  if (ids.empty() || sensordata.empty()) return;
  for (int id = 0; id < m->nsensor; ++id) {
    if (std::ranges::find(ids, id) != ids.end()) continue;
    for (Var& row : sensordata.subspan(m->sensor_adr[id], m->sensor_dim[id]))
      row = row.value;
  }
}

}  // namespace mjgrad
