// How much each channel counts. Sensors differ in unit and in noise, and the
// log is all that is known about either.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_WEIGHTS_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_WEIGHTS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "tools/cli/identify/window.h"

namespace mjgrad::tools {

// One channel over all logs, in its sensor's unit.
struct ChannelFit {
  std::string name;
  int sensor = 0;
  int address = 0;
  int count = 0;  // Of readings.
  // The RMS of the sensor's readings about their means. If they are constant,
  // their size, or else 1.
  double spread = 0;
  double deviation = 0;  // The RMS of its own readings about their mean.
  double change = 0;     // The RMS of their change from one to the next.
  double error = 0;      // RMS of simulated minus logged.
  // How many readings are worth one with independent errors: (1 + ρ) / (1 − ρ)
  // if successive errors have the correlation ρ.
  double repeats = 1;

  // True if the errors are too large for rounding and too alike for noise.
  bool systematic() const;

  // True if they are also large enough to point out.
  bool unexplained() const;

  // True if the errors are small beside the readings' own variation.
  bool followed() const;
};

// In the model's order. Errors are those that the windows hold, if any.
std::vector<ChannelFit> MeasureChannels(std::span<const Window> windows);

// The channels whose readings vary most slowly, such as a position along the
// motion. Chatter and noise spoil them least.
std::vector<ChannelFit> SmoothestChannels(std::span<const ChannelFit> channels);

// For each segment, 1 / the RMS of these channels' errors over their spreads.
// One that has no errors yet weighs as little as any.
Weights::Segments WeighSegments(std::span<const Window> windows,
                                std::span<const ChannelFit> channels);

// Both return one weight for each entry of sensordata.

// For a first fit, when errors are the model's and not noise:
// 1 / spread.
std::vector<double> WeighBySpread(const mjModel* m,
                                  std::span<const ChannelFit> channels);

// 1 / σ, taking the errors for noise, of which each of the fitted `unknowns`
// has absorbed one reading's share.
std::vector<double> WeighByNoise(const mjModel* m,
                                 std::span<const ChannelFit> channels,
                                 int unknowns);

// True if the errors `a` are more likely than the errors `b`, taking each for
// noise. With `followed_only`, a channel that neither follows has no say.
bool IsMoreLikely(const mjModel* m, std::span<const ChannelFit> a,
                  std::span<const ChannelFit> b, bool followed_only);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_WEIGHTS_H_
