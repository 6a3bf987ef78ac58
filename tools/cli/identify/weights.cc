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

struct Sums {
  ChannelFit fit;
  double mean = 0, deviations = 0;  // Of the readings, by Welford's method.
  double squares = 0, products = 0, last_error = 0;

  void AddReading(double value) {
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
    fit.error = std::sqrt(sums.squares / fit.count);
    if (sums.products > 0) {
      fit.repeats = std::clamp<double>(
          (sums.squares + sums.products) / (sums.squares - sums.products), 1,
          fit.count);
    }
  }
  return fits;
}

Weights::Segments WeighSegments(std::span<const Window> windows,
                                std::span<const ChannelFit> channels) {
  Weights::Segments squares = {}, counts = {};
  for (const Window& window : windows) {
    const std::vector<Channel>& logged = window.recording->channels;
    for (std::size_t c = 0; c < logged.size(); ++c) {
      const double spread =
          std::ranges::find(channels, logged[c].address, &ChannelFit::address)
              ->spread;
      for (std::size_t i = c; i < window.errors.size(); i += logged.size()) {
        if (std::isnan(window.errors[i])) continue;
        const int segment = window.Segment(i / logged.size());
        squares[segment] += std::pow(window.errors[i] / spread, 2);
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

}  // namespace mjgrad::tools
