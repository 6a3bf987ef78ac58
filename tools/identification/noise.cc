#include "tools/identification/noise.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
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

std::vector<double> MeasureSpreads(const mjModel* m,
                                   std::span<const Recording> recordings) {
  struct Sums {  // By Welford's method.
    double count = 0, mean = 0, deviations = 0;
  };
  std::vector<Sums> sums(m->nsensordata);
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels) {
      auto& [count, mean, deviations] = sums[channel.address];
      for (const double value : channel.values) {
        if (std::isnan(value)) continue;
        const double change = value - mean;
        mean += change / ++count;
        deviations += change * (value - mean);
      }
    }
  }
  std::vector<double> spreads;
  for (int id = 0; id < m->nsensor; ++id) {
    double variance = 0, size = 0;
    for (const auto [count, mean, deviations] :
         std::span(sums).subspan(m->sensor_adr[id], m->sensor_dim[id])) {
      variance += deviations / std::max(count, 1.0);
      size += std::abs(mean);
    }
    // Rounding leaves a trace in readings that should be constant, or zero.
    if (size < 1e-9) size = 1;
    const double spread = std::sqrt(variance);
    spreads.push_back(spread < 1e-9 * size ? size : spread);
  }
  return spreads;
}

std::vector<double> ChooseShares(const mjModel* m,
                                 std::span<const Recording> recordings,
                                 std::span<const ChannelWeight> weights) {
  std::vector<std::string> names(m->nsensordata);
  std::vector<double> shares(m->nsensordata);
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels) {
      names[channel.address] = channel.name;
      shares[channel.address] = 1;
    }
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

Noise::Noise(const mjModel* m, std::span<const Recording> recordings,
             const FitOptions& options)
    : m_(m),
      spreads_(MeasureSpreads(m, recordings)),
      shares_(ChooseShares(m, recordings, options.weights)),
      robust_(options.robust) {
  for (const double spread : spreads_) {
    variances_.push_back(std::pow(kAssumedNoise * spread, 2));
  }
}

Noise Noise::Only(bool positions) const {
  Noise only = *this;
  for (int id = 0; id < m_->nsensor; ++id) {
    if ((m_->sensor_needstage[id] == mjSTAGE_POS) == positions) continue;
    std::fill_n(&only.shares_[m_->sensor_adr[id]], m_->sensor_dim[id], 0);
  }
  return only;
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
                   variances_[channel.sensor]);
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
        counts[channel.sensor] += share(channel);
        sums[channel.sensor] +=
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

// The correlation of n successive white errors is 0 ± 1/√n.
bool Noise::Drifts(std::span<const Window> windows) const {
  constexpr double kSignificant = 3;  // Standard deviations.
  for (const Window& window : windows) {
    const std::vector<Channel>& channels = window.recording->channels;
    for (std::size_t c = 0; c < channels.size(); ++c) {
      if (share(channels[c]) == 0) continue;
      double count = 0, squares = 0, products = 0, last = 0;
      for (std::size_t i = c; i < window.errors.size(); i += channels.size()) {
        const double error = window.errors[i] / spread(channels[c]);
        if (std::isnan(error)) continue;
        ++count;
        squares += error * error + kLeastNoise * kLeastNoise;
        products += error * std::exchange(last, error);
      }
      if (products * std::sqrt(count) > kSignificant * squares) return true;
    }
  }
  return false;
}

}  // namespace mjgrad::tools
