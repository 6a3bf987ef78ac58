// The smoothed derivative on driven robots: its cost, and how well its chains
// follow stock rollouts.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/horizon.h"
#include "tools/support/median.h"
#include "tools/support/model.h"
#include "tools/support/step_workloads.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

// The argument is the seed of the controls. Without gravity, a robot that
// starts above the floor stays clear of it.
void SmoothSpeed(benchmark::State& state, const char* path, int keyframe,
                 bool floating) {
  const ModelPtr m = LoadOrSkip(state, path);
  if (m == nullptr) return;
  if (floating) {
    m->opt.gravity[2] = 0;
    m->qpos0[2] += 1;
  }
  StepWorkloads work(m.get(),
                     {.steps = floating ? 100 : 400,
                      .seed = static_cast<int>(state.range(0)),
                      .keyframe = keyframe,
                      .amplitude = floating ? 0.001 : 0.3},
                     /*states=*/50);
  const Workload exact = work.Analytic("exact", false);
  work.SetSmoothing(true);
  Compare(state, {work.Analytic("smooth", false), exact,
                  work.Differences("differences", false)});
  state.counters["smoothed_share"] =
      static_cast<double>(work.CountSmoothedStates()) / work.states();
}
BENCHMARK_CAPTURE(SmoothSpeed, humanoid, "humanoid/humanoid.xml", -1, false)
    ->DenseRange(0, 2)
    ->Iterations(7);
BENCHMARK_CAPTURE(SmoothSpeed, go1, "menagerie/unitree_go1/scene.xml", 0, false)
    ->DenseRange(0, 2)
    ->Iterations(7);
BENCHMARK_CAPTURE(SmoothSpeed, humanoid_clear, "humanoid/humanoid.xml", -1,
                  true)
    ->Arg(0)
    ->Iterations(7);

// Prints the median over seeds of each error of `mjgrad check --horizon 0.25`,
// and the worst chain of all.
void DrivenChains(benchmark::State& state) {
  constexpr int kSeeds = 3;
  const struct {
    const char* path;
    double timestep;
    int keyframe;
  } robots[] = {{"gymnasium/hopper.xml", 0.004, -1},
                {"walker.xml", 0.005, -1},
                {"gymnasium/ant.xml", 0.01, -1},
                {"menagerie/unitree_go1/scene.xml", 0.004, 0},
                {"humanoid/humanoid.xml", 0.005, -1}};
  std::array<double, kChainKinds.size()> log_ratios = {};
  for ([[maybe_unused]] auto once : state) {
    for (const auto& [path, timestep, keyframe] : robots) {
      const ModelPtr m = path == std::string("walker.xml")
                             ? Compile(ParseProjectModel(path).get())
                             : LoadOrSkip(state, path);
      if (m == nullptr) return;
      m->opt.timestep = timestep;
      if (m->opt.integrator == mjINT_RK4) m->opt.integrator = mjINT_EULER;
      std::vector<double> noise;
      std::array<std::vector<double>, kChainKinds.size()> single, of_mean,
          worst;
      for (int seed = 0; seed < kSeeds; ++seed) {
        const HorizonSample result =
            CheckHorizon(
                m.get(),
                {.motion = {.seed = seed, .keyframe = keyframe}, .starts = 6},
                [](const std::string&) {})
                .samples.back();
        noise.push_back(result.noise);
        for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
          const ChainErrors& errors = result.errors[kind];
          single[kind].push_back(errors.single);
          of_mean[kind].push_back(errors.of_mean);
          worst[kind].push_back(errors.worst);
          log_ratios[kind] +=
              std::log(errors.of_mean / result.errors[0].of_mean);
        }
      }
      absl::PrintF("%s: the reference's noise is %.0f%%\n", path,
                   100 * Median(noise));
      for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
        const auto [least, most] = std::ranges::minmax(of_mean[kind]);
        absl::PrintF(
            "  %-7s one chain %4.0f%%, mean of nine %4.0f%% (%.0f to %.0f), "
            "worst %.0f%%\n",
            kChainKinds[kind].name, 100 * Median(single[kind]),
            100 * Median(of_mean[kind]), 100 * least, 100 * most,
            100 * std::ranges::max(worst[kind]));
      }
    }
  }
  // Geometric means, for the mean of nine chains.
  for (std::size_t kind = 1; kind < kChainKinds.size(); ++kind) {
    state.counters[std::string(kChainKinds[kind].name) + "_over_exact"] =
        std::exp(log_ratios[kind] / (kSeeds * std::size(robots)));
  }
}
BENCHMARK(DrivenChains)->Iterations(1);

}  // namespace
}  // namespace mjgrad::tools
