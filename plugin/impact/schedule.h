// What the search finds for one part of a step: each island's next event.

#ifndef MJGRAD_PLUGIN_IMPACT_SCHEDULE_H_
#define MJGRAD_PLUGIN_IMPACT_SCHEDULE_H_

#include <span>
#include <vector>

#include "plugin/converged_step/boundary.h"

namespace mjgrad {

// Which of several events at the same instant goes first. The state is the same
// either way, but each order gives one side of a kink.
enum class TieOrder { kFirst, kLast };

struct Schedule {
  // An event whose root lies just outside the part happens at the nearer end,
  // and moves with that end.
  enum class Anchor { kRoot, kStart, kEnd };

  struct Entry {
    double time;   // From the part's start.
    double speed;  // Of the crossing.
    Anchor anchor;
    bool impact;  // Else its one member opens or closes.
    bool tied;    // Another event of its island falls at the same instant.
    int first_member;
    int num_members;
  };

  // The boundaries that cross, in their earlier state and at the event's pose.
  // The event is at the root of their mean gap.
  std::span<const Boundary> MembersOf(const Entry& entry) const {
    return std::span(members).subspan(entry.first_member, entry.num_members);
  }

  std::vector<Entry> events;
  std::vector<Boundary> members;
  std::vector<Boundary> held;  // To keep open or closed in the next part.

  // By clock: how long this part is, and the event that ends it, or −1 if it
  // runs to the step's end.
  std::vector<double> durations;
  std::vector<int> event_of;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_SCHEDULE_H_
