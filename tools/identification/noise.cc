#include "tools/identification/noise.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// Robust noise is Student's t with this ν. It withstands wild values in up to
// 1 / (ν + 1) of the readings, and widens uncertainties by 6% on normal noise.
constexpr double kTails = 3;

constexpr double kAssumedNoise = 0.01;  // Of the spread.

std::vector<const Channel*> ListChannels(
    std::span<const Recording> recordings) {
  std::vector<const Channel*> channels;
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels) {
      channels.resize(std::max<int>(channels.size(), channel.number + 1));
      channels[channel.number] = &channel;
    }
  }
  return channels;
}

std::vector<double> MeasureSpreads(std::span<const Channel* const> channels,
                                   std::span<const Recording> recordings) {
  struct Sums {  // By Welford's method.
    double count = 0, mean = 0, deviations = 0;
  };
  std::vector<Sums> sums(channels.size());
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels) {
      auto& [count, mean, deviations] = sums[channel.number];
      for (const double value : channel.values) {
        if (std::isnan(value)) continue;
        const double change = value - mean;
        mean += change / ++count;
        deviations += change * (value - mean);
      }
    }
  }
  // No channel's group exceeds its number.
  std::vector<double> variances(channels.size()), sizes(channels.size());
  for (const Channel* channel : channels) {
    if (channel == nullptr) continue;
    const auto [count, mean, deviations] = sums[channel->number];
    variances[channel->group] += deviations / count;
    sizes[channel->group] += std::abs(mean);
  }
  std::vector<double> spreads;
  for (std::size_t group = 0; group < sizes.size(); ++group) {
    // Rounding leaves a trace in readings that should be constant, or zero.
    const double size = sizes[group] < 1e-9 ? 1 : sizes[group];
    const double spread = std::sqrt(variances[group]);
    spreads.push_back(spread < 1e-9 * size ? size : spread);
  }
  return spreads;
}

std::vector<double> ChooseShares(std::span<const Channel* const> channels,
                                 std::span<const ChannelWeight> weights) {
  std::vector<std::string> names;
  std::vector<double> shares;
  for (const Channel* channel : channels) {
    names.push_back(channel == nullptr ? "" : channel->name);
    shares.push_back(channel == nullptr ? 0 : 1);
  }
  for (const auto& [pattern, weight] : weights) {
    if (!(weight >= 0 && weight < 1e100)) {
      throw Error(absl::StrCat("the weight of ", Quoted(pattern),
                               " must be finite and not negative"));
    }
    bool found = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty() || !Matches(pattern, names[i])) continue;
      shares[i] = weight * weight;
      found = true;
    }
    if (found) continue;
    std::erase(names, "");
    throw Error(absl::StrCat("cannot weight ", Quoted(pattern),
                             ": the logs have ", absl::StrJoin(names, ", ")));
  }
  const double largest = std::ranges::max(shares);
  if (largest == 0) throw Error("every channel has the weight 0");
  for (double& share : shares) share /= largest;
  return shares;
}

}  // namespace

Noise::Noise(std::span<const Recording> recordings, const FitOptions& options)
    : channels_(ListChannels(recordings)),
      spreads_(MeasureSpreads(channels_, recordings)),
      shares_(ChooseShares(channels_, options.weights)),
      robust_(options.robust) {
  for (const double spread : spreads_) {
    variances_.push_back(std::pow(kAssumedNoise * spread, 2));
  }
}

double Noise::Discount(double square) const {
  return robust_ && estimated_ ? (kTails + 1) / (kTails + square) : 1;
}

double Noise::Cost(const Channel& channel, double error) const {
  const double square = Square(channel, error);
  return share(channel) * (robust_ && estimated_
                               ? (kTails + 1) * std::log1p(square / kTails)
                               : square);
}

double Noise::Weight(const Channel& channel, double error) const {
  return std::sqrt(share(channel) * Discount(Square(channel, error)) /
                   variances_[channel.group]);
}

// Expectation-maximisation, which needs one pass unless the noise is robust.
double Noise::Estimate(std::span<const Window> windows) {
  constexpr int kMaxPasses = 500;
  constexpr double kSettled = 1e-5;  // The cost is flat in σ there.
  estimated_ = true;
  const auto floor = [&](std::size_t id) {
    return std::pow(kLeastNoise * spreads_[id], 2);
  };
  std::vector<double> counts;
  bool settled = false;
  for (int pass = 0; pass < kMaxPasses && !settled; ++pass) {
    std::vector<double> sums(spreads_.size());
    counts.assign(spreads_.size(), 0);
    for (const Window& window : windows) {
      ForEachError(window, [&](const Channel& channel, double error) {
        counts[channel.group] += share(channel);
        sums[channel.group] +=
            share(channel) * Discount(Square(channel, error)) * error * error;
      });
    }
    settled = true;
    for (std::size_t id = 0; id < sums.size(); ++id) {
      if (counts[id] == 0) continue;
      const double variance = sums[id] / counts[id] + floor(id);
      settled &=
          !robust_ || !(std::abs(variance / variances_[id] - 1) > kSettled);
      variances_[id] = variance;
    }
  }
  double cost = 0;
  for (std::size_t id = 0; id < counts.size(); ++id) {
    cost +=
        counts[id] * (std::log(variances_[id]) + floor(id) / variances_[id]);
  }
  for (const Window& window : windows) {
    ForEachError(window, [&](const Channel& channel, double error) {
      cost += Cost(channel, error);
    });
  }
  return std::isfinite(cost) ? cost : INFINITY;
}

// With the influence ψ(u) = u × Discount(u²) of an error u in σ, the weights
// imply the curvature Σ ψ/u, where the cost has Σ ψ′.
double Noise::Inflation(std::span<const Window> windows, int unknowns) const {
  double count = 0, implied = 0, curvature = 0;
  for (const Window& window : windows) {
    ForEachError(window, [&](const Channel& channel, double error) {
      if (share(channel) == 0) return;
      const double square = Square(channel, error);
      ++count;
      implied += Discount(square);
      curvature += Discount(square) *
                   (robust_ ? (kTails - square) / (kTails + square) : 1);
    });
  }
  return std::pow(implied / curvature, 2) * count /
         std::max(count - unknowns, 1.0);
}

double Noise::Misfit(std::span<const Window> windows) const {
  double sum = 0, count = 0;
  for (const Window& window : windows) {
    ForEachError(window, [&](const Channel& channel, double error) {
      sum += share(channel) * std::pow(error / spread(channel), 2);
      count += share(channel);
    });
  }
  return std::sqrt(sum / count);
}

}  // namespace mjgrad::tools
