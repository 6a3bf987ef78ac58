#include "tools/identification/score.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"

namespace mjgrad::tools {
namespace {

// Errors, as shares of their sensor's spread.
constexpr double kNegligible = 1e-3;
constexpr double kPoorFit = 0.03;
constexpr double kContradiction = 0.1;

// From a model that is already right, chance can raise the errors this much.
constexpr double kWorse = 1.05;

struct ErrorSums {
  const Channel* channel = nullptr;
  double count = 0, squares = 0, products = 0, last = 0;

  double Rms() const { return std::sqrt(squares / std::max(count, 1.0)); }

  // The correlation of successive errors is 0 ± 1 / √count for white noise.
  bool IsSystematic() const {
    return products > 4 * squares / std::sqrt(count);
  }
};

// By address.
std::map<int, ErrorSums> SumErrors(const Candidate& candidate) {
  std::map<int, ErrorSums> sums;
  for (const Window& window : candidate.windows) {
    for (const Channel& channel : window.recording->channels) {
      sums[channel.address].channel = &channel;
    }
    ForEachError(window, [&](const Channel& channel, double error) {
      ErrorSums& sum = sums[channel.address];
      ++sum.count;
      sum.squares += error * error;
      sum.products += error * sum.last;
      sum.last = error;
    });
  }
  for (auto& [address, sum] : sums) {
    if (std::isinf(candidate.cost)) sum.squares = INFINITY;
  }
  return sums;
}

// A first error contradicts the start if it is large, and if the next ones
// change too little for it to be noise or an outlier. Forces and accelerations
// depend on more than the state.
std::string FindContradiction(const mjModel* m, const Noise& noise,
                              const Window& window) {
  constexpr std::size_t kRows = 16;
  constexpr double kSigmas = 6;
  const std::vector<Channel>& channels = window.recording->channels;
  std::string text;
  double worst = kContradiction;
  for (std::size_t c = 0; c < channels.size() && window.known_start; ++c) {
    const Channel& channel = channels[c];
    std::vector<double> errors;
    for (std::size_t i = c; i < window.errors.size() && errors.size() < kRows;
         i += channels.size()) {
      if (i == c || !std::isnan(window.errors[i])) {
        errors.push_back(window.errors[i]);
      }
    }
    if (errors.size() < 2 || noise.share(channel) == 0 ||
        m->sensor_needstage[channel.sensor] == mjSTAGE_ACC) {
      continue;
    }
    double changes = 0;
    for (std::size_t i = 1; i < errors.size(); ++i) {
      changes += std::pow(errors[i] - errors[i - 1], 2);
    }
    const double sigma = std::sqrt(changes / (2 * (errors.size() - 1)));
    const double size = std::abs(errors[0]);
    if (size > kSigmas * sigma && size > worst * noise.spread(channel)) {
      worst = size / noise.spread(channel);
      text = absl::StrFormat(
          "its first row has %s = %.4g, but its start gives %.4g", channel.name,
          channel.values[0], channel.values[0] + errors[0]);
    }
  }
  return text;
}

// `windows` are those of one log, in `after`.
LogScore ScoreLog(const mjModel* m, const Noise& noise,
                  std::span<const Window> windows, bool simulated) {
  const Recording& recording = *windows[0].recording;
  LogScore log = {.name = recording.name,
                  .after = simulated ? noise.Misfit(windows) : INFINITY,
                  .windows = static_cast<int>(windows.size()),
                  .start = windows[0].start,
                  .times = recording.times};
  if (simulated) log.contradiction = FindContradiction(m, noise, windows[0]);
  const std::size_t width = recording.channels.size();
  for (std::size_t c = 0; c < width; ++c) {
    const Channel& channel = recording.channels[c];
    Trace& trace = log.traces.emplace_back(Trace{
        channel.name, noise.spread(channel), channel.values, channel.values});
    for (const Window& window : windows) {
      for (int row = 0; row < window.rows; ++row) {
        trace.fitted[window.first_row + row] +=
            simulated ? window.errors[row * width + c] : NAN;
      }
    }
  }
  return log;
}

}  // namespace

Score MakeScore(const mjModel* m, const Noise& noise, const Candidate& before,
                const Candidate& after) {
  Score score;
  const std::map<int, ErrorSums> first = SumErrors(before);
  std::map<int, std::array<double, 2>> squares;  // By sensor: before, after.
  for (const auto& [address, last] : SumErrors(after)) {
    const Channel& channel = *last.channel;
    const double spread = noise.spread(channel);
    const ChannelScore& entry = score.channels.emplace_back(ChannelScore{
        channel.name, static_cast<int>(last.count), spread,
        first.at(address).Rms(), last.Rms(),
        noise.share(channel) > 0 && last.Rms() > kPoorFit * spread &&
            last.IsSystematic()});
    if (noise.share(channel) == 0) continue;
    for (const int k : {0, 1}) {
      squares[channel.sensor][k] +=
          std::pow(k == 0 ? entry.before : entry.after, 2) +
          std::pow(kNegligible * spread, 2);
    }
  }
  double ratios = 0;
  for (const auto& [sensor, sums] : squares) {
    ratios += std::sqrt(sums[1] / sums[0]);
  }
  score.worse = ratios > kWorse * squares.size();

  for (std::size_t i = 0; i < after.windows.size();) {
    const std::size_t count = std::ranges::count(
        after.windows, after.windows[i].recording, &Window::recording);
    score.logs.push_back(ScoreLog(m, noise,
                                  std::span(after.windows).subspan(i, count),
                                  std::isfinite(after.cost)));
    score.logs.back().before =
        std::isfinite(before.cost)
            ? noise.Misfit(std::span(before.windows).subspan(i, count))
            : INFINITY;
    i += count;
  }
  return score;
}

}  // namespace mjgrad::tools
