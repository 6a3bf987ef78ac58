#include "tools/benchmarks/comparison.h"

#include <benchmark/benchmark.h>

#include <exception>
#include <string>
#include <vector>

#include "tools/support/timing.h"

namespace mjgrad::tools {

void Compare(benchmark::State& state, const std::vector<Workload>& workloads) {
  try {
    Race race(workloads);
    for ([[maybe_unused]] auto turn : state) race.RunTurn();
    if (state.skipped()) return;
    const std::string& first = workloads[0].name;
    for (const auto& [name, run] : workloads) {
      state.counters[name + "_us"] = 1e6 * race.Seconds(name);
      if (name != first)
        state.counters[name + "/" + first] = race.Ratio(name, first);
    }
  } catch (const std::exception& error) {
    state.SkipWithError(error.what());
  }
}

}  // namespace mjgrad::tools
