#include "tools/identification/search.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// A part of a log is fitted only if it has so many readings for each unknown.
constexpr int kLeastReadings = 10;

// One descent.
struct Stage {
  std::string name;
  int parts = 1;
  Slopes slopes = {.smooth = true, .trend = true};
  // Moving the unknowns by one unit must lower the errors' variance by this
  // share. It keeps them from chasing the model's own errors.
  double pull = 0;
  double tolerance = 0;  // A small gain, as a share of the variance.
  int max_steps = 1000000;
  bool restarts = false;   // Restart follows it.
  bool tentative = false;  // Its steps are neither reported nor counted.
};

// A sensor whose errors exceed this share of its spread is not being followed.
constexpr double kNotFollowed = 0.15;

// Without a pull, this keeps the unknowns that nothing determines where they
// began.
constexpr double kWeakPrior = 10;  // In the unknowns' scale.

// The model's own values, and then a Latin hypercube: between a value's bounds,
// or else up to one unit from its start.
std::vector<std::vector<double>> MakeGuesses(Unknowns& unknowns, int count) {
  constexpr double kFar = 7;  // A factor of 1000.
  std::vector guesses(count, std::vector<double>(unknowns.size()));
  std::mt19937 random;
  std::vector<int> strata(count - 1);
  std::iota(strata.begin(), strata.end(), 0);
  for (int i = 0; i < unknowns.size() && count > 1; ++i) {
    for (const double side : {-kFar, kFar}) {
      std::vector<double> x(unknowns.size());
      x[i] = side;
      static_cast<void>(unknowns.MoveTo(x));  // It finds the bound, if any.
    }
    auto [low, high] = unknowns.box()[i];
    if (std::isinf(low)) low = -1;
    if (std::isinf(high)) high = 1;
    std::ranges::shuffle(strata, random);
    for (int k = 1; k < count; ++k) {
      const double share =
          (strata[k - 1] + std::generate_canonical<double, 32>(random)) /
          (count - 1);
      guesses[k][i] = std::lerp(low, high, share);
    }
  }
  return guesses;
}

// A step that changes the readings by a share of their errors, so it runs
// mostly along the cost's valley.
std::vector<double> RandomStep(const LinearProblem& problem,
                               std::mt19937& random) {
  constexpr double kShare = 0.6;
  constexpr double kReach = 0.1;  // Where the readings set no limit.
  const int n = problem.unknowns();
  const double change = kShare * std::sqrt(problem.Cost() / n);
  std::normal_distribution<double> normal;
  LinearProblem shaken(n);
  for (int i = 0; i < n; ++i) {
    const std::span<double> row = shaken.AddRow();
    std::copy_n(&problem.Triangle()[i * (n + 1)], n, row.begin());
    row.back() = change * normal(random);
  }
  shaken.AddPrior(std::vector<double>(n), kReach / change);
  return shaken.Step(/*radius=*/1, /*room=*/{});
}

class Searcher {
 public:
  Searcher(Objective& objective, const FitOptions& options)
      : objective_(objective), options_(options) {}

  SearchResult Run(std::span<const Recording> recordings) {
    const Candidate blank = objective_.Begin(recordings);
    ChooseStages(blank, recordings.size());
    SearchResult result;
    std::string failure;
    const auto guesses = MakeGuesses(objective_.unknowns(), options_.guesses);
    for (std::size_t k = 0; k < guesses.size() && (k == 0 || !Interrupted());
         ++k) {
      label_ = guesses.size() > 1 ? absl::StrCat("guess ", k + 1, ", ") : "";
      Candidate guess = blank;
      guess.x = guesses[k];
      Candidate candidate = Prepare(guess);
      if (k == 0) result.first = guess;
      steps_ = 0;
      const Candidate early = candidate;
      Ending ending = Fit(guess, candidate, stages_);
      if (Chatters(candidate))
        FitPositionsFirst(guess, early, candidate, ending);
      result.iterations += steps_;
      if (k == 0) failure = objective_.failure();
      if (candidate.cost < result.best.cost) {
        result.best = std::move(candidate);
        result.ending = ending;
      }
    }
    if (std::isinf(result.best.cost)) throw Error(failure);
    result.interrupted = interrupted_;
    return result;
  }

 private:
  double CountReadings(const Candidate& candidate, int parts) const {
    double count = 0;
    for (const Window& window : candidate.windows) {
      for (const Channel& channel : window.recording->channels) {
        if (objective_.noise().share(channel) == 0) continue;
        count += std::ranges::count_if(
            std::span(channel.values)
                .subspan(window.first_row, window.RowsInFirst(parts)),
            [](double value) { return !std::isnan(value); });
      }
    }
    return count;
  }

