#include "tools/cli/identify/recording.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/cli/log_table.h"
#include "tools/cli/log_text.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr double kMaxSteps = 5e6;

// Times that are all this close to the grid, in steps, were only rounded.
constexpr double kGridTolerance = 0.05;

// The headings that the model's actuators, or its sensors, can have.
class Headings {
 public:
  struct Target {
    int element;
    int address;  // In ctrl or sensordata.
  };

  Headings(const mjModel* m, mjtObj type) {
    const bool sensors = type == mjOBJ_SENSOR;
    for (int id = 0; id < (sensors ? m->nsensor : m->nactuator); ++id) {
      const int first = (sensors ? m->sensor_adr : m->actuator_ctrladr)[id];
      const int size = (sensors ? m->sensor_dim : m->actuator_ctrlnum)[id];
      const char* name = mj_id2name(m, type, id);
      const std::string stem =
          absl::StrCat(sensors ? kSensorPrefix : kControlPrefix,
                       name != nullptr ? name : absl::StrCat("#", id));
      for (int k = 0; k < size; ++k) {
        targets_.insert({absl::StrCat(stem, ".", k), {id, first + k}});
        by_address_[first + k] = size == 1 ? stem : absl::StrCat(stem, ".", k);
      }
      if (size == 1) {
        // A whole name wins over another element's NAME.K.
        targets_[stem] = {id, first};
        valid_.push_back(stem);
      } else if (size > 1) {
        valid_.push_back(absl::StrCat(stem, ".0 to .", size - 1));
      }
    }
  }

  // Each number can be taken once. Case matters only where it must.
  Target Take(const std::string& heading) {
    auto found = targets_.find(heading);
    const auto alike = [&](const auto& entry) {
      return absl::EqualsIgnoreCase(entry.first, heading);
    };
    if (found == targets_.end() &&
        std::ranges::count_if(targets_, alike) == 1) {
      found = std::ranges::find_if(targets_, alike);
    }
    if (found == targets_.end()) {
      throw Error(
          absl::StrCat("the model has no ", Quoted(heading), "; it has ",
                       valid_.empty() ? "none" : absl::StrJoin(valid_, ", ")));
    }
    if (by_address_.erase(found->second.address) == 0) {
      throw Error(absl::StrCat(Quoted(heading), " repeats another column"));
    }
    return found->second;
  }

  std::vector<std::string> NotTaken() const {
    std::vector<std::string> headings;
    headings.reserve(by_address_.size());
    for (const auto& entry : by_address_) headings.push_back(entry.second);
    return headings;
  }

 private:
  std::map<std::string, Target> targets_;
  std::map<int, std::string> by_address_;
  std::vector<std::string> valid_;
};

bool IsGap(double value) { return std::isnan(value); }

void PlaceRows(const mjModel* m, const mjData* start, Recording& recording) {
  const std::vector<double>& times = recording.times;
  const double h = m->opt.timestep;
  if (!((times.back() - times.front()) / h <= kMaxSteps)) {
    throw Error(absl::StrFormat(
        "it spans %g s, more than the limit of %.0f steps of %g s; are its "
        "times in seconds?",
        times.back() - times.front(), kMaxSteps, h));
  }
  double off_grid = 0;
  for (const double time : times) {
    const double position = (time - times.front()) / h;
    recording.positions.push_back(position);
    off_grid = std::max(off_grid, std::abs(position - std::round(position)));
  }
  if (off_grid <= kGridTolerance) {
    for (double& position : recording.positions)
      position = std::round(position);
  } else {
    recording.notes.push_back(absl::StrFormat(
        "its times fall between the model's steps of %g s, so sensors are "
        "interpolated and controls are averaged over each step",
        h));
  }
  if (std::abs(times.front() - start->time) > kGridTolerance * h) {
    recording.notes.push_back(absl::StrFormat(
        "its first row, at %.12g s, is taken to be at the starting state",
        times.front()));
  }
  std::vector<double> intervals;
  for (std::size_t i = 1; i < times.size(); ++i) {
    intervals.push_back(times[i] - times[i - 1]);
  }
  std::ranges::sort(intervals);
  if (m->nu > 0 && !intervals.empty() &&
      intervals.back() > 2.5 * intervals[intervals.size() / 2]) {
    recording.notes.push_back(absl::StrFormat(
        "rows are missing for up to %g s, and controls are held meanwhile",
        intervals.back()));
  }
}

