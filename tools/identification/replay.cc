#include "tools/identification/replay.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "mjgrad/rollout.h"
#include "tools/identification/headings.h"
#include "tools/identification/log.h"
#include "tools/identification/recording.h"

namespace mjgrad::tools {
namespace {

// In s. A GIF counts in hundredths of a second.
constexpr double kFramePeriod = 0.04;

// The times and the mocap poses, with no motion yet. Fills each frame's step.
Replay BlankReplay(const mjModel* m, const mjData* keyframe,
                   const Recording& recording, std::vector<int>& steps) {
  const double h = m->opt.timestep, period = std::max(kFramePeriod, h);
  Replay replay;
  for (int frame = 0;; ++frame) {
    const double step = std::round(frame * period / h);
    if (step >= recording.steps()) break;
    steps.push_back(static_cast<int>(step));
    replay.times.push_back(recording.times[0] + frame * period);
    for (const Field field : {Field::kMocapPosition, Field::kMocapRotation}) {
      std::span<const double> row = FieldOf(m, keyframe, field);
      const std::span logged = recording.inputs[static_cast<int>(field)];
      if (!logged.empty()) {
        row = logged.subspan(steps.back() * row.size(), row.size());
      }
      replay.mocap.insert(replay.mocap.end(), row.begin(), row.end());
    }
  }
  replay.before.assign(steps.size() * m->nq, NAN);
  replay.after = replay.before;
  return replay;
}

// Writes the frames of the window, which ends before the step `end`.
void PlayWindow(WindowSimulator& simulator, const Window& window, int end,
                std::span<const int> steps, std::span<double> poses) {
  if (!window.known_start && window.anchor.empty()) return;  // Never found.
  const int first = window.first_step();
  simulator.Play(window, end - first, [&](const RolloutPoint& point) {
    const auto frame = std::ranges::lower_bound(steps, first + point.step);
    if (frame == steps.end() || *frame != first + point.step) return;
    std::ranges::copy(point.qpos,
                      poses.begin() + (frame - steps.begin()) * window.m->nq);
  });
}

}  // namespace

void AddReplays(Unknowns& unknowns, std::span<const Simulation> simulations,
                const Candidate& before, const Candidate& after,
                std::vector<Replay>& replays) {
  const std::size_t first_log = replays.size();
  std::vector<std::vector<int>> steps;  // Of each log's frames.
  for (const Window& window : after.windows) {
    if (window.first_row > 0) continue;
    replays.push_back(BlankReplay(
        window.m, simulations[window.recording->model].keyframe.get(),
        *window.recording, steps.emplace_back()));
  }
  std::deque<WindowSimulator> simulators(simulations.begin(),
                                         simulations.end());
  const auto play = [&](const Candidate& candidate,
                        std::vector<double> Replay::* poses) {
    std::vector<double> x = candidate.x;
    if (!unknowns.MoveTo(x).ok()) return;
    const std::vector<Window>& windows = candidate.windows;
    for (std::size_t i = 0, log = 0; i < windows.size(); ++i) {
      const Recording& recording = *windows[i].recording;
      const bool last =
          i + 1 == windows.size() || windows[i + 1].first_row == 0;
      PlayWindow(simulators[recording.model], windows[i],
                 last ? recording.steps() : windows[i + 1].first_step(),
                 steps[log], replays[first_log + log].*poses);
      if (last) ++log;
    }
  };
  play(before, &Replay::before);
  play(after, &Replay::after);
}

}  // namespace mjgrad::tools
