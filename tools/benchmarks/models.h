// Finds the models that benchmarks run on.

#ifndef MJGRAD_TOOLS_BENCHMARKS_MODELS_H_
#define MJGRAD_TOOLS_BENCHMARKS_MODELS_H_

#include <benchmark/benchmark.h>

#include <string>

#include "tools/support/model.h"

namespace mjgrad::tools {

// Loads `relative`, such as "humanoid/humanoid.xml", from the models that ship
// with MuJoCo, or else from the folder in the environment variable
// MJGRAD_CORPUS. If it is in neither, or does not load, this skips the
// benchmark with the reason and returns null.
ModelPtr LoadOrSkip(benchmark::State& state, const std::string& relative);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_MODELS_H_
