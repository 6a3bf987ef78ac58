// Chooses a soft ball's starting velocity so that it bounces to a target.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/cli/demo.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/runs.h"
#include "tools/cli/optimal_control/soft_motion.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

constexpr int kThrowSteps = 80;
constexpr Vector3 kThrowTarget = {0.6, 0.05, 0.1};
constexpr Vector3 kGuess = {1, 0, 0};

void SoftThrow(const std::filesystem::path& out) {
  const ModelPtr model = Compile(ParseProjectModel("soft_ball.xml").get());
  const mjModel* m = model.get();
  const DataPtr start = MakeData(m);
  const Marker centre(m, /*height=*/mjMAXVAL);
  const RolloutProblem problem = {
      .steps = kThrowSteps,
      .final_loss = [&](const RolloutPoint& point,
                        const PointGradient& gradient) {
        return centre.Miss(point, kThrowTarget, 1, gradient);
      }};
  Workspace workspace;

  // Every vertex gets the same velocity, so its gradient is the sum of theirs.
  const auto launch = [&](std::span<const double> velocity) {
    for (int dof = 0; dof < m->nv; ++dof) start->qvel[dof] = velocity[dof % 3];
    return start.get();
  };
  std::vector<double> by_start(2 * m->nv);
  const Objective objective = [&](std::span<const double> velocity,
                                  std::span<double> gradient) {
    RolloutResult result = {.by_start = by_start};
    ThrowIfError(Rollout(m, launch(velocity), problem, result, workspace));
    std::ranges::fill(gradient, 0);
    for (int dof = 0; dof < m->nv; ++dof) {
      gradient[dof % 3] += by_start[m->nv + dof];
    }
    return result.loss;
  };

  absl::PrintF(
      "A soft ball of %d dofs is thrown at the floor. The loss is the squared "
      "distance\nof its centre from (%g, %g, %g) after %g s.\n",
      m->nv, kThrowTarget[0], kThrowTarget[1], kThrowTarget[2],
      kThrowSteps * m->opt.timestep);
  PrintProgressHeading();
  const Minimum best =
      Minimize(objective, kGuess,
               {.label = "mjgrad", .max_evaluations = 60, .good_enough = 1e-8});

  const SoftMotion first = Simulate(m, launch(kGuess), problem, workspace);
  const SoftMotion last = Simulate(m, launch(best.x), problem, workspace);
  absl::PrintF("\n  %-12s %10s %10s %10s %10s\n", "", "vx (m/s)", "vy (m/s)",
               "vz (m/s)", "miss (mm)");
  const auto print = [&](const char* label, std::span<const double> velocity,
                         const SoftMotion& motion) {
    absl::PrintF("  %-12s %10.6f %10.6f %10.6f %10.3f\n", label, velocity[0],
                 velocity[1], velocity[2],
                 1e3 * mju_dist3(centre.Position(motion.back()).data(),
                                 kThrowTarget.data()));
  };
  print("guess", kGuess, first);
  print("optimised", best.x, last);
  absl::PrintF("\nIt took %d gradients and %.1f s.\n", best.losses.size(),
               best.seconds);

  using enum Series::Style;
  const std::vector<Point> path = centre.Path(last);
  const auto lowest = std::ranges::min_element(path, {}, &Point::y);
  const Panel flight = {
      .title = "The throw, from the side",
      .x = {"x (m)"},
      .y = {"z (m)"},
      .series = {{"", {{-0.05, 0}, {kThrowTarget[0] + 0.05, 0}}, kGrey},
                 {"first guess", centre.Path(first), kRed, kDashed},
                 {"optimised", path, kBlue},
                 {"", Outline(m, last.front()), kBlue},
                 {"", Outline(m, last[lowest - path.begin()]), kBlue},
                 {"", Outline(m, last.back()), kBlue},
                 {"target", {{kThrowTarget[0], kThrowTarget[2]}}, kInk, kDots}},
      .equal_scale = true};
  SavePicture(
      out / "soft_throw.svg",
      DrawChart({"A soft ball bounces to a target",
                 {flight, SoftLossPanel({LossSeries(best, "", kBlue)})}}));
}

const bool kSoftThrowRegistered =
    RegisterDemo("soft_throw", "aim a soft ball through a bounce", SoftThrow);

}  // namespace
}  // namespace mjgrad::tools