  // A motion drifts from the log the longer it runs, and then has false minima.
  // So the first stages fit only its beginning. Windows are short already.
  void ChooseStages(const Candidate& blank, std::size_t logs) {
    const int unknowns = objective_.CountUnknowns(blank);
    if (const double readings = CountReadings(blank, 1); readings <= unknowns) {
      throw Error(absl::StrCat(
          "the logs have ", readings, " readings for ", unknowns, " unknowns",
          blank.windows.size() > logs
              ? ", counting each window's starting state; use a longer window"
              : "; give more rows or fewer parameters"));
    }
    for (const int parts : {16, 8, 4, 2}) {
      if (blank.windows.size() > logs ||
          CountReadings(blank, parts) < kLeastReadings * unknowns) {
        continue;
      }
      stages_.push_back({.name = absl::StrCat("first 1/", parts),
                         .parts = parts,
                         .pull = 0.1,
                         .tolerance = 0.01,
                         .max_steps = 15,
                         .restarts = parts <= 4});
    }
    stages_.push_back({.name = "all rows", .pull = 0.01, .tolerance = 1e-3});
    stages_.push_back({.name = "exact slopes",
                       .slopes = {},
                       .tolerance = 3e-4,
                       .restarts = true});
  }

  bool Chatters(const Candidate& candidate) const {
    const Noise& noise = objective_.noise();
    return std::isfinite(candidate.cost) &&
           std::isfinite(
               noise.Only(/*positions=*/true).Misfit(candidate.windows)) &&
           noise.Only(/*positions=*/false).Misfit(candidate.windows) >
               kNotFollowed;
  }

  // A sliding body hops, and no fit keeps in step with that for long. Sensors
  // of velocity and force then favour a motion that hops less. So this begins
  // again without them, and replaces `best` if it does better.
  void FitPositionsFirst(Candidate guess, Candidate candidate, Candidate& best,
                         Ending& ending) {
    const Noise all = objective_.noise();
    objective_.set_noise(all.Only(/*positions=*/true));
    label_ += "positions first, ";
    objective_.Evaluate(guess, 1);
    Fit(guess, candidate, stages_);
    objective_.set_noise(all);
    objective_.Evaluate(candidate, 1);
    const Ending last =
        Fit(Candidate(candidate), candidate, std::span(stages_).last(1));
    if (candidate.cost < best.cost) best = std::move(candidate), ending = last;
    if (last == Ending::kCutShort) ending = last;
  }

  // Evaluates `guess` on all rows. Returns it with the starts that suit the
  // first stage, which the errors of a whole log would distort.
  Candidate Prepare(Candidate& guess) {
    const int parts = stages_[0].parts;
    if (!objective_.FindStarts(guess, parts, /*afresh=*/true)) return {};
    Candidate early = guess;
    if (parts == 1 || objective_.FindStarts(guess, 1, /*afresh=*/false)) {
      objective_.Evaluate(guess, 1);
    }
    return early;
  }

  // Leaves `candidate` no worse than `guess`.
  Ending Fit(const Candidate& guess, Candidate& candidate,
             std::span<const Stage> stages) {
    if (candidate.windows.empty()) return Ending::kBlocked;
    Ending ending = Ending::kCutShort;
    int parts = 0;
    for (const Stage& stage : stages) {
      if (CutShort() && stage.parts > 1) continue;
      if (std::exchange(parts, stage.parts) != stage.parts) {
        objective_.Evaluate(candidate, parts);
        // What suits the beginning may be worse than nothing later on.
        if (Candidate other = guess; candidate.x != guess.x || parts == 1) {
          if (parts > 1) objective_.Evaluate(other, parts);
          if (other.cost < candidate.cost) candidate = std::move(other);
        }
      }
      if (std::isinf(candidate.cost)) return Ending::kBlocked;
      ending = Alternate(stage, guess.x, candidate);
      if (stage.restarts && Restart(stage, guess.x, candidate) && parts == 1) {
        ending = Alternate(stage, guess.x, candidate);
      }
    }
    return ending;
  }

  // Across contacts, the smoothed and the exact slopes each get on where the
  // other has stalled. So on all rows they take turns, while that pays.
  Ending Alternate(Stage stage, const std::vector<double>& origin,
                   Candidate& candidate) {
    constexpr int kMaxTurns = 8;
    constexpr double kWorthwhile = 0.02;  // Of the variance.
    for (int turn = 1;; ++turn) {
      if (CutShort()) return Ending::kCutShort;
      const double before = candidate.cost;
      const Ending ending = Descend(stage, origin, candidate);
      const double gain =
          (before - candidate.cost) / CountReadings(candidate, 1);
      if (stage.parts > 1 || !stage.slopes.trend || !objective_.smoothed() ||
          turn == kMaxTurns || (turn > 1 && gain < kWorthwhile)) {
        return ending;
      }
      stage.slopes.smooth = !stage.slopes.smooth;
    }
  }

