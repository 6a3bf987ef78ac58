// Finds the next event of one island. It asks to see the island at one time
// after another, so that all islands can be posed together.
//
//   sweep    until a fast pair touches, or else to the part's end;
//   probe    there, with a collision pass, for the crossings so far;
//   polish   the first one's root, on the exact path;
//   probe    again just past that root, where the features are surest, unless
//            they cannot change; if it has gone, bisect for where it appears;
//   join     coupled impacts within a window, at the root of their mean gap.

#ifndef MJGRAD_PLUGIN_IMPACT_ISLAND_SEARCH_H_
#define MJGRAD_PLUGIN_IMPACT_ISLAND_SEARCH_H_

#include <optional>
#include <vector>

#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/root_finder.h"
#include "plugin/converged_step/swept_pairs.h"
#include "plugin/impact/crossings.h"
#include "plugin/impact/event_choice.h"
#include "plugin/impact/schedule.h"

namespace mjgrad {

class IslandSearch {
 public:
  enum class Phase { kSweep, kProbe, kPolish, kJoin, kFound, kNone };

  // Then fill crossings() and swept(), and call Proceed.
  void Reset(const SearchContext& context, double duration);
  Crossings& crossings() { return crossings_; }
  std::vector<SweptPair>& swept() { return swept_; }

  // Asks for the next time that needs a look.
  void Proceed();

  Phase phase() const { return phase_; }
  double time() const { return time_; }
  bool done() const { return phase_ >= Phase::kFound; }
  bool confirming() const { return confirming_; }

  // Takes the next step, with the island posed at time(). For a probe,
  // crossings() must have seen that pose. It may raise a MuJoCo error.
  void Update();

  // Ends the search without an event.
  void Stop();

  // Adds the event that was found, with the island posed at it.
  void AddTo(Schedule& next) const { choice_.AddTo(crossings_, time_, next); }

 private:
  // A crossing that no probe has confirmed yet.
  struct Suspect {
    Boundary boundary;
    double seen;        // The time of the last probe that showed it.
    double root = -1;   // Negative if it has none.
    double window = 0;  // The time in which it moves by kWindow.
  };

  void Lead();
  void Polish();
  bool IsEvent(const Crossing& crossing, double speed) const;
  void Confirm(double speed);
  void Narrow();
  void Join();

  const SearchContext* context_ = nullptr;
  double duration_ = 0;
  Phase phase_ = Phase::kNone;
  double time_ = 0;
  Crossings crossings_;
  std::vector<SweptPair> swept_;
  double probed_ = 0;        // The time of the last probe.
  double clear_ = 0;         // The latest probe that showed no crossing.
  bool confirming_ = false;  // That probe is just past the suspect's root.
  std::optional<Suspect> suspect_;
  int probes_ = 0;  // Spent on suspects since Proceed.
  int leader_ = 0;  // Of the crossings, the one being polished.
  EventChoice choice_;
  RootFinder joint_root_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_ISLAND_SEARCH_H_
