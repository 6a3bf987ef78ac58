// What errors cost. Sensors differ in unit and in noise, and the logs are all
// that is known about either. So each sensor's noise σ is estimated from its
// errors, and the cost is −2 log likelihood: about Σ log σ² over the readings.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_NOISE_H_
#define MJGRAD_TOOLS_IDENTIFICATION_NOISE_H_

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "tools/identification/options.h"
#include "tools/identification/recording.h"
#include "tools/identification/window.h"

namespace mjgrad::tools {

// Errors below this share of a sensor's spread are rounding. A sensor that fits
// exactly must not outweigh all the others.
inline constexpr double kLeastNoise = 1e-6;

// Calls visit(channel, error) for each error that the window holds.
template <typename Visit>
void ForEachError(const Window& window, const Visit& visit) {
  const std::vector<Channel>& channels = window.recording->channels;
  for (std::size_t i = 0; i < window.errors.size();) {
    for (const Channel& channel : channels) {
      const double error = window.errors[i++];
      if (!std::isnan(error)) visit(channel, error);
    }
  }
}

class Noise {
 public:
  // Until Estimate, the noise is a small share of each spread, and not robust.
  // Throws Error if a weight is invalid.
  Noise(std::span<const Recording> recordings, const FitOptions& options);

  // Sets each σ to its likeliest, and returns the cost of all errors.
  double Estimate(std::span<const Window> windows);

  // With σ held: one error's cost, and its weight in least squares.
  double Cost(const Channel& channel, double error) const;
  double Weight(const Channel& channel, double error) const;

  // By how much the variance of an estimate exceeds what those weights imply:
  // `unknowns` have absorbed some noise, and robust weights overstate
  // curvature.
  double Inflation(std::span<const Window> windows, int unknowns) const;

  // The RMS of the sensor's readings about their means. If they are constant,
  // their size, or else 1.
  double spread(const Channel& channel) const {
    return spreads_[channel.group];
  }
  // What one of its readings counts for: at most 1.
  double share(const Channel& channel) const { return shares_[channel.number]; }

  // The RMS of the errors over their spreads, in the channels that count. NaN
  // if there are none.
  double Misfit(std::span<const Window> windows) const;

 private:
  // (error / σ)², and the factor on its weight that heavy tails give.
  double Square(const Channel& channel, double error) const {
    return error * error / variances_[channel.group];
  }
  double Discount(double square) const;

  std::vector<const Channel*> channels_;     // One of each number, or null.
  std::vector<double> spreads_, variances_;  // For each group.
  std::vector<double> shares_;               // For each number.
  bool robust_;
  bool estimated_ = false;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_NOISE_H_
