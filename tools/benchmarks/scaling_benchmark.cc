// How cost grows with the number of bodies, the length of a rollout and
// threads.

#include <benchmark/benchmark.h>
#include <malloc.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/step_workloads.h"

namespace mjgrad::tools {
namespace {

using Vector = std::vector<double>;

double HeapMegabytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
}

// Free bodies on a grid above a floor, 0.5 m apart.
ModelPtr Scatter(int count, const std::string& geom, double height) {
  std::string xml =
      R"(<mujoco><size memory="16M"/><worldbody><geom type="plane" size="0 0 1"/>)";
  for (int i = 0; i < count; ++i) {
    absl::StrAppendFormat(
        &xml, R"(<body pos="%g %g %g"><freejoint/><geom %s/></body>)",
        0.5 * (i % 15), 0.5 * std::floor(i / 15.0), height, geom);
  }
  return Compile(ParseModelText(xml + "</worldbody></mujoco>").get());
}

void LooseBoxes(benchmark::State& state) {
  const char* box = R"(type="box" size="0.1 0.1 0.1")";
  const ModelPtr few = Scatter(20, box, 0.1);
  const ModelPtr many = Scatter(200, box, 0.1);
  StepWorkloads small(few.get(), {.steps = 40}, 2);
  StepWorkloads large(many.get(), {.steps = 40}, 2);
  const std::vector<Workload> workloads = {small.Vjp("vjp20"),
                                           large.Vjp("vjp200")};
  for (const Workload& workload : workloads) {
    const double before = HeapMegabytes();
    workload.run();
    state.counters[workload.name + "_MB"] = HeapMegabytes() - before;
  }
  Compare(state, workloads);
}
BENCHMARK(LooseBoxes)->Iterations(20);

void HumanoidRollout(benchmark::State& state) {
  const ModelPtr m = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (m == nullptr) return;
  StepWorkloads work(m.get(), {}, 1);
  Compare(state, {work.StockMotion("stock"), work.MotionGradient("gradient")});
}
BENCHMARK(HumanoidRollout)->Iterations(20);

// The humanoid collapses and lies on the floor, under the default memory
// budget.
void LongHumanoidRollout(benchmark::State& state) {
  const ModelPtr m = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (m == nullptr) return;
  const DataPtr start = MakeData(m.get());
  const int steps = static_cast<int>(state.range(0));
  Vector by_start(2 * m->nv);
  for ([[maybe_unused]] auto once : state) {
    Workspace workspace;
    const double heap = HeapMegabytes();
    const double begin = CpuSeconds();
    RolloutResult result = {.by_start = by_start};
    const Status status =
        Rollout(m.get(), start.get(), {.steps = steps, .final_loss = Height},
                result, workspace);
    if (!status.ok()) state.SkipWithError(status.message());
    state.counters["step_us"] = 1e6 * (CpuSeconds() - begin) / steps;
    state.counters["heap_MB"] = HeapMegabytes() - heap;
  }
}
BENCHMARK(LongHumanoidRollout)->Arg(10000)->Arg(100000)->Iterations(1);

// In wall time, so it needs two idle cores.
void HumanoidBatch(benchmark::State& state) {
  const ModelPtr m = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (m == nullptr) return;
  constexpr int kRollouts = 16;
  const DataPtr start = MakeData(m.get());
  const std::vector<const mjData*> starts(kRollouts, start.get());
  const std::vector<RolloutProblem> problems(
      kRollouts, {.steps = 100, .final_loss = Height});
  std::vector<Vector> gradients(kRollouts, Vector(2 * m->nv));
  std::vector<RolloutResult> results(kRollouts);
  for (int i = 0; i < kRollouts; ++i) results[i].by_start = gradients[i];
  std::array<Workspace, 2> workspaces;
  std::array<double, 2> best = {1e9, 1e9};
  for ([[maybe_unused]] auto turn : state) {
    for (const int threads : {1, 2}) {
      const auto begin = std::chrono::steady_clock::now();
      ThrowIfError(RolloutBatch(m.get(), starts, problems, results,
                                std::span(workspaces).first(threads)));
      const std::chrono::duration<double> elapsed =
          std::chrono::steady_clock::now() - begin;
      best[threads - 1] = std::min(best[threads - 1], elapsed.count());
    }
  }
  state.counters["one_thread/two"] = best[0] / best[1];
}
BENCHMARK(HumanoidBatch)->Iterations(10);

}  // namespace
}  // namespace mjgrad::tools