// Fills one column of recording.controls. `held` applies until the first value.
void HoldControl(const std::vector<double>& values, double held, int address,
                 int nu, Recording& recording) {
  const std::vector<double>& positions = recording.positions;
  std::size_t row = 0;
  for (std::size_t step = 0; step < recording.controls.size() / nu; ++step) {
    double mean = held;
    for (; row < values.size() && positions[row] < step + 1.0; ++row) {
      if (IsGap(values[row])) continue;
      mean = positions[row] == step
                 ? values[row]
                 : mean + (values[row] - held) * (step + 1.0 - positions[row]);
      held = values[row];
    }
    recording.controls[step * nu + address] = mean;
  }
}

void BindColumns(const mjModel* m, const mjData* start, const LogTable& table,
                 Recording& recording) {
  const int steps = static_cast<int>(std::ceil(recording.positions.back())) + 1;
  for (int step = 0; step < steps; ++step) {
    recording.controls.insert(recording.controls.end(), start->ctrl,
                              start->ctrl + m->nu);
  }
  Headings controls(m, mjOBJ_ACTUATOR), sensors(m, mjOBJ_SENSOR);
  for (const auto& [name, values] : table.columns) {
    const std::size_t gaps = std::ranges::count_if(values, IsGap);
    if (name.starts_with(kControlPrefix)) {
      const int address = controls.Take(name).address;
      HoldControl(values, start->ctrl[address], address, m->nu, recording);
      if (gaps == 0) continue;
      recording.notes.push_back(absl::StrCat(
          name, " has gaps in ", gaps, " rows, where it keeps its last value"));
    } else if (const auto [sensor, address] = sensors.Take(name);
               gaps < values.size()) {
      recording.channels.push_back({name, sensor, address, values});
    } else {
      recording.notes.push_back(absl::StrCat(name, " is empty"));
    }
  }
  if (recording.channels.empty()) {
    throw Error("no sensor.NAME column has a reading to fit");
  }
  std::ranges::sort(recording.channels, {}, &Channel::address);
  if (const auto missing = controls.NotTaken(); !missing.empty()) {
    recording.notes.push_back(
        absl::StrCat("these controls have no column and keep their starting "
                     "values: ",
                     absl::StrJoin(missing, ", ")));
  }
  for (const std::string& heading : table.other_columns) {
    recording.notes.push_back(
        absl::StrCat("the column ", Quoted(heading), " is not used"));
  }
}

// The compiler fuses or discards only what nothing names, so a tuple takes over
// from the sensors that go.
void KeepBodiesAndGeoms(const mjModel* m, mjSpec* spec) {
  if (!spec->compiler.fusestatic && !spec->compiler.discardvisual) return;
  mjsTuple* tuple = mjs_addTuple(spec);
  mjs_setName(tuple->element, "mjgrad.kept");
  std::vector<int> types;
  for (const mjtObj type : {mjOBJ_BODY, mjOBJ_GEOM}) {
    for (int id = 0; id < (type == mjOBJ_BODY ? m->nbody : m->ngeom); ++id) {
      const char* name = mj_id2name(m, type, id);
      if (name == nullptr) continue;
      types.push_back(type);
      mjs_appendString(tuple->objname, name);
    }
  }
  mjs_setInt(tuple->objtype, types.data(), types.size());
  mjs_setDouble(tuple->objprm, std::vector<double>(types.size()).data(),
                types.size());
}

}  // namespace

Recording BindLog(const mjModel* m, const mjData* start, const LogTable& table,
                  const std::string& name) {
  Recording recording = {.name = name, .times = table.times};
  int line = table.lines.back();
  try {
    PlaceRows(m, start, recording);
    line = table.header_line;
    BindColumns(m, start, table, recording);
  } catch (const Error& error) {
    throw Error(absl::StrCat(name, ": line ", line, ": ", error.what()));
  }
  return recording;
}

void KeepLoggedSensors(const mjModel* m, mjSpec* spec,
                       std::span<Recording> recordings) {
  KeepBodiesAndGeoms(m, spec);
  std::set<int> logged;
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels)
      logged.insert(channel.sensor);
  }
  std::map<int, mjsElement*> unlogged;
  mjsElement* element = mjs_firstElement(spec, mjOBJ_SENSOR);
  for (int id = 0; id < m->nsensor; ++id) {
    if (!logged.contains(id)) unlogged[id] = element;
    element = mjs_nextElement(spec, element);
  }
  // The last first, so that the ids of those still to go stay valid.
  for (const auto& [id, sensor] : unlogged | std::views::reverse) {
    if (mjs_delete(spec, sensor) != 0) throw Error(mjs_getError(spec));
    for (Recording& recording : recordings) {
      for (Channel& channel : recording.channels) {
        if (channel.sensor < id) continue;
        --channel.sensor;
        channel.address -= m->sensor_dim[id];
      }
    }
  }
}

}  // namespace mjgrad::tools
