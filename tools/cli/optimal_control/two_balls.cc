// Demos in which a force pushes one ball so that it knocks another to the
// origin. The tasks and their analytical optima are from Zhong, Han and Brikis
// (arXiv 2207.05060) and Zhong, Han, Dey and Brikis (L4DC 2023).

#include <mujoco/mujoco.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/cli/demo.h"
#include "tools/cli/optimal_control/runs.h"
#include "tools/cli/optimal_control/shooting.h"
#include "tools/cli/optimal_control/two_ball_simulator.h"
#include "tools/support/atomic_file.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

struct Push {
  const char* name;
  const char* title;
  double effort;
  Point first_force;  // N
  double optimum;     // In continuous time.
  double stiffness;   // For stock MuJoCo.
};

constexpr Push kHeadOn = {
    "head_on", "A head-on collision", 0.1, {3, 3}, 1.396542, 3e3};
constexpr Push kSingle = {
    "single_collision", "An oblique collision", 0.01, {0, 3}, 0.311417, 3e4};
constexpr Push kMultiple = {"multiple_collisions",
                            "Collisions beside a wall",
                            0.01,
                            {-3.5, 3},
                            0.373636,
                            1e3};

Task Introduce(const Push& push) {
  absl::PrintF(
      "%s: a force u on one ball sends another to the origin in 1 s.\n"
      "Loss = squared distance + %g * integral of |u|^2.\n",
      push.title, push.effort);
  Task task = {.name = push.name,
               .steps = 480,
               .effort = push.effort,
               .first_step = 10,
               .stiffness = push.stiffness};
  for (int k = 0; k < task.steps; ++k) {
    task.guess.insert(task.guess.end(),
                      {push.first_force.x, push.first_force.y});
  }
  return task;
}

void WriteControls(const fs::path& path, double timestep,
                   std::span<const double> controls) {
  std::string text = "time,u_x,u_y\n";
  for (int k = 0; k < std::ssize(controls) / 2; ++k) {
    absl::StrAppendFormat(&text, "%.17g,%.17g,%.17g\n", k * timestep,
                          controls[2 * k], controls[2 * k + 1]);
  }
  WriteFileAtomically(path, text);
}

std::vector<double> ReadControls(const fs::path& path, int steps) {
  std::ifstream file(path);
  std::string header;
  std::getline(file, header);
  std::vector<double> controls(2 * steps);
  for (int k = 0; k < steps; ++k) {
    double time = 0;
    char comma = 0;
    file >> time >> comma >> controls[2 * k] >> comma >> controls[2 * k + 1];
  }
  if (!file) throw Error(absl::StrCat("cannot read back ", path.string()));
  return controls;
}

std::string Draw(const std::string& title, const mjModel* m, const Task& task,
                 const std::vector<Run>& runs, double optimum) {
  return DrawChart({title,
                    {MotionPanel(m, task, runs), LossPanel(runs, optimum),
                     ForcePanel(m, runs)}});
}

template <const Push& kPush>
void Solve(const fs::path& out) {
  const Task task = Introduce(kPush);
  const ModelPtr m = RigidModel(task);
  std::vector<Run> runs = OptimizeBothWays(m.get(), task);

  // The loss that is reported is that of the file.
  const fs::path path = out / "controls.csv";
  WriteControls(path, m->opt.timestep, runs.back().minimum.x);
  runs.back().motion = Replay(m.get(), task, ReadControls(path, task.steps));
  PrintRuns(runs, kPush.optimum);
  absl::PrintF("Wrote %s, whose loss is %.6f\n", path.string(),
               runs.back().motion.loss);
  SavePicture(out / (task.name + ".svg"),
              Draw(kPush.title, m.get(), task, runs, kPush.optimum));
}

void Ablation(const fs::path& out) {
  const Task task = Introduce(kSingle);
  const ModelPtr m = RigidModel(task);
  PrintProgressHeading();
  std::vector<Run> runs;
  for (const auto& [correction, label, color] :
       {std::tuple{Correction::kNone, "no TOI", kRed},
        {Correction::kPosition, "TOI-position alone", kOrange},
        {Correction::kBoth, "both corrections", kBlue}}) {
    runs.push_back(Optimize(m.get(), task,
                            TwoBallObjective(m.get(), task, correction), label,
                            color));
  }
  PrintRuns(runs, kSingle.optimum);
  SavePicture(out / "ablation.svg",
              Draw("What each time-of-impact correction is worth", m.get(),
                   task, runs, kSingle.optimum));
}

const bool kTwoBallsRegistered =
    RegisterDemo(kHeadOn.name, "optimal control through a head-on collision",
                 Solve<kHeadOn>) &&
    RegisterDemo(kSingle.name, "optimal control that turns the contact normal",
                 Solve<kSingle>) &&
    RegisterDemo(kMultiple.name, "optimal control with a wall and a second hit",
                 Solve<kMultiple>) &&
    RegisterDemo("ablation", "single_collision without each correction",
                 Ablation);

}  // namespace
}  // namespace mjgrad::tools
