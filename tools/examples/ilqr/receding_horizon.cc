#include "tools/examples/ilqr/receding_horizon.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <random>
#include <span>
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
                   const ilqr::Derivative& derivative, int seed) {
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
      solver.Recede(step > 0 ? kControlPeriod / kPlanningStep : 0, d.get());
      solver.Linearize(derivative);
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
    for (int geom = 0; geom < m->ngeom; ++geom) {
      if (m->geom_type[geom] != mjGEOM_CAPSULE) continue;
      const double* center = d->geom_xpos + 3 * geom;
      const double* axes = d->geom_xmat + 9 * geom;
      const double half = m->geom_size[3 * geom + 1];
      for (const double end : {-half, half, std::nan("")}) {
        figure.points.push_back(
            {kFrameSpacing * frame + center[0] + end * axes[2],
             center[2] + end * axes[8]});
      }
    }
  }
  return panel;
}

}  // namespace mjgrad::tools
