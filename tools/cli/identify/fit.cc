#include "tools/cli/identify/fit.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr int kMaxReweightings = 8;
constexpr double kWeakPrior = 10;
constexpr double kFaded = 1e-3;

// Where contacts switch on step boundaries the cost has small jumps, and its
// exact derivative can miss its trend. Beyond this roughness, secants over
// these distances lead the way.
constexpr double kMaxRoughness = 0.05;
constexpr double kSecants[] = {0.1, 0.02};
constexpr double kRoughStep = 1e-4;  // Shorter steps only creep up to a jump.
constexpr int kMaxFailedRestarts = 8;

// A part of the fit with fixed weights.
struct Stage {
  std::string name;
  int parts = 1;
  // Ties the coordinates to their starting values, so that those which the
  // readings do not determine stay put.
  double prior_sigma = 0;
  double relative_tolerance = 0;
  double smallest_step = 1e-9;
  int max_iterations = 100;
};

// Cuts a recording into windows of equal length, about `length` steps. Each
// begins at a row with a reading.
void AddWindows(const Recording& recording, double length,
                const std::vector<double>& start,
                std::vector<Window>& windows) {
  const std::vector<double>& positions = recording.positions;
  const double count = std::max(1.0, std::round(positions.back() / length));
  length = positions.back() / count;
  windows.push_back({.recording = &recording, .start = start});
  for (int row = 0; row < std::ssize(positions); ++row) {
    const double begun = positions[windows.back().first_row];
    if (positions[row] >= begun + length &&
        positions.back() - positions[row] > length / 2 &&
        std::ranges::any_of(recording.channels, [&](const Channel& channel) {
          return !std::isnan(channel.values[row]);
        })) {
      windows.push_back(
          {.recording = &recording, .first_row = row, .known_start = false});
    }
    ++windows.back().rows;
  }
}

class Fitter {
 public:
  Fitter(Parameters& parameters, const mjData* start, const FitOptions& options,
         std::vector<Window> windows)
      : parameters_(parameters),
        m_(parameters.model()),
        options_(options),
        simulator_(parameters, start, options.step),
        fit_{.windows = std::move(windows)},
        coordinates_(parameters.coordinates().begin(),
                     parameters.coordinates().end()) {}

  Fit Run() {
    fit_.channels = MeasureChannels(fit_.windows);
    unknowns_ = CountUnknowns();
    const Attempt start = Save();
    Approach(fit_.channels);
    Refine(/*fade=*/false);
    bool cut_short = false;
    if (HasUnexplainedErrors() || (HasSystematicErrors() && IsRough(1))) {
      FitSmoothest(start);
      // At the start nothing may have moved, which gave those channels no say.
      if (HasUnexplainedErrors() && IsRough(1)) FitSmoothest(Save());
      cut_short = iteration_ >= options_.max_iterations;
    }
    Fit fit = Conclude();
    fit.converged &= !cut_short;
    return fit;
  }

 private:
  // All that is needed to go on from a point.
  struct Attempt {
    Fit fit;
    std::vector<double> coordinates;
    Weights weights;
  };

  bool windowed() const { return unknowns_ > parameters_.size(); }

  Attempt Save() const { return {fit_, coordinates_, weights_}; }

  void Resume(const Attempt& attempt) {
    fit_ = attempt.fit;
    coordinates_ = attempt.coordinates;
    weights_ = attempt.weights;
    anchors_ = fit_.windows;
    if (!simulator_.MoveTo(coordinates_, 0)) Fail();
  }

  // Fits these channels from afar.
  void Approach(std::vector<ChannelFit> guides) {
    guides_ = std::move(guides);
    weights_ = {WeighBySpread(m_, guides_)};
    GuessStarts();
    // A motion drifts from the log the longer it runs, and then has false
    // minima. So the first stages fit only its beginning.
    for (const int parts : kParts) {
      // Windows are short already, and a part of one leaves its start loose.
      if (parts > 1 && windowed()) continue;
      FitBeginning(parts);
    }
  }

