// The models that benchmarks run on, and a loss for them.

#ifndef MJGRAD_TOOLS_BENCHMARKS_MODELS_H_
#define MJGRAD_TOOLS_BENCHMARKS_MODELS_H_

#include <benchmark/benchmark.h>

#include <string>

#include "mjgrad/rollout.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

// Loads `relative`, such as "humanoid/humanoid.xml", from the models that ship
// with MuJoCo, or else from the folder in the environment variable
// MJGRAD_CORPUS. If it is in neither, or does not load, this skips the
// benchmark with the reason and returns null.
ModelPtr LoadOrSkip(benchmark::State& state, const std::string& relative);

// A loss: the height of a free-floating robot's base.
inline double Height(const RolloutPoint& point, const PointGradient& by) {
  by.state[2] = 1;
  return point.qpos[2];
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_MODELS_H_
