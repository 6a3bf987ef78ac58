#include "tools/benchmarks/comparison.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <vector>

#include "tools/support/cpu_time.h"

namespace mjgrad::tools {
namespace {

// Long enough to hide the cost of reading the clock and of refilling caches.
constexpr double kTurnSeconds = 1e-3;

double SecondsPerCall(const Workload& workload, int calls) {
  const double start = CpuSeconds();
  for (int i = 0; i < calls; ++i) workload.run();
  return (CpuSeconds() - start) / calls;
}

double Median(std::vector<double> values) {
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void Measure(benchmark::State& state, const std::vector<Workload>& workloads) {
  std::vector<int> calls;
  for (const Workload& workload : workloads) {
    workload.run();  // Warms up.
    const double seconds = std::max(SecondsPerCall(workload, 1), 1e-7);
    calls.push_back(1 + static_cast<int>(kTurnSeconds / seconds));
  }
  std::vector<std::vector<double>> times(workloads.size());
  std::vector<std::vector<double>> ratios(workloads.size());
  for ([[maybe_unused]] auto turn : state) {
    for (std::size_t i = 0; i < workloads.size(); ++i) {
      times[i].push_back(SecondsPerCall(workloads[i], calls[i]));
      ratios[i].push_back(times[i].back() / times[0].back());
    }
  }
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    if (times[i].empty()) return;  // The benchmark was skipped.
    state.counters[workloads[i].name + "_us"] = 1e6 * Median(times[i]);
    if (i == 0) continue;
    state.counters[workloads[i].name + "/" + workloads[0].name] =
        Median(ratios[i]);
  }
}

}  // namespace

void Compare(benchmark::State& state, const std::vector<Workload>& workloads) {
  try {
    Measure(state, workloads);
  } catch (const std::exception& error) {
    state.SkipWithError(error.what());
  }
}

}  // namespace mjgrad::tools
