// A log in the terms of one model: its controls step by step, and its readings
// by their place in sensordata.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_RECORDING_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_RECORDING_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "tools/cli/log_table.h"

namespace mjgrad::tools {

// One number of one sensor.
struct Channel {
  std::string name;  // The column's heading.
  int sensor = 0;
  int address = 0;             // In sensordata.
  std::vector<double> values;  // One for each row; NaN in a gap.
};

struct Recording {
  std::string name;
  std::vector<double> times;  // Of each row, in s, as logged.
  // Of each row, in steps since the first. It may lie between two steps.
  std::vector<double> positions;
  // steps × nu, up to one step beyond the last row. A step gets the mean over
  // its length of the logged controls, each held until the next.
  std::vector<double> controls;
  std::vector<Channel> channels;   // In the model's order. Never empty.
  std::vector<std::string> notes;  // What was assumed, for the user.
};

// The first row is taken to be at the state `start`, which also gives the
// controls that the log lacks. Throws Error, naming the log and the line.
Recording BindLog(const mjModel* m, const mjData* start, const LogTable& table,
                  const std::string& name);

// Deletes from `spec` the sensors that no recording has, and renumbers the
// channels to match. They would cost time, and some have no derivative. `m` is
// the spec's model.
void KeepLoggedSensors(const mjModel* m, mjSpec* spec,
                       std::span<Recording> recordings);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_RECORDING_H_
