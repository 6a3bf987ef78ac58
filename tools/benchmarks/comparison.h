// Times workloads against each other in one run.

#ifndef MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_
#define MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

namespace mjgrad::tools {

struct Workload {
  std::string name;
  std::function<void()> run;
};

// Runs the benchmark's loop, taking the workloads in turns so that a busy
// machine slows all of them alike. It sets two kinds of counter:
//   NAME_us      median CPU time of one call, in µs
//   NAME/FIRST   median ratio of that time to the first workload's
// With mjgrad first, the ratios are speed-ups. With mj_step first, they are
// costs in steps. An exception from a workload fails the benchmark.
void Compare(benchmark::State& state, const std::vector<Workload>& workloads);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_COMPARISON_H_
