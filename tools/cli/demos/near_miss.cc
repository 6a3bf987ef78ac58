// A swing that misses its puck has no gradient, until `reach` gives it one.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/cli/demo.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

constexpr int kSwingSteps = 400;
constexpr int kSwingIterations = 150;
constexpr double kSwingReach = 0.12;  // m

// Constant torques at the shoulder and the elbow, which pass inside the puck.
constexpr std::array<std::array<double, 2>, 6> kMissingSwings = {
    {{0.3, 0.4},
     {0.2, 0.25},
     {0.15, 0.2},
     {0.1, 0.15},
     {0.2, 0.3},
     {0.15, 0.25}}};

struct Swing {
  double closest = std::numeric_limits<double>::infinity();  // To the puck, m.
  std::vector<Point> mallet;
  std::vector<Point> puck;
};

// By mj_step.
Swing ReplaySwing(const mjModel* m, const mjData* start,
                  std::span<const double> controls) {
  const DataPtr d(mj_copyData(nullptr, m, start));
  const int mallet = mj_name2id(m, mjOBJ_GEOM, "mallet");
  const int puck = mj_name2id(m, mjOBJ_GEOM, "puck");
  Swing swing;
  for (int step = 0; step < kSwingSteps; ++step) {
    std::copy_n(controls.begin() + 2 * step, 2, d->ctrl);
    mj_step(m, d.get());
    swing.closest = std::min(
        swing.closest, mj_geomDistance(m, d.get(), mallet, puck, 1, nullptr));
    swing.mallet.push_back(
        {d->geom_xpos[3 * mallet], d->geom_xpos[3 * mallet + 1]});
    swing.puck.push_back({d->qpos[2], d->qpos[3]});
  }
  return swing;
}

struct SwingSearch {
  std::vector<double> controls;  // The best.
  std::vector<Point> distances;  // Of the puck from its goal, by iteration.
};

// Gradient steps of a length that decays. A line search would not do: the loss
// is flat until the mallet touches. `reach` is used only while it misses, since
// it also blurs the gradient of a real hit.
SwingSearch ImproveSwing(const mjModel* m, const mjData* start, Point goal,
                         std::vector<double> controls, StepOptions options) {
  const double reach = options.reach;
  bool touched = false;
  RolloutProblem problem = {.steps = kSwingSteps, .controls = controls};
  problem.final_loss = [&](const RolloutPoint& end, const PointGradient& by) {
    touched = end.qvel[2] != 0;
    by.state[2] = end.qpos[2] - goal.x;
    by.state[3] = end.qpos[3] - goal.y;
    return (by.state[2] * by.state[2] + by.state[3] * by.state[3]) / 2;
  };
  Workspace workspace;
  std::vector<double> gradient(controls.size());
  SwingSearch search;
  double best = std::numeric_limits<double>::infinity();
  for (int iteration = 0; iteration < kSwingIterations; ++iteration) {
    problem.options = options;
    problem.options.reach = touched ? 0 : reach;
    RolloutResult result = {.by_controls = gradient};
    ThrowIfError(Rollout(m, start, problem, result, workspace));
    if (result.loss < best) {
      best = result.loss;
      search.controls = controls;
    }
    search.distances.push_back({iteration + 1.0, 100 * std::sqrt(2 * best)});

    const double size = mju_norm(gradient.data(), 2 * kSwingSteps);
    const double length =
        size == 0 ? 0 : 0.3 * std::pow(0.975, iteration) / size;
    for (std::size_t i = 0; i < controls.size(); ++i) {
      controls[i] = std::clamp(controls[i] - length * gradient[i], -1.0, 1.0);
    }
  }
  return search;
}

void NearMiss(const std::filesystem::path& out) {
  const ModelPtr m = Compile(ParseProjectModel("strike.xml").get());
  const DataPtr start = MakeData(m.get());
  mj_resetDataKeyframe(m.get(), start.get(), FindKeyframe(m.get(), "swing"));
  const double* site =
      m->site_pos + 3 * mj_name2id(m.get(), mjOBJ_SITE, "goal");
  const Point goal = {site[0], site[1]};

  absl::PrintF(
      "An arm must knock a puck to a goal, but each first guess misses the "
      "puck.\nAfter %d gradient steps, the puck ends this far from the "
      "goal:\n\n"
      "  %-8s %14s %14s %14s\n",
      kSwingIterations, "guess", "misses by, cm", "exact, cm", "reach, cm");
  Panel paths = {.title = "The first guess, and its result with reach",
                 .x = {"x (m)"},
                 .y = {"y (m)"},
                 .equal_scale = true};
  Panel progress = {.title = "Each guess",
                    .x = {"gradient steps"},
                    .y = {"puck to goal (cm)", true}};
  for (std::size_t k = 0; k < kMissingSwings.size(); ++k) {
    std::vector<double> guess(2 * kSwingSteps);
    for (std::size_t i = 0; i < guess.size(); ++i)
      guess[i] = kMissingSwings[k][i % 2];
    const Swing before = ReplaySwing(m.get(), start.get(), guess);
    const SwingSearch exact =
        ImproveSwing(m.get(), start.get(), goal, guess, {});
    const SwingSearch wide =
        ImproveSwing(m.get(), start.get(), goal, guess,
                     {.smooth = true, .reach = kSwingReach});
    const Swing after = ReplaySwing(m.get(), start.get(), wide.controls);
    absl::PrintF("  %-8d %14.1f %14.1f %14.1f\n", k + 1, 100 * before.closest,
                 exact.distances.back().y, wide.distances.back().y);
    progress.series.push_back({k == 0 ? "exact" : "", exact.distances, kRed});
    progress.series.push_back({k == 0 ? "reach" : "", wide.distances, kBlue});
    if (k > 0) continue;
    paths.series = {
        {"mallet, at first", before.mallet, kGrey, Series::Style::kDashed},
        {"mallet", after.mallet, kBlue},
        {"puck", after.puck, kOrange},
        {"goal", {goal}, kGreen, Series::Style::kDots}};
  }
  SavePicture(out / "near_miss.svg",
              DrawChart({"Finding a contact that the first guess misses",
                         {paths, progress}}));
}

const bool kNearMissRegistered = RegisterDemo(
    "near_miss", "find a puck that the first guess misses", NearMiss);

}  // namespace
}  // namespace mjgrad::tools
