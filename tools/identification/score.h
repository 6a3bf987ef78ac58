// How well a model follows a set of logs, before a fit and after it.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_SCORE_H_
#define MJGRAD_TOOLS_IDENTIFICATION_SCORE_H_

#include <algorithm>
#include <string>
#include <vector>

#include "tools/identification/noise.h"
#include "tools/identification/objective.h"

namespace mjgrad::tools {

// One channel over all logs, in its sensor's unit. An error is the RMS of
// simulated minus logged, and infinite if the simulation failed.
struct ChannelScore {
  std::string name;
  int count = 0;      // Of readings.
  double spread = 0;  // See Noise.
  double before = 0;
  double after = 0;
  bool systematic = false;   // The errors after it are too alike for noise.
  bool unexplained = false;  // They are also large.
};

// A number for each row of a log, and NaN where there is no reading.
struct Trace {
  std::string name;
  double spread = 0;
  std::vector<double> measured;
  std::vector<double> first;  // What the starting model gives.
  std::vector<double> fitted;
};

struct LogScore {
  std::string name;
  double before = 0;  // See Noise::Misfit.
  double after = 0;
  int windows = 0;
  std::vector<double> start;  // qpos, qvel and act.
  std::vector<double> times;
  std::vector<Trace> traces;
  // Says which first reading contradicts a known start, or is "".
  std::string contradiction;
};

struct Score {
  std::vector<ChannelScore> channels;  // In the model's order.
  std::vector<LogScore> logs;
  bool worse = false;  // The sensors' errors have grown, on average.

  bool Any(bool ChannelScore::* flag) const {
    return std::ranges::any_of(channels, flag);
  }
};

// The candidates have the same windows.
Score MakeScore(const Noise& noise, const Candidate& before,
                const Candidate& after);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_SCORE_H_