  // With `fade`, channels that the motion does not follow count for little,
  // provided that it follows one that varies.
  std::vector<double> NoiseWeights(bool fade) const {
    std::vector<double> weights = WeighByNoise(m_, fit_.channels, unknowns_);
    fade &= std::ranges::any_of(fit_.channels, [](const ChannelFit& channel) {
      return channel.followed() && channel.error < channel.deviation;
    });
    for (const ChannelFit& channel : fit_.channels) {
      if (fade && !channel.followed()) weights[channel.address] *= kFaded;
    }
    return weights;
  }

  // Fitting and estimating the noise in turn maximises the likelihood.
  void Refine(bool fade) {
    for (int pass = 1; pass <= kMaxReweightings; ++pass) {
      std::vector<double> weights = NoiseWeights(fade);
      if (pass > 1 &&
          std::ranges::equal(weights, weights_.channels, [](auto a, auto b) {
            return std::abs(a - b) <= 0.1 * b;
          })) {
        break;
      }
      weights_ = {std::move(weights)};
      Solve(
          {.name = absl::StrCat("weighted ", pass), .prior_sigma = kWeakPrior});
    }
  }

  // A sliding body hops, and no fit keeps in step with that for long. The
  // channels that show it then favour a motion that hops less. So this starts
  // again without them, and keeps the better fit.
  void FitSmoothest(const Attempt& start) {
    std::vector<ChannelFit> smoothest = SmoothestChannels(fit_.channels);
    if (smoothest.size() == fit_.channels.size() ||
        iteration_ >= options_.max_iterations) {
      return;
    }
    const Attempt first = Save();
    try {
      Resume(start);
      Approach(std::move(smoothest));
      const bool chatters =
          simulator_.Roughness(fit_.windows, 1,
                               WeighByNoise(m_, fit_.channels, unknowns_)) >
          kMaxRoughness;
      Refine(chatters);
      if (IsMoreLikely(m_, fit_.channels, first.fit.channels, chatters)) return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first stands.
    }
    Resume(first);
  }

  int CountUnknowns() const {
    int unknowns = parameters_.size(), readings = 0;
    for (const Window& window : fit_.windows) {
      if (!window.known_start) unknowns += 2 * m_->nv + m_->na;
    }
    for (const ChannelFit& channel : fit_.channels) readings += channel.count;
    if (readings <= unknowns) {
      throw Error(absl::StrCat(
          "the logs have ", readings, " readings for ", unknowns, " unknowns",
          unknowns > parameters_.size()
              ? ", counting each window's starting state; use a longer --window"
              : "; give more rows or fewer parameters"));
    }
    return unknowns;
  }

  [[noreturn]] void Fail() const {
    throw Error(simulator_.failure().empty()
                    ? "the errors or their derivatives overflow; check the "
                      "log's units, or use a shorter --window"
                    : simulator_.failure());
  }

  // Logs hold no states, so each window takes its start from the one before,
  // and is corrected by its own readings before it hands on.
  void GuessStarts() {
    for (std::size_t i = 1; i < fit_.windows.size(); ++i) {
      Window& window = fit_.windows[i];
      if (window.known_start) continue;
      if (!simulator_.Continue(fit_.windows[i - 1], window)) Fail();
      const std::vector<double> anchor = window.start;
      for (const int parts : {16, 4, 1}) {
        if (!simulator_.Project(window, parts, weights_, anchor)) Fail();
      }
    }
  }

  double Misfit(int parts) const {
    double sum = 0, count = 0;
    for (const ChannelFit& channel : fit_.channels) {
      sum += channel.count * std::pow(channel.error / channel.spread, 2);
      count += channel.count;
    }
    return std::sqrt(sum * parts / count);
  }

  // Leaves the point in `trial`, and returns its problem with the prior.
  std::optional<LinearProblem> Evaluate(const Stage& stage,
                                        std::span<const double> x,
                                        double secant, Fit& trial) {
    if (!simulator_.MoveTo(x, secant)) return std::nullopt;
    trial.windows = fit_.windows;
    trial.information = LinearProblem(parameters_.size());
    for (std::size_t i = 0; i < anchors_.size(); ++i) {
      const std::optional<LinearProblem> part = simulator_.Project(
          trial.windows[i], stage.parts, weights_, anchors_[i].start);
      if (!part) return std::nullopt;
      trial.information.Add(*part);
    }
    LinearProblem problem = trial.information;
    problem.AddPrior(x, stage.prior_sigma);
    return problem;
  }

