#include "tools/support/timing.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "tools/support/cpu_time.h"
#include "tools/support/median.h"

namespace mjgrad::tools {
namespace {

// Long enough to hide the cost of reading the clock and of refilling caches.
constexpr double kTurnSeconds = 1e-3;

double SecondsPerCall(const Workload& workload, int calls) {
  const double start = CpuSeconds();
  for (int i = 0; i < calls; ++i) workload.run();
  return (CpuSeconds() - start) / calls;
}

}  // namespace

Race::Race(std::vector<Workload> workloads) : workloads_(std::move(workloads)) {
  for (const Workload& workload : workloads_) {
    workload.run();
    const double seconds = std::max(SecondsPerCall(workload, 1), 1e-7);
    calls_per_turn_.push_back(1 + static_cast<int>(kTurnSeconds / seconds));
  }
}

void Race::RunTurn() {
  for (std::size_t i = 0; i < workloads_.size(); ++i) {
    seconds_[workloads_[i].name].push_back(
        SecondsPerCall(workloads_[i], calls_per_turn_[i]));
  }
}

double Race::Seconds(const std::string& name) const {
  return Median(seconds_.at(name));
}

double Race::Ratio(const std::string& name, const std::string& other) const {
  std::vector<double> ratios = seconds_.at(name);
  std::ranges::transform(ratios, seconds_.at(other), ratios.begin(),
                         std::divides());
  return Median(ratios);
}

}  // namespace mjgrad::tools
