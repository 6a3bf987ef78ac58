#include "tools/identification/identification.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "tools/identification/headings.h"
#include "tools/identification/noise.h"
#include "tools/identification/objective.h"
#include "tools/identification/replay.h"
#include "tools/identification/search.h"
#include "tools/identification/spec_edits.h"
#include "tools/identification/uncertainty.h"
#include "tools/identification/unknowns.h"
#include "tools/identification/window.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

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

// A delay has no effect below one step or beyond its history. The user's own
// bounds come later, and so replace these.
void BoundDelays(const Parameters& parameters, std::vector<Bound>& bounds) {
  const mjModel* m = parameters.model();
  const double h = m->opt.timestep;
  const auto add = [&](mjtObj type, int id, double history) {
    const std::string name =
        absl::StrCat(mju_type2Str(type), "/", NameOf(m, type, id), "/delay");
    if (std::ranges::count(parameters.list(), name, &Parameter::name) > 0) {
      bounds.insert(bounds.begin(), {name, h, history});
    }
  };
  for (int id = 0; id < m->nactuator; ++id) {
    add(mjOBJ_ACTUATOR, id, m->actuator_history[2 * id] * h);
  }
  for (int id = 0; id < m->nsensor; ++id) {
    add(mjOBJ_SENSOR, id,
        m->sensor_history[2 * id] * std::max(m->sensor_interval[2 * id], h));
  }
}

using Scored =
    std::function<void(const Candidate& before, const Candidate& after)>;

// A log that cannot be simulated is scored alone, so that it hides no other.
Score ScoreHeldOut(Objective& judge, std::span<const Recording> recordings,
                   const SearchResult& result, const FitOptions& options,
                   const Scored& scored) {
  Candidate all_before = {.cost = 0}, all_after = {.cost = 0};
  std::vector<std::pair<int, LogScore>> alone;
  for (int i = 0; i < std::ssize(recordings); ++i) {
    const Candidate blank =
        judge.Begin(recordings.subspan(i, 1), options.window);
    const Candidate before = judge.Predict(blank, result.first.x);
    const Candidate after = judge.Predict(blank, result.best.x);
    scored(before, after);
    if (std::isfinite(before.cost + after.cost)) {
      for (const Window& w : before.windows) all_before.windows.push_back(w);
      for (const Window& w : after.windows) all_after.windows.push_back(w);
      continue;
    }
    alone.emplace_back(i, MakeScore(judge.noise(), before, after).logs[0]);
    if (std::isinf(after.cost)) {
      alone.back().second.contradiction = judge.failure();
    }
  }
  Score score = MakeScore(judge.noise(), all_before, all_after);
  for (const auto& [i, log] : alone) {
    score.logs.insert(score.logs.begin() + i, log);
  }
  return score;
}

}  // namespace

bool Fit::ok() const {
  const auto sound = [](const Score& score) {
    return !score.worse && std::ranges::all_of(score.logs, &std::string::empty,
                                               &LogScore::contradiction);
  };
  return converged && sound(fitted) && sound(held_out);
}

Identification::Identification(std::span<const mjSpec* const> specs,
                               std::span<const std::string> names,
                               FitOptions options,
                               std::span<const CustomParameters> customs)
    : options_(std::move(options)),
      asked_(names.begin(), names.end()),
      keyframes_(specs.size()) {
  if (names.empty()) throw Error("name what to fit, such as body/NAME/mass");
  for (std::size_t k = 0; k < specs.size(); ++k) {
    specs_
        .emplace_back(specs[k],
                      customs.empty() ? CustomParameters() : customs[k])
        .Edit([asked = asked_](mjSpec* spec) { AddHistories(spec, asked); });
  }
  names_ = ShareNames(specs_, asked_);
  models_ = Models(specs_, names_);
  if (!options_.ties.empty() || specs.size() > 1) {
    names_ = TiedNames(models_, options_);
    models_ = Models(specs_, names_);
  }
  for (int k = 0; k < models_.count(); ++k) {
    CheckOptions(model(k), options_);
    BoundDelays(models_[k], options_.bounds);
  }
}

void Identification::SetKeyframe(int keyframe, int model) {
  const int count = this->model(model)->nkey;
  if (keyframe < 0 || keyframe >= count) {
    throw Error(
        absl::StrFormat("no keyframe %d; the model has %d", keyframe, count));
  }
  keyframes_[model] = keyframe;
}

std::vector<std::string> Identification::AddLog(LogTable table,
                                                const std::string& name,
                                                bool held_out, int model) {
  const mjModel* m = this->model(model);
  const auto place =
      held_out ? recordings_.end() : recordings_.begin() + num_fitted_;
  const auto added =
      recordings_.insert(place, BindLog(m, DataAt(m, keyframes_[model]).get(),
                                        std::move(table), name, options_));
  added->model = model;
  if (!held_out) ++num_fitted_;
  return added->notes;
}

Fit Identification::Run() {
  if (num_fitted_ == 0) throw Error("there is no log to fit");
  NumberChannels(recordings_);
  for (int k = 0; k < models_.count(); ++k) {
    KeepNeededSensors(models_[k], specs_[k], recordings_, k);
  }
  Models models(specs_, names_);
  Unknowns unknowns(models, options_);
  std::vector<Simulation> simulations;
  simulations.reserve(models.count());
  for (int k = 0; k < models.count(); ++k) {
    simulations.push_back({&unknowns, k,
                           DataAt(models[k].model(), keyframes_[k]),
                           options_.time_of_impact, BlindSteps(models[k])});
  }
  const std::span fitted = std::span(recordings_).first(num_fitted_);
  Objective objective(unknowns, simulations, Noise(fitted, options_), options_);
  Fit fit;
  FitOptions options = options_;
  options.progress = [&](std::string_view stage, int step, double misfit) {
    fit.steps.push_back({std::string(stage), misfit});
    if (options_.progress) options_.progress(stage, step, misfit);
  };
  SearchResult result = Search(objective, fitted, options);

  fit.iterations = fit.steps.size();
  fit.interrupted = result.interrupted;
  const bool stalled = result.ending == Ending::kStalled;
  fit.converged =
      !fit.interrupted && (stalled || result.ending == Ending::kConverged);
  fit.fitted = MakeScore(objective.noise(), result.first, result.best);
  fit.rough = stalled || (objective.smoothed() &&
                          fit.fitted.Any(&ChannelScore::systematic));
  AddUncertainties(objective, fitted, result, fit);
  for (std::size_t i = 0; i < fit.estimates.size(); ++i) {
    fit.estimates[i].start = models_.values()[models_.distinct()[i]];
  }
  ThrowIfError(models_.SetCoordinates(models.coordinates()));
  fit.fallback = objective.fallback();
  const auto replay = [&](const Candidate& before, const Candidate& after) {
    if (!options_.replays) return;
    AddReplays(unknowns, simulations, before, after, fit.replays);
  };
  replay(result.first, result.best);
  if (const std::span rest = std::span(recordings_).subspan(num_fitted_);
      !rest.empty()) {
    Objective judge(unknowns, simulations, Noise(recordings_, options_),
                    options_);
    fit.held_out = ScoreHeldOut(judge, rest, result, options_, replay);
  }
  return fit;
}

void Identification::WriteTo(mjSpec* spec, int model) const {
  AddHistories(spec, asked_);
  ThrowIfError(models_[model].WriteTo(spec));
}

}  // namespace mjgrad::tools
