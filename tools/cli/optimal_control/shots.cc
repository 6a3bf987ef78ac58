// Demos that choose a ball's starting velocity.

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "tools/cli/demo.h"
#include "tools/cli/optimal_control/runs.h"
#include "tools/cli/optimal_control/shooting.h"
#include "tools/support/chart.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

void Shoot(const Task& task, const std::string& title,
           const std::filesystem::path& out) {
  absl::PrintF("%s.\nThe loss is the squared distance from (%g, %g).\n", title,
               task.target.x, task.target.y);
  const ModelPtr m = RigidModel(task);
  std::vector<double> gradient(2);
  CorrectedObjective(m.get(), task)(task.guess, gradient);
  absl::PrintF(
      "At the first guess, (%g, %g) m/s, its gradient is (%.4f, %.4f).\n",
      task.guess[0], task.guess[1], gradient[0], gradient[1]);

  const std::vector<Run> runs = OptimizeBothWays(m.get(), task);
  PrintRuns(runs, /*optimum=*/0);
  const Run& ours = runs.back();
  absl::PrintF("\nThe shot starts at (%.6f, %.6f) m/s:\n", ours.minimum.x[0],
               ours.minimum.x[1]);
  for (const Event& impact : ours.motion.impacts) {
    absl::PrintF("  %.4f s: %s\n", impact.time, impact.text);
  }
  SavePicture(out / (task.name + ".svg"),
              DrawChart({title,
                         {MotionPanel(m.get(), task, runs),
                          LossPanel(runs, /*optimum=*/0)}}));
}

void GroundWall(const std::filesystem::path& out) {
  Shoot({.name = "ground_wall",
         .steps = 288,
         .target = {-2, 1.5},
         .guess = {5, -5},
         .stiffness = 3e4},
        "A throw off the ground and a wall", out);
}

void Billiards(const std::filesystem::path& out) {
  Shoot({.name = "billiards",
         .steps = 720,
         .target = {1.2, 0.565},
         .guess = {1.8, -1.845},
         .first_step = 0.01,
         .stiffness = 1e5,
         .stock_guess = {1.8, -1.88}},
        "A shot off a cushion, through two balls, to the corner", out);
}

const bool kShotsRegistered =
    RegisterDemo("ground_wall", "aim a throw through two bounces",
                 GroundWall) &&
    RegisterDemo("billiards", "aim a shot through three collisions", Billiards);

}  // namespace
}  // namespace mjgrad::tools
