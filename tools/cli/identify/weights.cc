#include "tools/cli/identify/weights.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <span>
#include <vector>

namespace mjgrad::tools {
namespace {

// A channel that fits exactly must not outweigh all the others. No noise is
// below these shares of its sensor's spread, and of its sensor's largest error.
constexpr double kLeastOfSpread = 1e-6;
constexpr double kLeastOfSensor = 0.1;

// Weights further apart, or greater, make valleys too narrow to follow.
constexpr double kLeastOfWorstSegment = 0.03;
constexpr double kLeastMisfit = 1e-4;

constexpr double kPoorFit = 0.03;  // Of the spread.

// Chatter that is out of step leaves errors of √2 deviations.
constexpr double kFollowed = 0.3;

// The smoothest channels vary at most this much faster than the slowest.
constexpr double kSmoothRange = 4;

struct Sums {
  ChannelFit fit;
  double mean = 0, deviations = 0;  // Of the readings, by Welford's method.
  double changes = 0, last_reading = 0;
  double squares = 0, products = 0, last_error = 0;

  void AddReading(double value) {
    if (fit.count > 0) changes += std::pow(value - last_reading, 2);
    last_reading = value;
    const double change = value - mean;
    mean += change / ++fit.count;
    deviations += change * (value - mean);
  }

  void AddError(double error) {
    squares += error * error;
    products += error * last_error;
    last_error = error;
  }
};

}  // namespace

// For white noise, `repeats` is 1 ± 2 / √count.
bool ChannelFit::systematic() const {
  return error > kLeastOfSpread * spread && repeats > 1 + 8 / std::sqrt(count);
}

bool ChannelFit::unexplained() const {
  return error > kPoorFit * spread && systematic();
}

bool ChannelFit::followed() const {
  return error < std::max(kFollowed * deviation, kLeastOfSpread * spread);
}

std::vector<ChannelFit> MeasureChannels(std::span<const Window> windows) {
  std::map<int, Sums> by_address;
  for (const Window& window : windows) {
    const std::vector<Channel>& channels = window.recording->channels;
    for (std::size_t c = 0; c < channels.size(); ++c) {
      const auto& [name, sensor, address, values] = channels[c];
      Sums& sums =
          by_address.insert({address, {{name, sensor, address}}}).first->second;
      for (int row = 0; row < window.rows; ++row) {
        if (std::isnan(values[window.first_row + row])) continue;
        sums.AddReading(values[window.first_row + row]);
        const std::size_t at = row * channels.size() + c;
        if (at < window.errors.size()) sums.AddError(window.errors[at]);
      }
    }
  }
  std::map<int, double> variances, sizes;  // By sensor.
  for (const auto& [address, sums] : by_address) {
    variances[sums.fit.sensor] += sums.deviations / sums.fit.count;
    sizes[sums.fit.sensor] += std::abs(sums.mean);
  }
  std::vector<ChannelFit> fits;
  for (const auto& [address, sums] : by_address) {
    ChannelFit& fit = fits.emplace_back(sums.fit);
    // Rounding leaves a trace in readings that should be constant, or zero.
    const double size = sizes[fit.sensor] > 1e-9 ? sizes[fit.sensor] : 1;
    fit.spread = std::sqrt(variances[fit.sensor]);
    if (fit.spread < 1e-9 * size) fit.spread = size;
    fit.deviation = std::sqrt(sums.deviations / fit.count);
    fit.change = std::sqrt(sums.changes / fit.count);
    fit.error = std::sqrt(sums.squares / fit.count);
    if (sums.products > 0) {
      fit.repeats = std::clamp<double>(
          (sums.squares + sums.products) / (sums.squares - sums.products), 1,
          fit.count);
    }
  }
  return fits;
}

std::vector<ChannelFit> SmoothestChannels(
    std::span<const ChannelFit> channels) {
  // A slow drift that is small beside its sensor's other channels is no guide.
  const auto rate = [](const ChannelFit& channel) {
    return channel.deviation > kLeastOfSensor * channel.spread
               ? channel.change / channel.deviation
               : INFINITY;
  };
  const double slowest = rate(std::ranges::min(channels, {}, rate));
  std::vector<ChannelFit> smoothest;
  for (const ChannelFit& channel : channels) {
    if (rate(channel) <= kSmoothRange * slowest) smoothest.push_back(channel);
  }
  return smoothest;
}

Weights::Segments WeighSegments(std::span<const Window> windows,
                                std::span<const ChannelFit> channels) {
  Weights::Segments squares = {}, counts = {};
  for (const Window& window : windows) {
    const std::vector<Channel>& logged = window.recording->channels;
    for (std::size_t c = 0; c < logged.size(); ++c) {
      const auto channel =
          std::ranges::find(channels, logged[c].address, &ChannelFit::address);
      if (channel == channels.end()) continue;
      for (std::size_t i = c; i < window.errors.size(); i += logged.size()) {
        if (std::isnan(window.errors[i])) continue;
        const int segment = window.Segment(i / logged.size());
        squares[segment] += std::pow(window.errors[i] / channel->spread, 2);
        ++counts[segment];
      }
    }
  }
  Weights::Segments weights = {};
  const auto misfit = [&](int i) { return std::sqrt(squares[i] / counts[i]); };
  double worst = kLeastMisfit;
  for (int i = 0; i < std::ssize(weights); ++i) {
    if (counts[i] > 0) worst = std::max(worst, misfit(i));
  }
  for (int i = 0; i < std::ssize(weights); ++i) {
    weights[i] =
        1 /
        (counts[i] > 0
             ? std::max({misfit(i), kLeastOfWorstSegment * worst, kLeastMisfit})
             : worst);
  }
  return weights;
}

std::vector<double> WeighBySpread(const mjModel* m,
                                  std::span<const ChannelFit> channels) {
  std::vector<double> weights(m->nsensordata);
  for (const ChannelFit& channel : channels) {
    weights[channel.address] = 1 / channel.spread;
  }
  return weights;
}

std::vector<double> WeighByNoise(const mjModel* m,
                                 std::span<const ChannelFit> channels,
                                 int unknowns) {
  double readings = 0;
  std::vector<double> largest(m->nsensor);
  for (const ChannelFit& channel : channels) {
    readings += channel.count;
    largest[channel.sensor] = std::max(largest[channel.sensor], channel.error);
  }

  const double absorbed = readings / std::max(readings - unknowns, 1.0);
  std::vector<double> weights(m->nsensordata);
  for (const ChannelFit& channel : channels) {
    const double error =
        std::max(channel.error, kLeastOfSensor * largest[channel.sensor]);
    weights[channel.address] = 1 / std::max(error * std::sqrt(absorbed),
                                            kLeastOfSpread * channel.spread);
  }
  return weights;
}

bool IsMoreLikely(const mjModel* m, std::span<const ChannelFit> a,
                  std::span<const ChannelFit> b, bool followed_only) {
  const std::vector<double> first = WeighByNoise(m, a, 0);
  const std::vector<double> second = WeighByNoise(m, b, 0);
  // Constant readings are followed exactly or not at all, which says little.
  const auto counts = [](const ChannelFit& channel) {
    return channel.error < kFollowed * channel.deviation;
  };
  double log_ratio = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (followed_only && !counts(a[i]) && !counts(b[i])) continue;
    const int address = a[i].address;
    log_ratio += a[i].count * std::log(first[address] / second[address]);
  }
  return log_ratio > 0;
}

}  // namespace mjgrad::tools
