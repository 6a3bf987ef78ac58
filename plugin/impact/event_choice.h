// Decides which of the crossings at an island's first root make its event, and
// which boundaries are held after it.

#ifndef MJGRAD_PLUGIN_IMPACT_EVENT_CHOICE_H_
#define MJGRAD_PLUGIN_IMPACT_EVENT_CHOICE_H_

#include <array>
#include <span>
#include <vector>

#include "plugin/converged_step/boundary.h"
#include "plugin/impact/crossings.h"
#include "plugin/impact/schedule.h"

namespace mjgrad {

class EventChoice {
 public:
  // The island is posed at the root of found[leader], which must outlive this
  // object's use. Crossings within `window` seconds are looked at with it.
  void Choose(const SearchContext& context, std::span<const Crossing> found,
              int leader, double window);

  // Of the members, at the present pose.
  std::array<double, 2> MeanGapAndSpeed() const;

  bool IsOnly(int index) const {
    return members_.size() == 1 && members_[0] == index;
  }
  void KeepOnly(int index) { members_.assign(1, index); }

  // The island is posed at `time`.
  void AddTo(const Crossings& crossings, double time, Schedule& schedule) const;

 private:
  struct Near {
    int index;
    double gap;  // Not below zero.
  };

  const Boundary& At(int index) const { return found_[index].boundary; }
  bool IsCrowded(const Boundary& boundary) const;
  bool AreCoupled(const Boundary& a, const Boundary& b);

  const SearchContext* context_ = nullptr;
  std::span<const Crossing> found_;
  std::vector<Near> near_;
  std::vector<int> members_;
  bool tied_ = false;
  std::array<std::vector<double>, 2> responses_;
  std::vector<double> unit_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_EVENT_CHOICE_H_
