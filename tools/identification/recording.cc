#include "tools/identification/recording.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/identification/headings.h"
#include "tools/identification/log.h"
#include "tools/identification/options.h"
#include "tools/identification/state_readings.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr double kMaxSteps = 5e6;

// Times that are all this close to the grid, in steps, were only rounded.
constexpr double kGridTolerance = 0.05;

std::size_t CountGaps(const LogColumn& column) {
  return std::ranges::count_if(column.values,
                               [](double value) { return std::isnan(value); });
}

void PlaceRows(const mjModel* m, const mjData* start, Start origin,
               Recording& recording) {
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
  if (origin == Start::kKeyframe &&
      std::abs(times.front() - start->time) > kGridTolerance * h) {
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

// Fills one column of an input. `start` holds until the first logged value.
void HoldInput(const LogColumn& column, std::span<const double> start,
               int address, Recording& recording) {
  std::vector<double>& rows = recording.inputs[static_cast<int>(column.field)];
  while (rows.size() < recording.steps() * start.size()) {
    rows.insert(rows.end(), start.begin(), start.end());
  }
  const bool pose = column.field == Field::kMocapPosition ||
                    column.field == Field::kMocapRotation;
  const std::vector<double>& positions = recording.positions;
  const std::vector<double>& values = column.values;
  double held = start[address];
  std::size_t row = 0;
  for (int step = 0; step < recording.steps(); ++step) {
    double mean = held;
    for (; row < values.size() && positions[row] < step + 1.0; ++row) {
      if (std::isnan(values[row])) continue;
      if (positions[row] == step) {
        mean = values[row];
      } else if (!pose) {
        mean += (values[row] - held) * (step + 1.0 - positions[row]);
      }
      held = values[row];
    }
    rows[step * start.size() + address] = mean;
  }
  if (const std::size_t gaps = CountGaps(column); gaps > 0) {
    recording.notes.push_back(
        absl::StrCat(column.name, " has gaps in ", gaps,
                     " rows, where it keeps its last value"));
  }
}

void BindInputs(const mjModel* m, const mjData* keyframe, const LogTable& table,
                Recording& recording) {
  for (int i = 0; i < kNumInputs; ++i) {
    const auto field = static_cast<Field>(i);
    Headings headings(m, field);
    for (const LogColumn& column : table.columns) {
      if (column.field != field) continue;
      try {
        HoldInput(column, FieldOf(m, keyframe, field),
                  headings.Take(column.name).address, recording);
      } catch (const Error& error) {
        if (field == Field::kControl) throw;
        // Loggers also write such columns under names of their own.
        recording.notes.push_back(
            absl::StrCat("a column is not used: ", error.what()));
      }
    }
    if (field == Field::kControl && !headings.NotTaken().empty()) {
      recording.notes.push_back(absl::StrCat(
          "these controls have no column and keep their starting values: ",
          absl::StrJoin(headings.NotTaken(), ", ")));
    }
  }
}

void BindSensors(const mjModel* m, LogTable& table, Recording& recording) {
  Headings headings(m, Field::kSensor);
  const std::vector<std::string> names = headings.NotTaken();
  for (LogColumn& column : table.columns) {
    if (column.field != Field::kSensor) continue;
    const auto [sensor, address] = headings.Take(column.name);
    if (CountGaps(column) < column.values.size()) {
      recording.channels.push_back(
          {.name = names[address],
           .sensor_name =
               absl::StrCat("sensor.", NameOf(m, mjOBJ_SENSOR, sensor)),
           .sensor = sensor,
           .address = address,
           .stage = m->sensor_needstage[sensor],
           .quaternion = m->sensor_datatype[sensor] == mjDATATYPE_QUATERNION,
           .values = std::move(column.values)});
    } else {
      recording.notes.push_back(absl::StrCat(column.name, " is empty"));
    }
  }
}

// The state is fitted where a weight asks for it, or if no sensor is logged.
void BindStateReadings(const mjModel* m, const LogTable& table,
                       std::span<const ChannelWeight> weights,
                       Recording& recording) {
  const bool all = recording.channels.empty();
  for (Channel& channel : StateChannels(m)) {
    const auto column =
        std::ranges::find(table.columns, channel.name, &LogColumn::name);
    const auto asks = [&](const ChannelWeight& weight) {
      return weight.OfState() && Matches(weight.pattern, channel.name);
    };
    // A state in the first row alone is only a start.
    if (column == table.columns.end() ||
        !(all || std::ranges::any_of(weights, asks)) ||
        std::all_of(column->values.begin() + 1, column->values.end(),
                    [](double value) { return std::isnan(value); })) {
      continue;
    }
    channel.values = column->values;
    recording.channels.push_back(std::move(channel));
  }
  if (recording.channels.empty()) {
    throw Error(
        "no sensor.NAME column has a reading to fit, nor has the state");
  }
  std::ranges::sort(recording.channels, {}, &Channel::address);
}

void BindStates(const mjModel* m, LogTable& table, Start start,
                Recording& recording) {
  int first = 0;
  for (const Field field :
       {Field::kPosition, Field::kVelocity, Field::kActivation}) {
    Headings headings(m, field);
    std::vector<std::string> missing = headings.NotTaken();
    const int size = missing.size();
    for (LogColumn& column : table.columns) {
      if (column.field != field) continue;
      const int address = headings.Take(column.name).address;
      if (!std::isnan(column.values[0])) missing[address].clear();
      recording.states.push_back({first + address, std::move(column.values)});
    }
    first += size;
    std::erase(missing, "");
    if (start != Start::kLog || missing.empty()) continue;
    const std::string lack =
        absl::StrCat("its first row has no ", absl::StrJoin(missing, ", "));
    if (field != Field::kActivation) {
      throw Error(
          absl::StrCat(lack, "; log the whole state, or estimate the start"));
    }
    recording.notes.push_back(absl::StrCat(lack, ", so the keyframe's holds"));
  }
}

// Names a number of the first row's state that is far from the keyframe's.
std::string ContradictKeyframe(const mjModel* m, const mjData* keyframe,
                               const LogTable& table) {
  // Beyond the noise of a measured state: in m or rad, and that per second.
  constexpr double kPositionMiss = 0.05, kVelocityMiss = 0.2;
  std::map<std::string, double> logged = table.unread_start;
  for (const LogColumn& column : table.columns) {
    if (IsState(column.field)) logged[column.name] = column.values[0];
  }
  std::vector<double> state(mj_stateSize(m, kMotionState));
  mj_getState(m, keyframe, state.data(), kMotionState);
  for (const Channel& channel : StateChannels(m)) {
    const int address = channel.address - m->nsensordata;
    if (!logged.contains(channel.name) || address >= m->nq + m->nv) continue;
    const double value = logged[channel.name], start = state[address];
    const double miss =
        channel.quaternion ? std::abs(value) - std::abs(start) : value - start;
    if (std::abs(miss) > (address < m->nq ? kPositionMiss : kVelocityMiss)) {
      return DescribeContradiction(channel.name, value, start);
    }
  }
  return "";
}

// A quaternion of zeros, or of angles, would silently become another rotation.
void CheckRotations(const mjModel* m, const Recording& recording) {
  constexpr double kRounding = 0.05;  // Of a unit length.
  std::vector<double> state(mj_stateSize(m, kMotionState));
  for (const StateColumn& column : recording.states) {
    state[column.address] = column.values[0];
  }
  for (int id = 0; id < m->njnt; ++id) {
    if (m->jnt_type[id] != mjJNT_FREE && m->jnt_type[id] != mjJNT_BALL)
      continue;
    const int first =
        m->jnt_qposadr[id] + (m->jnt_type[id] == mjJNT_FREE ? 3 : 0);
    const double length = mju_norm(&state[first], 4);
    if (std::abs(length - 1) > kRounding) {
      throw Error(absl::StrFormat(
          "qpos.%d to .%d must be a unit quaternion (w, x, y, z), but their "
          "length is %g",
          first, first + 3, length));
    }
  }
}

}  // namespace

int Recording::steps() const {
  return static_cast<int>(std::ceil(positions.back())) + 1;
}

void Recording::ReadState(const mjModel* m, int row,
                          std::vector<double>& state) const {
  for (const auto& [address, values] : states) {
    if (!std::isnan(values[row])) state[address] = values[row];
  }
  mj_normalizeQuat(m, state.data());
}

Recording BindLog(const mjModel* m, const mjData* keyframe, LogTable table,
                  const std::string& name, const FitOptions& options) {
  const Start start = options.start;
  Recording recording = {.name = name,
                         .times = std::move(table.times),
                         .notes = std::move(table.notes)};
  if (table.lines.empty()) table.lines = {0};
  int line = table.lines.back();
  try {
    PlaceRows(m, keyframe, start, recording);
    line = table.header_line;
    BindInputs(m, keyframe, table, recording);
    BindSensors(m, table, recording);
    BindStateReadings(m, table, options.weights, recording);
    line = table.lines.front();
    if (start == Start::kKeyframe) {
      recording.contradiction = ContradictKeyframe(m, keyframe, table);
    }
    // It also checks the headings of a state that is only fitted.
    if (start != Start::kKeyframe ||
        recording.channels.back().sensor >= m->nsensor) {
      BindStates(m, table, start, recording);
    }
    if (start == Start::kKeyframe) recording.states.clear();
    if (start == Start::kLog) CheckRotations(m, recording);
  } catch (const Error& error) {
    throw Error(absl::StrCat(name,
                             line > 0 ? absl::StrCat(": line ", line) : "",
                             ": ", error.what()));
  }
  if (!table.other_columns.empty()) {
    recording.notes.push_back(absl::StrCat(
        "these columns are not used: ",
        absl::StrJoin(table.other_columns, ", ",
                      [](std::string* text, const std::string& heading) {
                        *text += Quoted(heading);
                      })));
  }
  return recording;
}

std::string DescribeContradiction(const std::string& heading, double logged,
                                  double start) {
  return absl::StrFormat(
      "its first row has %s = %.4g, but its start gives %.4g", heading, logged,
      start);
}

void NumberChannels(std::span<Recording> recordings) {
  std::multimap<std::pair<int, int>, Channel*> ordered;
  for (Recording& recording : recordings) {
    for (Channel& channel : recording.channels) {
      ordered.insert({{recording.model, channel.address}, &channel});
    }
  }
  std::map<std::string, int> numbers, groups;
  for (const auto& [place, channel] : ordered) {
    channel->number =
        numbers.try_emplace(channel->name, std::ssize(numbers)).first->second;
    channel->group =
        groups.try_emplace(channel->sensor_name, std::ssize(groups))
            .first->second;
  }
}

}  // namespace mjgrad::tools
