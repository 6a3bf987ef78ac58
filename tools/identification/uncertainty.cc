#include "tools/identification/uncertainty.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tools/identification/estimates.h"
#include "tools/identification/least_squares.h"
#include "tools/identification/noise.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// The scatter is that of so many stretches of the logs, or of whole logs if
// there are more. Short ones measure it well. Long ones are also used if the
// errors are the model's own, since those last.
constexpr int kShortBlocks = 16;
constexpr std::size_t kLongBlocks = 4;

// Returns nothing if the candidate cannot be linearised.
std::vector<Estimate> Assess(Objective& objective, Candidate& candidate,
                             const Fit& fit, Slopes slopes, bool lasting,
                             std::vector<double>& covariance) {
  int rows = 0;
  for (const Window& window : candidate.windows) rows += window.rows;
  slopes.block_rows = std::max(1, rows / kShortBlocks);
  const std::optional<Linearized> linearized =
      objective.Linearize(candidate, 1, slopes);
  if (!linearized) return {};
  const std::vector<LinearProblem>& blocks = linearized->blocks;
  std::vector<std::vector<LinearProblem>> partitions = {blocks};
  const std::size_t count = std::max(kLongBlocks, fit.fitted.logs.size());
  if (lasting && count < blocks.size()) {
    auto& joined =
        partitions.emplace_back(count, LinearProblem(blocks[0].unknowns()));
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      joined[i * count / blocks.size()].Add(blocks[i]);
    }
  }
  Noise noise = objective.noise();
  noise.Estimate(candidate.windows);
  return MakeEstimates(
      objective.unknowns(), partitions,
      noise.Inflation(candidate.windows, objective.CountUnknowns(candidate)),
      covariance);
}

// A model's own errors disturb the state, so a long motion says less than its
// slopes promise. Returns the seconds of windows too short for that, or nothing
// if they would be little shorter than those of `best`.
std::optional<double> ShortWindow(const Candidate& best, const Score& score) {
  constexpr double kMostWindows = 8 * kShortBlocks;
  constexpr double kReadings = 8;  // For each unknown of a window's start.
  constexpr double kWorthwhile = 3;
  double readings = 0, seconds = 0, states = 0;
  for (const ChannelScore& channel : score.channels) readings += channel.count;
  for (const LogScore& log : score.logs) {
    seconds += log.times.back() - log.times.front();
    states = std::max<double>(states, log.start.size());
  }
  const double count = std::min(kMostWindows, readings / (kReadings * states));
  if (count < kWorthwhile * best.windows.size()) return std::nullopt;
  return seconds / count;
}

// Raises one uncertainty to `sigma`, and keeps the correlations. False if it is
// as large already.
bool Widen(std::size_t i, double sigma, Fit& fit) {
  const double factor = sigma / fit.estimates[i].sigma;
  if (!(factor > 1 && std::isfinite(factor))) return false;
  fit.estimates[i].sigma = sigma;
  const std::size_t count = fit.estimates.size();
  for (std::size_t j = 0; j < count; ++j) {
    fit.covariance[i * count + j] *= factor;
    fit.covariance[j * count + i] *= factor;
  }
  return true;
}

// No slope shows how far a shallow minimum is from the others. The first halves
// of the logs gave another, and it must be within two uncertainties.
void CoverHalfway(const Unknowns& unknowns, const SearchResult& result,
                  Fit& fit) {
  std::vector<double> shift = result.halfway;
  mju_subFrom(shift.data(), result.best.x.data(), shift.size());
  for (std::size_t i = 0; i < fit.estimates.size(); ++i) {
    const std::vector<double> slopes =
        unknowns.ValueByUnknowns(unknowns.models().distinct()[i]);
    Widen(i, std::abs(mju_dot(slopes.data(), shift.data(), shift.size())) / 2,
          fit);
  }
}

// Raises the uncertainties to those that another linearisation gives.
void Cover(Objective& objective, Candidate other, const Slopes& slopes,
           Fit& fit) {
  if (std::isinf(other.cost)) return;
  std::vector<double> covariance;
  const std::vector<Estimate> others =
      Assess(objective, other, fit, slopes, /*lasting=*/true, covariance);
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (Widen(i, others[i].sigma, fit)) {
      fit.estimates[i].verdict = others[i].verdict;
    }
  }
}

}  // namespace

void AddUncertainties(Objective& objective,
                      std::span<const Recording> recordings,
                      SearchResult& result, Fit& fit) {
  const bool unexplained = fit.fitted.Any(&ChannelScore::unexplained);
  // The best candidate may then lie in a false minimum.
  const bool astray = fit.rough && fit.fitted.Any(&ChannelScore::systematic);
  const Slopes exact = {.trend = fit.rough};
  fit.estimates = Assess(objective, result.best, fit, exact,
                         unexplained || fit.rough, fit.covariance);
  if (fit.estimates.empty()) throw Error(objective.failure());
  // Exact slopes give the width of one dip between the cost's jumps, and
  // smoothed ones that of the valley, where another dip may be as deep.
  if (objective.smoothed() && !fit.interrupted) {
    Cover(objective, result.best, {.smooth = true, .trend = true}, fit);
  }
  if (const std::optional<double> window = ShortWindow(result.best, fit.fitted);
      window && (unexplained || astray) && !fit.interrupted) {
    Cover(objective,
          objective.Predict(objective.Begin(recordings, window), result.best.x),
          exact, fit);
  }
  if (astray) CoverHalfway(objective.unknowns(), result, fit);
}

}  // namespace mjgrad::tools
