#include "tools/identification/identification.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "tools/identification/noise.h"
#include "tools/identification/objective.h"
#include "tools/identification/search.h"
#include "tools/identification/spec_edits.h"
#include "tools/identification/unknowns.h"
#include "tools/identification/window.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// The uncertainty comes from the scatter of so many stretches of the logs, or
// of whole logs if there are more. Short ones measure it well. Long ones are
// also used if the errors are the model's own, since those last.
constexpr int kShortBlocks = 16;
constexpr int kLongBlocks = 4;

void CheckOptions(const mjModel* m, const FitOptions& options) {
  const auto check = [](const char* name, int count, int most) {
    if (count < 1 || count > most) {
      throw Error(absl::StrFormat("%s must be from 1 to %d", name, most));
    }
  };
  check("iterations", options.max_iterations, 1000000);
  check("guesses", options.guesses, 10000);
  check("threads", options.threads, 10000);
  if (options.window && !(*options.window >= 2 * m->opt.timestep)) {
    throw Error(absl::StrFormat(
        "the window is in seconds and must span two steps of %g s or more",
        m->opt.timestep));
  }
  if (mj_stateSize(m, kMotionState) == 0) {
    throw Error("the model has no joints, so nothing moves");
  }
}

// Without keyframes, this gives the default pose.
DataPtr DataAt(const mjModel* m, int keyframe) {
  DataPtr data(mj_makeData(m));
  if (data == nullptr) throw std::bad_alloc();
  mj_resetDataKeyframe(m, data.get(), keyframe);
  return data;
}

// See Simulation::blind_steps. A fitted delay may grow to fill its history.
std::vector<double> BlindSteps(const Parameters& parameters) {
  const mjModel* m = parameters.model();
  const double h = m->opt.timestep;
  std::vector<double> steps(m->nsensor);
  for (int id = 0; id < m->nsensor; ++id) {
    if (m->sensor_delay[id] == 0 && m->sensor_interval[2 * id] == 0) continue;
    const double period = std::max(m->sensor_interval[2 * id], h) / h;
    // Cubic interpolation reads two samples back.
    steps[id] = IsFitted(parameters, id, "delay")
                    ? m->sensor_history[2 * id] * period
                    : m->sensor_delay[id] / h + 2 * period;
  }
  return steps;
}

void AddEstimates(Objective& objective, SearchResult& result, Fit& fit) {
  std::size_t rows = 0;
  for (const Window& window : result.best.windows) rows += window.rows;
  const bool lasting =
      fit.rough ||
      std::ranges::any_of(fit.fitted.channels, &ChannelScore::unexplained);
  std::vector<std::vector<LinearProblem>> partitions;
  for (const int count : {kShortBlocks, kLongBlocks}) {
    std::optional<Linearized> linearized = objective.Linearize(
        result.best, 1,
        {.trend = fit.rough, .block_rows = std::max<int>(1, rows / count)});
    if (!linearized) throw Error(objective.failure());
    partitions.push_back(std::move(linearized->blocks));
    if (!lasting || partitions[0].size() == fit.fitted.logs.size()) break;
  }
  Noise noise = objective.noise();
  noise.Estimate(result.best.windows);
  fit.estimates =
      MakeEstimates(objective.unknowns(), partitions,
                    noise.Inflation(result.best.windows,
                                    objective.CountUnknowns(result.best)),
                    fit.covariance);
}

// Only the unknown starts are fitted.
Candidate Predict(Objective& objective, std::span<const Recording> recordings,
                  const std::vector<double>& x) {
  Candidate candidate = objective.Begin(recordings);
  candidate.x = x;
  if (objective.FindStarts(candidate, 1, /*afresh=*/true)) {
    objective.Evaluate(candidate, 1);
  }
  return candidate;
}

}  // namespace

bool Fit::ok() const {
  const auto sound = [](const Score& score) {
    return !score.worse && std::ranges::all_of(score.logs, &std::string::empty,
                                               &LogScore::contradiction);
  };
  return converged && sound(fitted) && sound(held_out);
}

Identification::Identification(const mjSpec* spec,
                               std::span<const std::string> names,
                               FitOptions options)
    : options_(std::move(options)),
      spec_(mj_copySpec(spec)),
      asked_(names.begin(), names.end()),
      names_(asked_) {
  if (spec_ == nullptr) throw Error("MuJoCo cannot copy the model's spec");
  if (names.empty()) throw Error("name what to fit, such as body/NAME/mass");
  AddHistories(spec_.get(), asked_);
  ThrowIfError(parameters_.Select(spec_.get(), names_));
  if (!options_.ties.empty()) {
    names_ = TiedNames(parameters_, options_);
    ThrowIfError(parameters_.Select(spec_.get(), names_));
  }
  CheckOptions(model(), options_);
}

void Identification::SetKeyframe(int keyframe) {
  if (keyframe < 0 || keyframe >= model()->nkey) {
    throw Error(absl::StrFormat("no keyframe %d; the model has %d", keyframe,
                                model()->nkey));
  }
  keyframe_ = keyframe;
}

std::vector<std::string> Identification::AddLog(LogTable table,
                                                const std::string& name,
                                                bool held_out) {
  const auto place =
      held_out ? recordings_.end() : recordings_.begin() + num_fitted_;
  const auto added = recordings_.insert(
      place, BindLog(model(), DataAt(model(), keyframe_).get(),
                     std::move(table), name, options_.start));
  if (!held_out) ++num_fitted_;
  return added->notes;
}

Fit Identification::Run() {
  if (num_fitted_ == 0) throw Error("there is no log to fit");
  KeepNeededSensors(parameters_, spec_.get(), recordings_);
  Parameters parameters;
  ThrowIfError(parameters.Select(spec_.get(), names_));
  const mjModel* m = parameters.model();
  Unknowns unknowns(parameters, options_);
  const DataPtr keyframe = DataAt(m, keyframe_);
  const Simulation simulation = {&unknowns, keyframe.get(),
                                 options_.time_of_impact,
                                 BlindSteps(parameters)};
  const std::span fitted = std::span(recordings_).first(num_fitted_);
  Objective objective(unknowns, simulation, Noise(m, fitted, options_),
                      options_);
  SearchResult result = Search(objective, fitted, options_);

  Fit fit = {.iterations = result.iterations,
             .interrupted = result.interrupted,
             .rough = result.ending == Ending::kStalled};
  fit.converged =
      !fit.interrupted && (fit.rough || result.ending == Ending::kConverged);
  fit.fitted = MakeScore(m, objective.noise(), result.first, result.best);
  AddEstimates(objective, result, fit);
  for (std::size_t i = 0; i < fit.estimates.size(); ++i) {
    fit.estimates[i].start = parameters_.values()[i];
  }
  ThrowIfError(parameters_.SetCoordinates(parameters.coordinates()));
  fit.fallback = objective.fallback();
  if (const std::span rest = std::span(recordings_).subspan(num_fitted_);
      !rest.empty()) {
    Objective judge(unknowns, simulation, Noise(m, recordings_, options_),
                    options_);
    const Candidate before = Predict(judge, rest, result.first.x);
    fit.held_out = MakeScore(m, judge.noise(), before,
                             Predict(judge, rest, result.best.x));
  }
  return fit;
}

void Identification::WriteTo(mjSpec* spec) const {
  AddHistories(spec, asked_);
  ThrowIfError(parameters_.WriteTo(spec));
}

}  // namespace mjgrad::tools
