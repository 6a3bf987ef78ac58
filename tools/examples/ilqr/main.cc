// Runs one iLQR with each derivative function, and changes nothing else: the
// model has no plugin, and every rollout is mj_step. A receding horizon has one
// more run, in which LinearizedStep gives a rollout and its matrices at once.
//
//   example_ilqr humanoid|strike [ITERATIONS [SEEDS]]    One plan, offline.
//   example_ilqr stand|push|walk [SEEDS [PLOT.svg]]      A receding horizon.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mjgrad/linearized_step.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tools/examples/ilqr/humanoid_tasks.h"
#include "tools/examples/ilqr/ilqr.h"
#include "tools/examples/ilqr/receding_horizon.h"
#include "tools/support/atomic_file.h"
#include "tools/support/chart.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/median.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

constexpr char kUsage[] =
    "usage: example_ilqr humanoid|strike [ITERATIONS [SEEDS]]\n"
    "       example_ilqr stand|push|walk [SEEDS [PLOT.svg]]\n"
    "Each number is at least 1.";

struct Contender {
  const char* name;
  ilqr::Derivative derivative;
  const char* color;
};

std::vector<Contender> Contenders() {
  return {{"mjd_transitionFD", mjd_transitionFD, kGrey},
          {"mjgrad_transition", mjgrad_transition, kRed},
          {"mjgrad_transitionTOI", mjgrad_transitionTOI, kGreen},
          {"mjgrad_transitionSmooth", mjgrad_transitionSmooth, kBlue}};
}

// An ilqr::LinearizingStep.
void StepAndLinearize(const mjModel* m, mjData* d, double* a, double* b,
                      double* c) {
  static LinearizedStep step;
  static Workspace workspace;
  const mjtSize nx = 2 * m->nv;
  Status status =
      step.Linearize(m, d, {}, {.sensors = c != nullptr}, workspace);
  if (status.ok()) {
    status = step.Jacobians({.A = std::span(a, nx * nx),
                             .B = std::span(b, nx * m->nu),
                             .C = std::span(c, step.sensors().size() * nx)},
                            workspace);
  }
  if (!status.ok()) throw Error(status.message());

  // This step's acceleration is where the next one's solve starts.
  const double* next = step.next_state().data();
  for (int i = 0; i < m->nv; ++i)
    d->qacc_warmstart[i] = (next[m->nq + i] - d->qvel[i]) / m->opt.timestep;
  mj_setState(m, d, next, mjSTATE_QPOS | mjSTATE_QVEL);
  std::ranges::copy(step.sensors(), d->sensordata);
  d->time += m->opt.timestep;
}

void PrintSpread(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  std::printf(" %10.4f %10.4f %10.4f", Median(values), least, most);
}

// MuJoCo's humanoid rises from a squat and comes to rest.
ilqr::Problem StandUp(const mjModel* m) {
  std::vector<double> weights(2 * m->nv, 0.01);
  std::fill_n(weights.begin(), m->nv, 1);
  std::fill_n(weights.begin(), 6, 30);  // The torso's pose.
  std::fill_n(weights.begin() + m->nv, 6, 1);
  return {.steps = 160,
          .goal = {m->qpos0, m->qpos0 + m->nq},
          .running = weights,
          .final = weights,
          .effort = 1};
}

// An arm knocks a puck to a goal beyond its reach, and stops.
ilqr::Problem Strike(const mjModel* m) {
  const double* goal = m->site_pos + 3 * mj_name2id(m, mjOBJ_SITE, "goal");
  return {.steps = 400,
          .goal = {0, 0, goal[0], goal[1]},
          .running = std::vector<double>(8, 0),
          .final = {0, 0, 100, 100, 0.1, 0.1, 0, 0},
          .effort = 1};
}

// Uses `early` for the first quarter of the iterations, and then `late`.
void PlanOffline(const mjModel* m, const ilqr::Problem& problem, int keyframe,
                 const char* name, const ilqr::Derivative& early,
                 const ilqr::Derivative& late, int iterations, int seeds) {
  std::vector<double> first, halfway, last;
  double seconds = 0;
  double derivative_seconds = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    ilqr::Solver solver(m, problem, SeededStart(m, keyframe, seed).get());
    first.push_back(solver.cost());
    for (int i = 0; i < iterations; ++i) {
      if (i == iterations / 2) halfway.push_back(solver.cost());
      const double start = CpuSeconds();
      solver.Linearize(4 * i < iterations ? early : late);
      derivative_seconds += CpuSeconds() - start;
      solver.Improve();
      seconds += CpuSeconds() - start;
    }
    last.push_back(solver.cost());
  }
  const double count = static_cast<double>(iterations) * seeds;
  std::printf("  %-24s %7.1f %12.1f %10.4f %10.4f", name, 1e3 * seconds / count,
              1e3 * derivative_seconds / count, Median(first), Median(halfway));
  PrintSpread(last);
  std::printf("\n");
  std::fflush(stdout);
}

