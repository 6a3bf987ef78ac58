#include "tools/identification/objective.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/status.h"
#include "tools/identification/minimize.h"

namespace mjgrad::tools {
namespace {

// Steps of a start: when it is first found, and at each step of the parameters.
constexpr int kStepsFromAfar = 12;
constexpr int kStepsNearby = 2;

// Cuts a recording into windows of equal length, about `length` steps. Each
// begins at a row with a reading.
void AddWindows(Window first, double length, std::vector<Window>& windows) {
  const Recording& recording = *first.recording;
  const std::vector<double>& positions = recording.positions;
  const double count = std::max(1.0, std::round(positions.back() / length));
  length = positions.back() / count;
  windows.push_back(std::move(first));
  for (int row = 0; row < std::ssize(positions); ++row) {
    const double begun = positions[windows.back().first_row];
    if (positions[row] >= begun + length &&
        positions.back() - positions[row] > length / 2 &&
        std::ranges::any_of(recording.channels, [&](const Channel& channel) {
          return !std::isnan(channel.values[row]);
        })) {
      windows.push_back({.recording = &recording,
                         .m = windows.back().m,
                         .first_row = row,
                         .known_start = false,
                         .start = windows.back().start});
    }
    ++windows.back().rows;
  }
}

double SquaredNorm(const std::vector<double>& values) {
  return mju_dot(values.data(), values.data(), values.size());
}

LinearProblem SumOf(const std::map<int, LinearProblem>& blocks) {
  LinearProblem sum(blocks.begin()->second.unknowns());
  for (const auto& [block, problem] : blocks) sum.Add(problem);
  return sum;
}

}  // namespace

LinearProblem Linearized::Sum() const {
  LinearProblem sum(blocks[0].unknowns());
  for (const LinearProblem& block : blocks) sum.Add(block);
  return sum;
}

Objective::Objective(Unknowns& unknowns,
                     std::span<const Simulation> simulations,
                     const Noise& noise, const FitOptions& options)
    : unknowns_(unknowns),
      simulations_(simulations),
      options_(options),
      assumed_(noise) {}

Candidate Objective::Begin(std::span<const Recording> recordings,
                           std::optional<double> window) const {
  Candidate candidate = {.x = std::vector<double>(unknowns_.size())};
  for (const Recording& recording : recordings) {
    const mjModel* m = unknowns_.models()[recording.model].model();
    Window first = {
        .recording = &recording,
        .m = m,
        .known_start = options_.start != Start::kEstimate,
        .start = std::vector<double>(mj_stateSize(m, kMotionState))};
    mj_getState(m, simulations_[recording.model].keyframe.get(),
                first.start.data(), kMotionState);
    recording.ReadState(m, 0, first.start);
    AddWindows(std::move(first), window.value_or(INFINITY) / m->opt.timestep,
               candidate.windows);
  }
  return candidate;
}

Candidate Objective::Predict(Candidate blank, const std::vector<double>& x) {
  blank.x = x;
  if (FindStarts(blank, 1, /*afresh=*/true)) Evaluate(blank, 1);
  return blank;
}

int Objective::CountUnknowns(const Candidate& candidate) const {
  int count = unknowns_.size();
  for (const Window& window : candidate.windows) count += window.start_size();
  return count;
}

std::string Objective::fallback() const {
  for (const WindowSimulator& simulator : simulators_) {
    if (!simulator.fallback().empty()) return simulator.fallback();
  }
  return "";
}

bool Objective::smoothed() const {
  return std::ranges::any_of(simulators_, &WindowSimulator::smoothed);
}

bool Objective::MoveTo(Candidate& candidate) {
  const Status status = unknowns_.MoveTo(candidate.x);
  if (!status.ok()) failure_ = status.message();
  return status.ok();
}

bool Objective::ForEach(
    std::span<const Window> windows,
    const std::function<bool(WindowSimulator&, int)>& work) {
  const int count = windows.size(), models = simulations_.size();
  const int threads = std::min(options_.threads, count);
  for (int k = simulators_.size(); k < threads * models; ++k) {
    simulators_.emplace_back(simulations_[k % models]);
  }
  // Read now, as `work` may replace the windows of its log.
  std::vector<int> model_of;
  for (const Window& window : windows) {
    model_of.push_back(window.recording->model);
  }
  std::atomic<int> next = 0;
  std::vector<std::string> failures(count);
  const auto run = [&](int thread) {
    for (int i = next++; i < count; i = next++) {
      WindowSimulator& simulator = simulators_[thread * models + model_of[i]];
      if (work(simulator, i)) continue;
      failures[i] = simulator.failure();
      next = count;
    }
  };
  std::vector<std::future<void>> helpers;
  for (int thread = 1; thread < threads; ++thread) {
    helpers.push_back(std::async(std::launch::async, run, thread));
  }
  run(0);
  for (std::future<void>& helper : helpers) helper.get();
  std::erase(failures, "");
  if (!failures.empty()) failure_ = failures[0];
  return failures.empty();
}

bool Objective::Settle(WindowSimulator& simulator, Window& window,
                       const Settling& settling,
                       std::map<int, LinearProblem>& blocks) const {
  const auto linearize = [&](Window& at) {
    std::map<int, LinearProblem> found;
    if (!simulator.Linearize(at, settling.rows, settling.noise, settling.slopes,
                             found)) {
      return false;
    }
    const std::vector<double> offset = at.OffsetFromAnchor();
    if (found.empty()) found.try_emplace(0, offset.size() + unknowns_.size());
    found.begin()->second.AddPrior(offset, 1);
    blocks = std::move(found);
    return true;
  };
  if (window.known_start) return linearize(window);

  const auto cost_of = [&](const Window& at) {
    double cost = SquaredNorm(at.OffsetFromAnchor());
    ForEachError(at, [&](const Channel& channel, double error) {
      cost += settling.noise.Cost(channel, error);
    });
    return cost;
  };
  Window here = window, trial;
  int steps = -1;
  Minimize({.linearize = [&](int) -> std::optional<Minimization::Model> {
              if (!linearize(here)) return std::nullopt;
              ++steps;
              window = here;
              return {{SumOf(blocks).First(here.start_size()), cost_of(here)}};
            },
            .try_step = [&](std::span<const double> step) -> double {
              trial = here;
              trial.MoveStart(step);
              return simulator.Simulate(trial, settling.rows) ? cost_of(trial)
                                                              : INFINITY;
            },
            .accept = [&] { here = trial; },
            .cut_short = [&] { return steps == settling.max_steps; },
            .radius = 0.3,
            .absolute_tolerance = 0.1,
            .relative_tolerance = 3e-3});
  return steps >= 0;
}

// The first row gives the pose, and ever more rows give the velocity.
bool Objective::FindStarts(Candidate& candidate, int parts, bool afresh) {
  if (!MoveTo(candidate)) return false;
  std::vector<Window>& windows = candidate.windows;
  const auto find = [&](WindowSimulator& simulator, int i) {
    Window& window = windows[i];
    if (window.known_start) return true;
    if (afresh && window.first_row > 0) {
      if (!simulator.Continue(windows[i - 1], window)) return false;
      window.recording->ReadState(window.m, window.first_row, window.start);
    }
    window.anchor = window.start;
    const int all = window.RowsInFirst(parts);
    const int done = window.errors.size() / window.recording->channels.size();
    for (int rows = afresh ? 1 : 4 * done;; rows *= 4) {
      if (rows > 1 && 2 * rows > all) rows = all;
      std::map<int, LinearProblem> blocks;
      if (!Settle(simulator, window,
                  {rows, assumed_, {.smooth = true}, kStepsFromAfar}, blocks)) {
        return false;
      }
      if (rows == all) break;
    }
    window.anchor = window.start;
    return true;
  };
  // One thread does a whole log, and no other may look at its windows.
  std::vector<bool> begins_log;
  begins_log.reserve(windows.size());
  for (const Window& window : windows) {
    begins_log.push_back(window.first_row == 0);
  }
  return ForEach(windows, [&](WindowSimulator& simulator, int i) {
    if (!begins_log[i]) return true;
    do {
      if (!find(simulator, i)) return false;
      ++i;
    } while (i < std::ssize(windows) && !begins_log[i]);
    return true;
  });
}

void Objective::SetCost(Candidate& candidate) const {
  candidate.cost = Noise(assumed_).Estimate(candidate.windows);
  for (const Window& window : candidate.windows) {
    candidate.cost += SquaredNorm(window.OffsetFromAnchor());
  }
}

bool Objective::Evaluate(Candidate& candidate, int parts) {
  candidate.cost = INFINITY;
  if (!MoveTo(candidate) ||
      !ForEach(candidate.windows, [&](WindowSimulator& simulator, int i) {
        Window& window = candidate.windows[i];
        return simulator.Simulate(window, window.RowsInFirst(parts));
      })) {
    return false;
  }
  SetCost(candidate);
  if (std::isfinite(candidate.cost)) return true;
  failure_ = "the errors overflow; check the log's units";
  return false;
}

std::optional<Linearized> Objective::Linearize(Candidate& candidate, int parts,
                                               const Slopes& slopes) {
  if (!MoveTo(candidate)) return std::nullopt;
  Noise noise = assumed_;
  noise.Estimate(candidate.windows);
  std::vector<Window> windows = candidate.windows;
  std::vector<std::map<int, LinearProblem>> blocks(windows.size());
  Linearized linearized;
  linearized.responses.resize(windows.size());
  if (!ForEach(windows, [&](WindowSimulator& simulator, int i) {
        Window& window = windows[i];
        if (!Settle(simulator, window,
                    {window.RowsInFirst(parts), noise, slopes, kStepsNearby},
                    blocks[i])) {
          return false;
        }
        const int nx = window.start_size();
        linearized.responses[i] = SumOf(blocks[i]).Response(nx);
        for (auto& [block, problem] : blocks[i]) {
          problem = problem.Follow(nx, linearized.responses[i]);
        }
        return true;
      })) {
    return std::nullopt;
  }
  int last = -1;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (windows[i].first_row == 0) last = -1;
    for (const auto& [block, problem] : blocks[i]) {
      if (block > last) linearized.blocks.emplace_back(unknowns_.size());
      last = std::max(last, block);
      linearized.blocks.back().Add(problem);
    }
  }
  candidate.windows = std::move(windows);
  SetCost(candidate);
  return linearized;
}

Candidate Objective::Step(const Candidate& base, const Linearized& linearized,
                          std::span<const double> step, int parts) {
  Candidate trial = {base.x, base.windows};
  const int n = trial.x.size();
  mju_addTo(trial.x.data(), step.data(), n);
  if (!MoveTo(trial)) return trial;
  std::vector<double> taken(n);  // A bound may have shortened the step.
  mju_sub(taken.data(), trial.x.data(), base.x.data(), n);
  for (std::size_t i = 0; i < trial.windows.size(); ++i) {
    if (trial.windows[i].known_start) continue;
    std::vector<double> offset(linearized.responses[i].size() / n);
    mju_mulMatVec(offset.data(), linearized.responses[i].data(), taken.data(),
                  offset.size(), n);
    trial.windows[i].MoveStart(offset);
  }
  Evaluate(trial, parts);
  return trial;
}

}  // namespace mjgrad::tools
