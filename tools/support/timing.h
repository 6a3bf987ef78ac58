// Times workloads against each other in one run.

#ifndef MJGRAD_TOOLS_SUPPORT_TIMING_H_
#define MJGRAD_TOOLS_SUPPORT_TIMING_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace mjgrad::tools {

struct Workload {
  std::string name;
  std::function<void()> run;
};

// Takes the workloads in turns, so that a busy machine slows all of them alike.
// Times are CPU time.
class Race {
 public:
  // Warms each workload up.
  explicit Race(std::vector<Workload> workloads);

  void RunTurn();

  // Medians over the turns, of which there must be one: the time of one call,
  // and its ratio to another workload's.
  double Seconds(const std::string& name) const;
  double Ratio(const std::string& name, const std::string& other) const;

 private:
  std::vector<Workload> workloads_;
  std::vector<int> calls_per_turn_;
  std::map<std::string, std::vector<double>> seconds_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_TIMING_H_