void CompareOffline(const mjModel* m, const ilqr::Problem& problem,
                    const char* keyframe, int iterations, int seeds) {
  std::printf(
      "%d steps, %d iterations, %d seeds. Times are ms of CPU per iteration, "
      "and costs are medians.\n\n  %-24s %7s %12s %10s %10s %10s %10s %10s\n",
      problem.steps, iterations, seeds, "", "time", "derivatives", "first cost",
      "halfway", "final cost", "least", "most");
  const int key = FindKeyframe(m, keyframe);
  for (const Contender& contender : Contenders()) {
    PlanOffline(m, problem, key, contender.name, contender.derivative,
                contender.derivative, iterations, seeds);
  }
  PlanOffline(m, problem, key, "smooth_then_exact", mjgrad_transitionSmooth,
              mjgrad_transition, iterations, seeds);
}

// Prints a row of the table, and returns the episode with the median cost.
Episode PlanOnline(const mjModel* m, const HumanoidTask& task, const char* name,
                   const Linearization& linearization, int seeds) {
  std::vector<Episode> episodes;
  std::vector<double> seconds, mean_costs, distances;
  for (int seed = 0; seed < seeds; ++seed) {
    const Episode& episode =
        episodes.emplace_back(RunEpisode(m, task, linearization, seed));
    seconds.push_back(episode.seconds);
    mean_costs.push_back(episode.cost);
    distances.push_back(episode.distance);
  }
  std::printf("  %-24s %7.1f", name, 1e3 * Median(seconds));
  PrintSpread(mean_costs);
  std::printf(" %6td %12.2f\n",
              std::ranges::count(episodes, true, &Episode::fell),
              Median(distances));
  std::fflush(stdout);
  std::ranges::sort(episodes, {}, &Episode::cost);
  return episodes[seeds / 2];
}

void CompareOnline(const HumanoidTask& task, int seeds,
                   const std::string& plot) {
  std::printf(
      "%d seeds. Times are ms of CPU per iteration.\n\n  %-24s %7s %10s %10s "
      "%10s %6s %12s\n",
      seeds, "", "time", "cost", "least", "most", "falls", "distance, m");
  const ModelPtr m = HumanoidWithSensors();
  Panel costs = {.title = "Cost rate, for the median seed",
                 .x = {"time (s)"},
                 .y = {"cost per second", true}};
  Chart chart = {.title = absl::StrCat("The humanoid under iLQR: ", task.name)};
  for (const Contender& contender : Contenders()) {
    const Episode median =
        PlanOnline(m.get(), task, contender.name, contender.derivative, seeds);
    costs.series.push_back(
        {contender.name, median.cost_rates, contender.color});
    chart.panels.push_back(FilmStrip(m.get(), median));
    chart.panels.back().title = contender.name;
  }
  PlanOnline(m.get(), task, "LinearizedStep", StepAndLinearize, seeds);
  chart.panels.push_back(costs);
  if (!plot.empty()) WriteFileAtomically(plot, DrawChart(chart));
}

void Main(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.size() > 3) throw Error(kUsage);
  const auto number = [&](std::size_t index, int value) {
    if (index < arguments.size() &&
        (!absl::SimpleAtoi(arguments[index], &value) || value < 1)) {
      throw Error(kUsage);
    }
    return value;
  };
  const std::string_view name = arguments[0];
  const auto task =
      std::ranges::find(kHumanoidTasks, name, &HumanoidTask::name);
  if (task != kHumanoidTasks.end()) {
    const std::string plot = arguments.size() > 2 ? arguments[2] : "";
    if (!plot.empty() && !plot.ends_with(".svg")) throw Error(kUsage);
    CompareOnline(*task, number(1, 6), plot);
  } else if (name == "humanoid") {
    const ModelPtr m = LoadModel(MJGRAD_SAMPLE_MODELS "/humanoid/humanoid.xml");
    CompareOffline(m.get(), StandUp(m.get()), "squat", number(1, 40),
                   number(2, 1));
  } else if (name == "strike") {
    const ModelPtr m = Compile(ParseProjectModel("strike.xml").get());
    CompareOffline(m.get(), Strike(m.get()), "swing", number(1, 40),
                   number(2, 1));
  } else {
    throw Error(kUsage);
  }
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  mjgrad::tools::LogToStandardError();
  try {
    mjgrad::tools::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
  return 0;
}