  // Minimises from `x`, and keeps what costs less than `cost_to_beat`. Returns
  // the least cost, or nothing if `x` cannot be evaluated.
  std::optional<double> Descend(const Stage& stage, std::span<const double> x,
                                double secant, double cost_to_beat = INFINITY) {
    Fit trial;
    const auto accept = [&](const LinearProblem& problem) {
      if (problem.Cost() >= cost_to_beat) return;
      std::swap(fit_, trial);
      fit_.channels = MeasureChannels(fit_.windows);
      if (std::ranges::equal(parameters_.coordinates(), coordinates_)) return;
      std::ranges::copy(parameters_.coordinates(), coordinates_.begin());
      ++iteration_;
      if (options_.progress) {
        options_.progress(stage.name, iteration_, Misfit(stage.parts));
      }
    };
    const std::optional<LinearProblem> best = Minimize(
        {.evaluate =
             [&](std::span<const double> at) {
               return Evaluate(stage, at, secant, trial);
             },
         .accept = accept,
         .max_iterations = std::min(stage.max_iterations,
                                    options_.max_iterations - iteration_),
         .absolute_tolerance = 1e-3,
         .relative_tolerance = stage.relative_tolerance,
         .smallest_step = stage.smallest_step},
        x);
    if (!simulator_.MoveTo(coordinates_, 0)) Fail();
    if (!best) return std::nullopt;
    return best->Cost();
  }

  bool IsRough(int parts) {
    return simulator_.Roughness(fit_.windows, parts, weights_.channels) >
           kMaxRoughness;
  }

  bool HasUnexplainedErrors() const {
    return std::ranges::any_of(fit_.channels, &ChannelFit::unexplained);
  }

  bool HasSystematicErrors() const {
    return std::ranges::any_of(fit_.channels, [&](const ChannelFit& channel) {
      return weights_.channels[channel.address] > 0 && channel.systematic();
    });
  }

  // Returns true if the motion is rough and errors remain that are not noise.
  bool Solve(Stage stage) {
    anchors_ = fit_.windows;
    if (!Descend(stage, coordinates_, 0)) Fail();
    if (!HasSystematicErrors() || !IsRough(stage.parts)) return false;
    stage.name += ", secants";
    stage.smallest_step = kRoughStep;
    for (const double secant : kSecants) Descend(stage, coordinates_, secant);
    return true;
  }

  // Jumps leave many shallow minima around the best. This descends again from
  // random points whose readings differ by about as much as the errors.
  void Restart(Stage stage) {
    stage.name = "restarts";
    stage.smallest_step = kRoughStep;
    std::normal_distribution<double> normal;
    for (int failures = 0;
         failures < kMaxFailedRestarts && HasSystematicErrors() &&
         iteration_ < options_.max_iterations;
         ++failures) {
      Fit trial;
      const std::optional<LinearProblem> here =
          Evaluate(stage, coordinates_, kSecants[1], trial);
      if (!here) break;
      std::vector<double> change(coordinates_.size());
      for (double& entry : change) {
        entry = normal(random_) * std::sqrt(here->Cost() / change.size());
      }
      LinearProblem bounded = *here;
      bounded.AddPrior(std::vector<double>(change.size()),
                       kSecants[0] / std::sqrt(here->Cost()));
      std::vector<double> x = bounded.StepFor(change);
      mju_addTo(x.data(), coordinates_.data(), x.size());
      const std::optional<double> cost = Descend(stage, x, 0, here->Cost());
      if (cost && *cost < 0.9 * here->Cost()) failures = -1;
    }
  }

