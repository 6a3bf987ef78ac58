// The step derivative against mjd_transitionFD, and the cost of looking for
// impacts.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_format.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/step_workloads.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

constexpr int kStates = 10;

void Robot(benchmark::State& state, const char* path, int keyframe) {
  const ModelPtr m = LoadOrSkip(state, path);
  if (m == nullptr) return;
  StepWorkloads work(m.get(), {.keyframe = keyframe}, kStates);
  Compare(state,
          {work.Analytic("mjgrad", false),
           work.Differences("differences", false), work.Step("step", false)});
  state.counters["contacts"] = work.mean_contacts();
}
BENCHMARK_CAPTURE(Robot, humanoid, "humanoid/humanoid.xml", -1)->Iterations(40);
BENCHMARK_CAPTURE(Robot, go1, "menagerie/unitree_go1/scene.xml", 0)
    ->Iterations(40);
BENCHMARK_CAPTURE(Robot, ur5e, "menagerie/universal_robots_ur5e/scene.xml", 0)
    ->Iterations(40);
BENCHMARK_CAPTURE(Robot, iiwa, "menagerie/kuka_iiwa_14/scene.xml", 0)
    ->Iterations(40);
BENCHMARK_CAPTURE(Robot, xarm7, "menagerie/ufactory_xarm7/scene.xml", 0)
    ->Iterations(40);

// Prints a row for each model listed in MJGRAD_CORPUS/index.txt. The geometric
// mean is over those with 14 or more dofs, RK4 and noslip aside.
void Corpus(benchmark::State& state) {
  const char* folder = std::getenv("MJGRAD_CORPUS");
  std::ifstream index(std::filesystem::path(folder == nullptr ? "" : folder) /
                      "index.txt");
  if (!index)
    return state.SkipWithMessage(
        "set MJGRAD_CORPUS to a folder with an index.txt");
  double sum_of_logs = 0;
  int counted = 0;
  for ([[maybe_unused]] auto once : state) {
    for (std::string path; index >> path;) {
      try {
        const ModelPtr m = LoadModel(std::filesystem::path(folder) / path);
        StepWorkloads work(m.get(), {.keyframe = m->nkey > 0 ? 0 : -1},
                           kStates);
        Race race({work.Analytic("mjgrad", false),
                   work.Differences("differences", false),
                   work.Step("step", false)});
        for (int turn = 0; turn < 7; ++turn) race.RunTurn();
        const double speed_up = race.Ratio("differences", "mjgrad");
        absl::PrintF("%-56s %3d dofs %5.1f steps %5.1fx%s\n", path, m->nv,
                     race.Ratio("mjgrad", "step"), speed_up,
                     work.fallbacks().empty() ? "" : " with a fallback");
        if (m->nv < 14 || m->opt.integrator == mjINT_RK4 ||
            m->opt.noslip_iterations > 0)
          continue;
        sum_of_logs += std::log(speed_up);
        ++counted;
      } catch (const Error& error) {
        absl::PrintF("%-56s %s\n", path, error.what());
      }
    }
  }
  state.counters["models"] = counted;
  state.counters["geometric_mean"] = std::exp(sum_of_logs / counted);
}
BENCHMARK(Corpus)->Iterations(1);

void HumanoidWithoutEvents(benchmark::State& state, bool derivative,
                           double amplitude) {
  const ModelPtr m = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (m == nullptr) return;
  StepWorkloads work(m.get(), {.steps = 1000, .amplitude = amplitude}, 200);
  work.KeepQuietStates();
  const auto call = [&](const char* name, bool time_of_impact) {
    return derivative ? work.Analytic(name, false, time_of_impact)
                      : work.Step(name, time_of_impact);
  };
  Compare(state, {call("plain", false), call("toi", true)});
}
BENCHMARK_CAPTURE(HumanoidWithoutEvents, step_passive, false, 0)
    ->Iterations(20);
BENCHMARK_CAPTURE(HumanoidWithoutEvents, step_driven, false, 0.3)
    ->Iterations(20);
BENCHMARK_CAPTURE(HumanoidWithoutEvents, transition_passive, true, 0)
    ->Iterations(10);
BENCHMARK_CAPTURE(HumanoidWithoutEvents, transition_driven, true, 0.3)
    ->Iterations(10);

}  // namespace
}  // namespace mjgrad::tools
