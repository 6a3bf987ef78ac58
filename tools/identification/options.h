// What a user can ask of a fit.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_OPTIONS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_OPTIONS_H_

#include <fnmatch.h>

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {

// Where the state at a log's first row comes from.
enum class Start { kKeyframe, kLog, kEstimate };

inline Start ParseStart(std::string_view word) {
  if (word == "keyframe") return Start::kKeyframe;
  if (word == "log") return Start::kLog;
  if (word == "estimate") return Start::kEstimate;
  throw Error(absl::StrCat("the start must be keyframe, log or estimate, not ",
                           Quoted(word)));
}

// True if `pattern` is `name`, or stands for it: `*` is any text, and a name
// covers its components, as body/arm/com does body/arm/com.x.
inline bool Matches(const std::string& pattern, const std::string& name) {
  return name == pattern || name.starts_with(pattern + ".") ||
         fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

// In the parameter's physical unit.
struct Bound {
  std::string pattern;
  double low = -INFINITY;
  double high = INFINITY;
};

// Multiplies a channel's errors, after they are divided by its sensor's noise.
struct ChannelWeight {
  std::string pattern;
  double weight = 1;

  // True for "qpos" or "qvel.2": the logged state is then fitted too.
  bool OfState() const {
    const std::string field = pattern.substr(0, pattern.find('.'));
    return field == "qpos" || field == "qvel" || field == "act";
  }
};

struct FitOptions {
  Start start = Start::kKeyframe;
  std::optional<double> window;  // In s. Without it, each log is one motion.
  // Where patterns overlap, the last one holds.
  std::vector<Bound> bounds;
  std::vector<ChannelWeight> weights;
  // Each lists parameters that share one value. One whose pattern begins with
  // "-" has the opposite sign.
  std::vector<std::vector<std::string>> ties;
  bool robust = false;  // Take the noise to have heavy tails.
  int guesses = 1;
  int max_iterations = 500;  // For each guess.
  bool time_of_impact = false;
  bool replays = false;  // Keep each log's motions, for a video.
  int threads = 1;       // The result does not depend on them.

  // Both are called on the caller's thread. `misfit` is the RMS of the errors
  // over their sensors' spreads.
  std::function<void(std::string_view stage, int iteration, double misfit)>
      progress;
  // Once it returns true, the fit ends with the best point so far.
  std::function<bool()> interrupted;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_OPTIONS_H_
