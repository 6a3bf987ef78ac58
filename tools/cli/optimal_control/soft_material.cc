// Recovers a soft beam's Young's modulus and Poisson's ratio from its motion.

#include <mujoco/mujoco.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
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

constexpr int kMaterialSteps = 15;

// The mean squared distance of the free vertices from their recorded places.
Loss DistanceFrom(const SoftMotion& recording) {
  return
      [&recording](const RolloutPoint& point, const PointGradient& gradient) {
        const int size = static_cast<int>(point.qpos.size());
        const double weight = 3.0 / (size * kMaterialSteps);
        double loss = 0;
        for (int i = 0; i < size; ++i) {
          const double error = point.qpos[i] - recording[point.step][i];
          loss += weight * error * error;
          gradient.state[i] += 2 * weight * error;
        }
        return loss;
      };
}

void SoftMaterial(const std::filesystem::path& out) {
  const SpecPtr spec = ParseProjectModel("soft_cantilever.xml");
  Parameters truth;
  ThrowIfError(truth.Select(
      spec.get(),
      std::vector<std::string>{"soft/rubber/young", "soft/rubber/poisson"}));
  Parameters fit;
  ThrowIfError(fit.Select(spec.get(),
                          std::vector<std::string>{"soft/rubber/young=3e5",
                                                   "soft/rubber/poisson=0.1"}));
  const mjModel* m = fit.model();
  const DataPtr start = MakeData(m);
  Workspace workspace;
  const auto simulate = [&](const Parameters& material) {
    return Simulate(material.model(), start.get(), {.steps = kMaterialSteps},
                    workspace);
  };
  const SoftMotion recording = simulate(truth);
  const SoftMotion first = simulate(fit);

  const RolloutProblem problem = {.steps = kMaterialSteps,
                                  .running_loss = DistanceFrom(recording),
                                  .final_loss = DistanceFrom(recording),
                                  .parameters = &fit};
  std::vector<Point> tried;  // Young's modulus in kPa, and Poisson's ratio.
  const auto point_of = [](const Parameters& material) {
    return Point{1e-3 * material.values()[0], material.values()[1]};
  };
  const Objective objective = [&](std::span<const double> coordinates,
                                  std::span<double> gradient) {
    ThrowIfError(fit.SetCoordinates(coordinates));
    tried.push_back(point_of(fit));
    RolloutResult result = {.by_parameters = gradient};
    ThrowIfError(Rollout(m, start.get(), problem, result, workspace));
    return result.loss;
  };

  absl::PrintF(
      "A clamped beam of %d dofs falls under its own weight for %g s. The loss "
      "is the\nmean squared distance of its vertices from those of the true "
      "material.\n",
      m->nv, kMaterialSteps * m->opt.timestep);
  PrintProgressHeading();
  const Minimum best = Minimize(
      objective, std::vector<double>(fit.size()),
      {.label = "mjgrad", .max_evaluations = 40, .good_enough = 1e-14});
  ThrowIfError(fit.SetCoordinates(best.x));

  absl::PrintF("\n  %-12s %12s %12s\n", "", "young (kPa)", "poisson");
  const auto print = [](const char* label, Point material) {
    absl::PrintF("  %-12s %12.4f %12.6f\n", label, material.x, material.y);
  };
  print("guess", tried.front());
  print("recovered", point_of(fit));
  print("true", point_of(truth));
  absl::PrintF("\nIt took %d gradients and %.1f s.\n", best.losses.size(),
               best.seconds);

  using enum Series::Style;
  const Panel beam = {
      .title = "The beam at the end",
      .x = {"x (m)"},
      .y = {"z (m)"},
      .series = {{"first guess", Outline(m, first.back()), kRed},
                 {"recovered", Outline(m, simulate(fit).back()), kBlue},
                 {"true", Outline(m, recording.back()), kInk, kDots}},
      .equal_scale = true};
  const Panel search = {.title = "The materials tried",
                        .x = {"Young's modulus (kPa)"},
                        .y = {"Poisson's ratio"},
                        .series = {{"", tried, kBlue, kLineAndDots},
                                   {"first guess", {tried[0]}, kRed, kDots},
                                   {"true", {point_of(truth)}, kInk, kDots}}};
  SavePicture(out / "soft_material.svg",
              DrawChart({"A material recovered from motion",
                         {beam, search,
                          SoftLossPanel({LossSeries(best, "", kBlue)})}}));
}

const bool kSoftMaterialRegistered =
    RegisterDemo("soft_material", "recover Young's modulus and Poisson's ratio",
                 SoftMaterial);

}  // namespace
}  // namespace mjgrad::tools
