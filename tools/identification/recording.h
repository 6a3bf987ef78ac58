// A log in the terms of one model: its inputs step by step, and its readings by
// their place in sensordata.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_RECORDING_H_
#define MJGRAD_TOOLS_IDENTIFICATION_RECORDING_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "tools/identification/log.h"
#include "tools/identification/options.h"

namespace mjgrad::tools {

inline constexpr int kMotionState = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;

// One number of one sensor, or of the state (see state_readings.h).
struct Channel {
  std::string name;  // Its heading, as the model spells it.
  std::string sensor_name;
  int sensor = 0;
  int address = 0;  // In sensordata.
  int stage = mjSTAGE_POS;
  bool quaternion = false;
  std::vector<double> values;  // One for each row; NaN in a gap.
  // Of its name and its sensor's, among those of all logs and models.
  int number = 0;
  int group = 0;
};

// One number of (qpos, qvel, act).
struct StateColumn {
  int address = 0;
  std::vector<double> values;
};

struct Recording {
  std::string name;
  int model = 0;              // Which of the fit's models it is a log of.
  std::vector<double> times;  // Of each row, in s, as logged.
  // Of each row, in steps since the first. It may lie between two steps.
  std::vector<double> positions;
  // By Field: a row for each step, up to one beyond the log's last row, or
  // empty if the log has no such column. Each logged value is held until the
  // next. A step gets the mean of a force, and the first of a pose.
  std::array<std::vector<double>, kNumInputs> inputs;
  std::vector<Channel> channels;  // In the model's order. Never empty.
  std::vector<StateColumn> states;
  std::vector<std::string> notes;  // What was assumed, for the user.
  std::string contradiction;  // Of the keyframe by the logged state, or "".

  int steps() const;

  // Overwrites the entries of (qpos, qvel, act) that this row has.
  void ReadState(const mjModel* m, int row, std::vector<double>& state) const;
};

// `keyframe` gives the inputs that the log lacks. Throws Error, naming the log
// and the line.
Recording BindLog(const mjModel* m, const mjData* keyframe, LogTable table,
                  const std::string& name, const FitOptions& options);

std::string DescribeContradiction(const std::string& heading, double logged,
                                  double start);

// Sets each channel's number and group.
void NumberChannels(std::span<Recording> recordings);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_RECORDING_H_