  // A sliding body that hops one step sooner makes a jump in the cost. Jumps
  // leave a chain of shallow minima along its valley, and no slope leads from
  // one to the next. So while the errors are not noise, this descends from
  // random points nearby. Returns true if it improved `best`.
  bool Restart(const Stage& stage, const std::vector<double>& origin,
               Candidate& best) {
    // Failures in a row, for one motion. The jumps of several average out.
    constexpr int kPatience = 16;
    constexpr double kWorthwhile = 0.05;  // Of the variance.
    if (!objective_.smoothed()) return false;
    const int patience = kPatience / std::ssize(best.windows);
    const Stage descent = {.name = stage.name + ", restarts",
                           .parts = stage.parts,
                           .slopes = {},
                           .tolerance = 0.01,
                           .max_steps = 4,
                           .tentative = true};
    bool improved = false;
    std::optional<Linearized> around;
    for (int failures = 0; failures < patience && !CutShort() &&
                           objective_.noise().Drifts(best.windows);
         ++failures) {
      if (!around) {
        around = objective_.Linearize(best, stage.parts,
                                      {.smooth = true, .trend = true});
      }
      if (!around) break;
      Candidate trial = objective_.Step(
          best, *around, RandomStep(around->Sum(), random_), stage.parts);
      if (std::isinf(trial.cost)) continue;
      Descend(descent, origin, trial);
      const double gain =
          (best.cost - trial.cost) / CountReadings(best, stage.parts);
      if (!(gain > 0)) continue;
      if (gain > kWorthwhile) failures = -1;
      best = std::move(trial);
      improved = true;
      around.reset();
      Report(descent, best);
    }
    return improved;
  }

  bool Interrupted() {
    interrupted_ =
        interrupted_ || (options_.interrupted && options_.interrupted());
    return interrupted_;
  }

  bool CutShort() { return steps_ >= options_.max_iterations || Interrupted(); }

  Ending Descend(const Stage& stage, const std::vector<double>& origin,
                 Candidate& best) {
    const double sigma =
        stage.pull > 0
            ? 1 / std::sqrt(stage.pull * CountReadings(best, stage.parts))
            : kWeakPrior;
    const auto offsets = [&](const Candidate& candidate) {
      std::vector<double> offset = candidate.x;
      mju_subFrom(offset.data(), origin.data(), offset.size());
      return offset;
    };
    const auto cost_of = [&](const Candidate& candidate) {
      const std::vector<double> offset = offsets(candidate);
      return candidate.cost +
             std::pow(mju_norm(offset.data(), offset.size()) / sigma, 2);
    };
    Candidate base = best;
    std::optional<Linearized> linearized;
    int steps = 0;
    return Minimize(
        {.linearize = [&]() -> std::optional<Minimization::Model> {
           linearized = objective_.Linearize(best, stage.parts, stage.slopes);
           if (!linearized) {
             best = base;
             return std::nullopt;
           }
           if (best.x != base.x) {
             ++steps;
             if (!stage.tentative) Report(stage, best);
           }
           base = best;
           LinearProblem problem = linearized->Sum();
           problem.AddPrior(offsets(base), sigma);
           return {{std::move(problem), cost_of(base)}};
         },
         .try_step =
             [&](std::span<const double> step) {
               Candidate trial =
                   objective_.Step(base, *linearized, step, stage.parts);
               const double cost = cost_of(trial);
               if (cost < cost_of(best)) best = std::move(trial);
               return cost;
             },
         .room =
             [&] {
               std::vector<Interval> room;
               for (const auto [low, high] : objective_.unknowns().box()) {
                 const double x = base.x[room.size()];
                 room.push_back({low - x, high - x});
               }
               return room;
             },
         .cut_short = [&] { return steps >= stage.max_steps || CutShort(); },
         .absolute_tolerance = 0.01,
         .relative_tolerance = stage.tolerance,
         .leaps = stage.slopes.trend && objective_.smoothed(),
         .last_step = true});
  }

  void Report(const Stage& stage, const Candidate& candidate) {
    ++steps_;
    if (!options_.progress) return;
    options_.progress(label_ + stage.name, steps_,
                      objective_.noise().Misfit(candidate.windows));
  }

  Objective& objective_;
  const FitOptions& options_;
  std::vector<Stage> stages_;
  std::string label_;  // Of this guess.
  int steps_ = 0;      // Likewise.
  bool interrupted_ = false;
  std::mt19937 random_;
};

}  // namespace

SearchResult Search(Objective& objective, std::span<const Recording> recordings,
                    const FitOptions& options) {
  return Searcher(objective, options).Run(recordings);
}

}  // namespace mjgrad::tools
