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

#include "tools/identification/recording.h"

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

// By number.
std::map<int, ErrorSums> SumErrors(const Candidate& candidate) {
  std::map<int, ErrorSums> sums;
  for (const Window& window : candidate.windows) {
    for (const Channel& channel : window.recording->channels) {
      sums[channel.number].channel = &channel;
    }
    ForEachError(window, [&](const Channel& channel, double error) {
      ErrorSums& sum = sums[channel.number];
      ++sum.count;
      sum.squares += error * error;
      sum.products += error * sum.last;
      sum.last = error;
    });
  }
  for (auto& [number, sum] : sums) {
    if (std::isinf(candidate.cost)) sum.squares = INFINITY;
  }
  return sums;
}

// A first error contradicts the start if it is large, and if the next ones
// change too little for it to be noise or an outlier. Forces and accelerations
// depend on more than the state.
std::string FindContradiction(const Noise& noise, const Window& window) {
  constexpr std::size_t kRows = 16;
  constexpr double kSigmas = 6;
  const std::vector<Channel>& channels = window.recording->channels;
  std::string text = window.recording->contradiction;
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
        channel.stage == mjSTAGE_ACC) {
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
      text = DescribeContradiction(channel.name, channel.values[0],
                                   channel.values[0] + errors[0]);
    }
  }
  return text;
}

// What one log's windows simulate for a channel: NaN if there are none.
std::vector<double> Simulated(const Recording& recording, std::size_t channel,
                              std::span<const Window> windows) {
  std::vector<double> values(recording.times.size(), NAN);
  for (const Window& window : windows) {
    for (int row = 0; row < window.rows; ++row) {
      values[window.first_row + row] =
          recording.channels[channel].values[window.first_row + row] +
          window.errors[row * recording.channels.size() + channel];
    }
  }
  return values;
}

// The log has `count` windows from `first` on.
LogScore ScoreLog(const Noise& noise, const Candidate& before,
                  const Candidate& after, std::size_t first,
                  std::size_t count) {
  const auto windows = [&](const Candidate& candidate) {
    return std::span(candidate.windows)
        .subspan(first, std::isfinite(candidate.cost) ? count : 0);
  };
  const auto misfit = [&](const Candidate& candidate) {
    return windows(candidate).empty() ? INFINITY
                                      : noise.Misfit(windows(candidate));
  };
  const Window& window = after.windows[first];
  const Recording& recording = *window.recording;
  LogScore log = {.name = recording.name,
                  .before = misfit(before),
                  .after = misfit(after),
                  .windows = static_cast<int>(count),
                  .start = window.start,
                  .times = recording.times};
  if (std::isfinite(after.cost)) {
    log.contradiction = FindContradiction(noise, window);
  }
  for (const Channel& channel : recording.channels) {
    const std::size_t c = log.traces.size();
    log.traces.push_back({channel.name, noise.spread(channel), channel.values,
                          Simulated(recording, c, windows(before)),
                          Simulated(recording, c, windows(after))});
  }
  return log;
}

}  // namespace

Score MakeScore(const Noise& noise, const Candidate& before,
                const Candidate& after) {
  Score score;
  const std::map<int, ErrorSums> first = SumErrors(before);
  std::map<int, std::array<double, 2>> squares;  // By sensor: before, after.
  for (const auto& [number, last] : SumErrors(after)) {
    const Channel& channel = *last.channel;
    const double spread = noise.spread(channel);
    const bool systematic = noise.share(channel) > 0 &&
                            last.Rms() > kLeastNoise * spread &&
                            last.IsSystematic();
    const ChannelScore& entry = score.channels.emplace_back(
        ChannelScore{channel.name, static_cast<int>(last.count), spread,
                     first.at(number).Rms(), last.Rms(), systematic,
                     systematic && last.Rms() > kPoorFit * spread});
    if (noise.share(channel) == 0) continue;
    for (const int k : {0, 1}) {
      squares[channel.group][k] +=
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
    score.logs.push_back(ScoreLog(noise, before, after, i, count));
    i += count;
  }
  return score;
}

}  // namespace mjgrad::tools