  // Channels are weighted by their spread, and each segment by its own misfit:
  // what an exact beginning has shown is not given up for a drifting end.
  void FitBeginning(int parts) {
    const Stage stage = {
        .name = parts > 1 ? absl::StrCat("first 1/", parts) : "all rows",
        .parts = parts,
        .prior_sigma = 1,
        .relative_tolerance = 1e-2,
        .smallest_step = kRoughStep,
        .max_iterations = 15};
    Fit trial;
    anchors_ = fit_.windows;
    if (!Evaluate(stage, coordinates_, 0, trial)) Fail();
    weights_.segments = WeighSegments(trial.windows, guides_);
    for (int pass = 0; pass < kMaxReweightings; ++pass) {
      // A jump spoils only its own window, so windows need no restarts.
      if (Solve(stage) && parts <= 2 && !windowed()) Restart(stage);
      const auto before = std::exchange(weights_.segments,
                                        WeighSegments(fit_.windows, guides_));
      if (weights_.segments.back() < 2 * before.back()) break;
    }
  }

  // The problem at the estimate. Slopes of a rough motion are partly chance,
  // which passes for information. So of its derivative and its secants, this
  // takes the one that claims less.
  LinearProblem Relinearize(bool rough, Fit& trial) {
    const Stage stage = {.prior_sigma = kWeakPrior};
    std::optional<LinearProblem> exact =
        Evaluate(stage, coordinates_, 0, trial);
    if (Fit other; rough) {
      const std::optional<LinearProblem> secants =
          Evaluate(stage, coordinates_, kSecants[1], other);
      if (secants && (!exact || secants->LogVolume() > exact->LogVolume())) {
        trial = std::move(other);
        return *secants;
      }
    }
    if (!exact) Fail();
    return *std::move(exact);
  }

  // Judges convergence, and finds the information with correlated errors
  // counted as fewer readings.
  Fit Conclude() {
    const bool rough = IsRough(1);
    if (rough) weights_ = {NoiseWeights(/*fade=*/true)};
    Fit trial;
    const double removable = Relinearize(rough, trial).RemovableCost();
    double repeats = 1;
    for (const ChannelFit& channel : fit_.channels) {
      // One jump can cause all of a channel's errors.
      const double alike =
          rough && channel.systematic() ? channel.count : channel.repeats;
      weights_.channels[channel.address] /= std::sqrt(alike);
      repeats = std::max(repeats, alike);
    }
    Relinearize(rough, trial);
    fit_.information = trial.information;
    // A step of one standard deviation in each unknown would remove this much.
    fit_.converged = removable < repeats * parameters_.size();
    fit_.rough = rough;
    fit_.fallback = simulator_.fallback();
    return std::move(fit_);
  }

  Parameters& parameters_;
  const mjModel* m_;
  const FitOptions& options_;
  WindowSimulator simulator_;
  Weights weights_;
  Fit fit_;  // At the best point so far, which has these coordinates.
  std::vector<double> coordinates_;
  std::vector<Window> anchors_;     // As the stage began.
  std::vector<ChannelFit> guides_;  // What the first stages fit.
  int unknowns_ = 0;
  int iteration_ = 0;
  std::mt19937 random_;
};

}  // namespace

Fit FitParameters(Parameters& parameters, const mjData* start,
                  std::span<const Recording> recordings,
                  const FitOptions& options) {
  const mjModel* m = parameters.model();
  if (options.max_iterations < 1 || options.max_iterations > 1000000) {
    throw Error("--iterations must be from 1 to 1000000");
  }
  if (options.window && !(*options.window >= 2 * m->opt.timestep)) {
    throw Error(absl::StrFormat(
        "--window is in seconds and must span two steps of %g s or more",
        m->opt.timestep));
  }
  if (options.window && m->nhistory > 0) {
    throw Error(
        "--window cannot estimate the history of delayed actuators and "
        "sensors; leave it out, or remove the delays");
  }
  constexpr int kState = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;
  std::vector<double> state(mj_stateSize(m, kState));
  if (state.empty()) throw Error("the model has no joints, so nothing moves");
  mj_getState(m, start, state.data(), kState);
  std::vector<Window> windows;
  for (const Recording& recording : recordings) {
    AddWindows(recording, options.window.value_or(INFINITY) / m->opt.timestep,
               state, windows);
  }
  return Fitter(parameters, start, options, std::move(windows)).Run();
}

}  // namespace mjgrad::tools
