// Reports a race of workloads as the counters of a benchmark.

#ifndef MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_
#define MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_

#include <benchmark/benchmark.h>

#include <vector>

#include "tools/support/timing.h"

namespace mjgrad::tools {

// Runs one turn for each iteration, and sets two kinds of counter:
//   NAME_us      median CPU time of one call, in µs
//   NAME/FIRST   median ratio of that time to the first workload's
// With mjgrad first, the ratios are speed-ups. With mj_step first, they are
// costs in steps. An exception from a workload fails the benchmark.
void Compare(benchmark::State& state, const std::vector<Workload>& workloads);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_
