#include <benchmark/benchmark.h>

#include "tools/support/mujoco_runtime.h"

int main(int argc, char** argv) {
  mjgrad::tools::LogToStandardError();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}
