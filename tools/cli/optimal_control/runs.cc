#include "tools/cli/optimal_control/runs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/shooting.h"
#include "tools/support/chart.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

using enum Series::Style;

Series Circle(Point center, double radius, const std::string& color) {
  constexpr int kSides = 32;
  Series circle = {.color = color};
  for (int i = 0; i <= kSides; ++i) {
    const double angle = 2 * std::numbers::pi * i / kSides;
    circle.points.push_back({center.x + radius * std::cos(angle),
                             center.y + radius * std::sin(angle)});
  }
  return circle;
}

// Planes stand upright, and are drawn as long as their first size says.
Series Wall(const mjModel* m, int geom) {
  double normal[3];
  constexpr double kUp[3] = {0, 0, 1};
  mju_rotVecQuat(normal, kUp, m->geom_quat + 4 * geom);
  const double* center = m->geom_pos + 3 * geom;
  const double half = m->geom_size[3 * geom];
  return {"",
          {{center[0] - half * normal[1], center[1] + half * normal[0]},
           {center[0] + half * normal[1], center[1] - half * normal[0]}},
          kInk};
}

}  // namespace

void PrintProgressHeading() {
  absl::PrintF("\nLowest loss after 1, 10, 30, 100, 200... gradients:\n");
}

Run Optimize(const mjModel* rigid, const Task& task, const Objective& objective,
             const std::string& label, const std::string& color) {
  Run run = {label, color,
             Minimize(objective, task.guess,
                      {.label = label, .first_step = task.first_step})};
  run.motion = Replay(rigid, task, run.minimum.x);
  return run;
}

std::vector<Run> OptimizeBothWays(const mjModel* rigid, const Task& task) {
  absl::PrintF(
      "Stock is mj_step with contact springs of stiffness %g, and "
      "mjd_transitionFD.\n",
      task.stiffness);
  const ModelPtr springs = SpringModel(task);
  Task stock = task;
  if (!task.stock_guess.empty()) {
    stock.guess = task.stock_guess;
    absl::PrintF(
        "On its springs the first guess would miss, so it starts from (%s).\n",
        absl::StrJoin(stock.guess, ", "));
  }
  PrintProgressHeading();
  return {
      Optimize(rigid, stock, StockObjective(springs.get(), stock), "stock",
               kRed),
      Optimize(rigid, task, CorrectedObjective(rigid, task), "mjgrad", kBlue)};
}

void PrintRuns(const std::vector<Run>& runs, double optimum) {
  constexpr char kRow[] = "  %-20s %12s %12s %11s %10s %8s\n";
  absl::PrintF("\n");
  absl::PrintF(kRow, "", "own loss", "rigid loss",
               optimum > 0 ? "to optimum" : "", "gradients", "CPU time");
  for (const Run& run : runs) {
    const auto text = [&](double loss) {
      return optimum > 0 ? absl::StrFormat("%.6f", loss)
                         : absl::StrFormat("%.2e", loss);
    };
    absl::PrintF(
        kRow, run.label, text(run.minimum.losses.back()), text(run.motion.loss),
        optimum > 0
            ? absl::StrFormat("%+.2f%%", 100 * (run.motion.loss / optimum - 1))
            : "",
        std::to_string(run.minimum.losses.size()),
        absl::StrFormat("%.2f s", run.minimum.seconds));
  }
  absl::PrintF(
      "\nOwn loss is in the simulator that was optimised. Rigid loss replays "
      "the result\nwith exact rigid impacts, where the optimum is %.7g.\n",
      optimum);
}

Panel MotionPanel(const mjModel* rigid, const Task& task,
                  const std::vector<Run>& runs) {
  Panel panel = {.title = "The motion, with rigid impacts",
                 .x = {"x (m)"},
                 .y = {"y (m)"},
                 .equal_scale = true};
  const auto add_paths = [&](const Motion& motion, Series style) {
    for (const std::vector<Point>& path : motion.paths) {
      style.points = path;
      panel.series.push_back(style);
      style.label.clear();
    }
  };
  add_paths(Replay(rigid, task, task.guess),
            {"first guess", {}, kGrey, kDashed});
  for (const Run& run : runs) add_paths(run.motion, {run.label, {}, run.color});
  for (int geom = 0; geom < rigid->ngeom; ++geom) {
    if (rigid->geom_type[geom] == mjGEOM_PLANE) {
      panel.series.push_back(Wall(rigid, geom));
      continue;
    }
    const std::vector<Point>& path =
        runs.back().motion.paths[rigid->geom_bodyid[geom] - 1];
    const double radius = rigid->geom_size[3 * geom];
    panel.series.push_back(Circle(path.front(), radius, kGrey));
    panel.series.push_back(Circle(path.back(), radius, runs.back().color));
  }
  panel.series.push_back({"target", {task.target}, kInk, kDots});
  return panel;
}

Series LossSeries(const Minimum& minimum, const std::string& label,
                  const std::string& color) {
  Series series = {label, {}, color};
  for (const double loss : minimum.losses) {
    series.points.push_back({series.points.size() + 1.0, loss});
  }
  return series;
}

Panel LossPanel(const std::vector<Run>& runs, double optimum) {
  Panel panel = {.title = "The loss, each in its own simulator",
                 .x = {"gradients", /*log=*/true},
                 .y = {"lowest loss so far", /*log=*/true}};
  double longest = 1;
  for (const Run& run : runs) {
    panel.series.push_back(LossSeries(run.minimum, run.label, run.color));
    longest = std::max(longest, panel.series.back().points.back().x);
  }
  if (optimum > 0) {
    panel.series.push_back({"published optimum",
                            {{1, optimum}, {longest, optimum}},
                            kInk,
                            kDashed});
  }
  return panel;
}

Panel ForcePanel(const mjModel* m, const std::vector<Run>& runs) {
  Panel panel = {.title = "The force", .x = {"time (s)"}, .y = {"|u| (N)"}};
  for (const Run& run : runs) {
    Series series = {run.label, {}, run.color};
    const std::vector<double>& u = run.minimum.x;
    for (int k = 0; k < std::ssize(u) / 2; ++k) {
      series.points.push_back(
          {k * m->opt.timestep, std::hypot(u[2 * k], u[2 * k + 1])});
    }
    panel.series.push_back(std::move(series));
  }
  return panel;
}

}  // namespace mjgrad::tools
