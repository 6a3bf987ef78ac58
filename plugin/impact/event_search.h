// Finds the next event of every island, as a Schedule. It changes no
// simulation, and its work in a step is bounded.
//
// The islands are searched side by side, each posed at a time of its own. So
// one kinematics or collision pass serves them all, however many have events.

#ifndef MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_
#define MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/islands.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/step_path.h"
#include "plugin/converged_step/swept_pairs.h"
#include "plugin/impact/crossings.h"
#include "plugin/impact/island_search.h"
#include "plugin/impact/schedule.h"
#include "plugin/impact/work_budget.h"

namespace mjgrad {

class EventSearch {
 public:
  // For one call. `source` has the mocap poses.
  absl::Status Bind(const mjModel* m, const mjData* source,
                    const ImpactSettings& settings, TieOrder order,
                    ReportWriter& reporter);

  const SearchContext& context() const { return context_; }

  // Begins a step or sub-step, with the position stage at its start.
  void Begin(const mjData* start);

  WorkBudget& budget() { return budget_; }

  // They only merge, as Screen sees trees touch.
  const Islands& islands() const { return islands_; }

  // After Screen: merges those that a blow in this part could join, too.
  void JoinReachable();

  // Begins a part with one collision pass at its `end`, which `durations` reach
  // from `start`. That holds the position stage, and must outlive Find.
  absl::Status Screen(const mjData* start, std::span<const Boundary> held,
                      std::span<const double> durations, const State& end);

  // After Screen: whether the part may have an event.
  bool suspects() const { return !searching_.empty(); }

  // After Screen. `simulator` needs Forward at the start, and is left so.
  absl::Status Find(Simulator& simulator, Schedule& schedule);

 private:
  IslandSearch& SearchOf(const Boundary& boundary);
  bool MaySwitch(const mjData* d, const mjContact& contact, double time,
                 bool alone) const;
  void Track(std::span<const Boundary> held);
  void Probe();
  absl::Status UpdateIslands(bool probe);

  SearchContext context_;
  StepPath path_;
  Islands islands_;
  SweptPairs swept_;
  std::vector<IslandSearch> searches_;  // By island.
  std::vector<int> searching_;
  WorkBudget budget_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_
