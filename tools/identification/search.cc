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

// Contacts make the cost jump by up to this for each reading, which is a factor
// of e in the errors' variance.
constexpr double kJump = 1;

// One descent.
struct Stage {
  std::string name;
  int parts = 1;
  // Moving the unknowns by one unit must lower the errors' variance by this
  // share. It keeps them from chasing the model's own errors.
  double pull = 0;
  double tolerance = 0;  // A small gain, as a share of the variance.
  int max_steps = 1000000;
  bool exact = false;  // It seeks the nearest minimum, and not the trend's.
};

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

class Searcher {
 public:
  Searcher(Objective& objective, const FitOptions& options)
      : objective_(objective), options_(options) {}

  SearchResult Run(std::span<const Recording> recordings) {
    const Candidate blank = objective_.Begin(recordings, options_.window);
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
      halfway_.clear();
      const Ending ending = Fit(guess, candidate);
      if (k == 0) failure = objective_.failure();
      if (candidate.cost < result.best.cost) {
        result.best = std::move(candidate);
        result.ending = ending;
        result.halfway = halfway_;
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
                         .pull = 0.02,
                         .tolerance = 0.01,
                         .max_steps = 30});
    }
    stages_.push_back({.name = "all rows", .pull = 0.002, .tolerance = 1e-3});
    stages_.push_back(
        {.name = "exact slopes", .tolerance = 3e-4, .exact = true});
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
  Ending Fit(const Candidate& guess, Candidate& candidate) {
    if (candidate.windows.empty()) return Ending::kBlocked;
    Ending ending = Ending::kCutShort;
    int parts = 0;
    for (const Stage& stage : stages_) {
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
      ending =
          CutShort() ? Ending::kCutShort : Descend(stage, guess.x, candidate);
      if (parts == 2) halfway_ = candidate.x;
    }
    return ending;
  }

  bool Interrupted() {
    interrupted_ =
        interrupted_ || (options_.interrupted && options_.interrupted());
    return interrupted_;
  }

  bool CutShort() { return steps_ >= options_.max_iterations || Interrupted(); }

  // Where contacts open and close, the cost has jumps and shallow minima
  // between them. The smoothed slopes lead across those, so their steps are
  // taken even if the cost rises a little. A sliding body's hops can make them
  // diverge, so they take turns with the exact slopes while nothing is gained.
  Ending Descend(const Stage& stage, const std::vector<double>& origin,
                 Candidate& best) {
    const double readings = CountReadings(best, stage.parts);
    const double sigma =
        stage.pull > 0 ? 1 / std::sqrt(stage.pull * readings) : kWeakPrior;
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
    Candidate here = best, trial;
    Candidate sound = best;  // The best that is known to have slopes.
    std::optional<Linearized> linearized;
    LinearProblem problem;
    bool smooth = !stage.exact;
    const int last_step = steps_ + stage.max_steps;
    const auto room = [&] {
      std::vector<Interval> room;
      for (const auto [low, high] : objective_.unknowns().box()) {
        const double x = here.x[room.size()];
        room.push_back({low - x, high - x});
      }
      return room;
    };
    const auto try_step = [&](std::span<const double> step) {
      trial = objective_.Step(here, *linearized, step, stage.parts);
      if (cost_of(trial) < cost_of(best)) Report(stage, best = trial);
      return cost_of(trial);
    };
    const Ending ending = Minimize(
        {.linearize = [&](int idle) -> std::optional<Minimization::Model> {
           if (idle > 0 && !stage.exact) smooth = !smooth;
           linearized = objective_.Linearize(
               here, stage.parts, {.smooth = smooth, .trend = smooth});
           if (!linearized) {
             best = sound;
             return std::nullopt;
           }
           if (cost_of(here) < cost_of(best)) best = here;  // By its starts.
           sound = best;
           problem = linearized->Sum();
           problem.AddPrior(offsets(here), sigma);
           const bool jumps = !stage.exact && objective_.smoothed();
           return {{problem, cost_of(here), jumps ? kJump * readings : 0}};
         },
         .try_step = try_step,
         .accept = [&] { here = trial; },
         .room = room,
         .cut_short = [&] { return steps_ >= last_step || CutShort(); },
         // The jumps of several motions average out.
         .patience = 5 + 7 / static_cast<int>(best.windows.size()),
         .absolute_tolerance = 0.01,
         .relative_tolerance = stage.tolerance});
    // The last, small step needs no slopes after it.
    if (ending == Ending::kConverged && !CutShort()) {
      try_step(problem.Step(/*radius=*/1, room()));
    }
    return ending;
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
  std::string label_;            // Of this guess.
  int steps_ = 0;                // Likewise.
  std::vector<double> halfway_;  // Likewise.
  bool interrupted_ = false;
};

}  // namespace

SearchResult Search(Objective& objective, std::span<const Recording> recordings,
                    const FitOptions& options) {
  return Searcher(objective, options).Run(recordings);
}

}  // namespace mjgrad::tools
