#include "tools/benchmarks/models.h"

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

ModelPtr LoadOrSkip(benchmark::State& state, const std::string& relative) {
  const char* const folders[] = {MJGRAD_SAMPLE_MODELS,
                                 std::getenv("MJGRAD_CORPUS")};
  for (const char* folder : folders) {
    if (folder == nullptr) continue;
    const std::filesystem::path path = std::filesystem::path(folder) / relative;
    if (!std::filesystem::exists(path)) continue;
    try {
      return LoadModel(path);
    } catch (const Error& error) {
      state.SkipWithError(error.what());
      return nullptr;
    }
  }
  state.SkipWithMessage("set MJGRAD_CORPUS to a folder that holds " + relative);
  return nullptr;
}

}  // namespace mjgrad::tools
