#include "tools/examples/ilqr/receding_horizon.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <random>
#include <span>
#include <variant>
#include <vector>

#include "tools/examples/ilqr/humanoid_tasks.h"
#include "tools/examples/ilqr/ilqr.h"
#include "tools/support/chart.h"
#include "tools/support/cpu_time.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

// In steps of the plant, which are 5 ms.
constexpr int kPlanningStep = 3;
constexpr int kControlPeriod = 2 * kPlanningStep;
constexpr int kDuration = 600;
constexpr int kPushStart = 150;
constexpr int kPushLength = 20;
constexpr int kFramePeriod = 60;

constexpr int kHorizon = 40;             // Planning steps.
constexpr double kFallenHeight = 0.8;    // Of the torso, in m.
constexpr double kStartingSpeed = 0.05;  // m/s or rad/s.
constexpr double kFrameSpacing = 0.35;   // m

}  // namespace

DataPtr SeededStart(const mjModel* m, int keyframe, int seed) {
  DataPtr d = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), keyframe);
  std::mt19937 random(seed);
  for (double& rate : std::span(d->qvel, seed == 0 ? 0 : m->nv)) {
    rate += kStartingSpeed * (static_cast<double>(random()) / 0x1p31 - 1);
  }
  return d;
}

Episode RunEpisode(const mjModel* m, const HumanoidTask& task,
                   const Linearization& linearization, int seed) {
  const double h = m->opt.timestep;
  const ModelPtr planner(mj_copyModel(nullptr, m));
  planner->opt.timestep = kPlanningStep * h;
  const ilqr::Problem problem = HumanoidProblem(m, task, kHorizon);
  const DataPtr d = SeededStart(m, -1, seed);
  ilqr::Solver solver(planner.get(), problem, d.get());

  // The golden angle spreads any number of seeds evenly around the circle.
  const double angle = 2 * std::numbers::pi * seed / std::numbers::phi;
  double* force = d->xfrc_applied + 6 * mj_name2id(m, mjOBJ_BODY, "torso");
  Episode episode;
  for (int step = 0; step < kDuration; ++step) {
    if (step % kControlPeriod == 0) {
      const double start = CpuSeconds();
      const int passed = step > 0 ? kControlPeriod / kPlanningStep : 0;
      if (const auto* both =
              std::get_if<ilqr::LinearizingStep>(&linearization)) {
        solver.Recede(passed, d.get(), *both);
      } else {
        solver.Recede(passed, d.get());
        solver.Linearize(std::get<ilqr::Derivative>(linearization));
      }
      solver.Improve();
      episode.seconds += (CpuSeconds() - start) * kControlPeriod / kDuration;
    }
    if (step % kFramePeriod == 0) {
      episode.frames.emplace_back(d->qpos, d->qpos + m->nq);
    }
    const bool pushed = step >= kPushStart && step < kPushStart + kPushLength;
    const double size = pushed ? task.push / (kPushLength * h) : 0;
    force[0] = size * std::cos(angle);
    force[1] = size * std::sin(angle);
    solver.Control(step % kControlPeriod * h, d.get());
    mj_step(m, d.get());

    const double rate = problem.CostRate(m, d.get());
    episode.cost += rate / kDuration;
    if (step % kControlPeriod == 0)
      episode.cost_rates.push_back({d->time, rate});
    episode.fell |= d->qpos[2] < kFallenHeight;
  }
  episode.distance = d->qpos[0];
  return episode;
}

Panel FilmStrip(const mjModel* m, const Episode& episode) {
  Panel panel = {
      .x = {"x (m), spread out"}, .y = {"z (m)"}, .equal_scale = true};
  const DataPtr d = MakeData(m);
  for (std::size_t frame = 0; frame < episode.frames.size(); ++frame) {
    std::ranges::copy(episode.frames[frame], d->qpos);
    mj_kinematics(m, d.get());
    Series& figure = panel.series.emplace_back(
        Series{.color = frame % 2 == 0 ? kBlue : kGrey});
    const auto draw = [&](const double* from, const double* to) {
      const double shift = kFrameSpacing * static_cast<double>(frame);
      figure.points.insert(figure.points.end(), {{shift + from[0], from[2]},
                                                 {shift + to[0], to[2]},
                                                 {std::nan(""), std::nan("")}});
    };
    for (int body = 1; body < m->nbody; ++body) {
      const int parent = m->body_parentid[body];
      if (parent != 0) draw(d->xpos + 3 * parent, d->xpos + 3 * body);
      draw(d->xpos + 3 * body, d->xipos + 3 * body);
    }
  }
  return panel;
}

}  // namespace mjgrad::tools
