#include "plugin/impact/event_choice.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "plugin/laws/impact_tolerances.h"
#include "plugin/tree/inertia_solve.h"

namespace mjgrad {

// On a curved surface MultiCCD adds points right beside the one that touches.
// An impact acts at that one alone.
bool EventChoice::IsCrowded(const Boundary& boundary) const {
  const mjModel* m = context_->m;
  const auto point = [&](const Boundary& each) {
    return GeometryAt(m, context_->posed, each.feature).position;
  };
  return boundary.feature.approximate && context_->IsImpact(boundary) &&
         std::ranges::any_of(near_, [&](const Near& near) {
           const Boundary& other = At(near.index);
           return other.feature.geom == boundary.feature.geom &&
                  Norm(point(other) - point(boundary)) <
                      toi::kCrowded * PairSize(m, boundary.feature);
         });
}

// Whether an impulse at one changes the other's velocity.
bool EventChoice::AreCoupled(const Boundary& a, const Boundary& b) {
  const mjModel* m = context_->m;
  if (IsContact(a) && a.feature.geom == b.feature.geom) return true;
  const std::array others = TreesOf(m, b);
  for (const int tree : TreesOf(m, a)) {
    if (tree < 0 || std::ranges::count(others, tree) == 0) continue;
    if (a.contact.dim > 1 || b.contact.dim > 1) return true;  // By friction.
    const auto rate = [&](const Boundary& each, const std::vector<double>& v) {
      return GapRate(m, context_->posed, each, v.data());
    };
    const DofRange dofs = DofsOfTree(m, tree);
    unit_.assign(m->nv, 0);
    auto& [by_a, by_b] = responses_;
    by_a = by_b = unit_;
    for (const int dof : dofs) {
      unit_[dof] = 1;
      by_a[dof] = rate(a, unit_);
      by_b[dof] = rate(b, unit_);
      unit_[dof] = 0;
    }
    for (std::vector<double>& response : responses_)
      SolveInertia<double>(m, context_->start, dofs, response);
    if (std::abs(rate(b, by_a)) >
        toi::kNegligible * std::sqrt(rate(a, by_a) * rate(b, by_b)))
      return true;
  }
  return false;
}

void EventChoice::Choose(const SearchContext& context,
                         std::span<const Crossing> found, int leader,
                         double window) {
  context_ = &context;
  found_ = found;
  near_.clear();
  for (int i = 0; i < std::ssize(found); ++i) {
    const double gap = context.Ahead(context.posed, At(i));
    const double speed = context.Approach(context.posed, At(i));
    const bool near = !found[i].dropped && gap <= window * speed &&
                      gap > -toi::kUndecided &&
                      speed > context.settings.min_speed;
    if ((near || i == leader) && !IsCrowded(At(i)))
      near_.push_back({i, i == leader ? 0 : std::max(gap, 0.0)});
  }

  // Ties go by the order in which they were found, and never by rounding.
  const double least = std::ranges::min(near_, {}, &Near::gap).gap;
  const auto is_tied = [&](const Near& near) {
    return near.gap <= least + toi::kRounding;
  };
  if (context.order == TieOrder::kLast) std::ranges::reverse(near_);
  members_.assign(1, std::ranges::find_if(near_, is_tied)->index);

  // Coupled impacts are one. One after the other, their outcome would jump with
  // their order.
  const auto is_left = [&](const Near& near) {
    return std::ranges::count(members_, near.index) == 0;
  };
  for (std::size_t k = 0; k < members_.size(); ++k) {
    const Boundary& member = At(members_[k]);
    for (const Near& near : near_) {
      if (is_left(near) && context.IsImpact(member) &&
          context.IsImpact(At(near.index)) &&
          AreCoupled(member, At(near.index)))
        members_.push_back(near.index);
    }
  }
  tied_ = std::ranges::any_of(
      near_, [&](const Near& near) { return is_tied(near) && is_left(near); });
}

std::array<double, 2> EventChoice::MeanGapAndSpeed() const {
  std::array<double, 2> mean = {};
  const auto count = static_cast<double>(members_.size());
  for (const int index : members_) {
    mean[0] += context_->Ahead(context_->posed, At(index)) / count;
    mean[1] += context_->Approach(context_->posed, At(index)) / count;
  }
  return mean;
}

void EventChoice::AddTo(const Crossings& crossings, double time,
                        Schedule& schedule) const {
  const mjModel* m = context_->m;
  const mjData* d = context_->posed;
  const bool impact = context_->IsImpact(At(members_[0]));
  const auto [gap, speed] = MeanGapAndSpeed();
  auto anchor = time == 0 ? Schedule::Anchor::kStart : Schedule::Anchor::kEnd;
  if (std::abs(gap) <= toi::kAtRoot) anchor = Schedule::Anchor::kRoot;
  schedule.events.push_back({time, speed, anchor, impact, tied_,
                             static_cast<int>(schedule.members.size()),
                             static_cast<int>(members_.size())});

  const std::size_t first = schedule.held.size();
  const auto own = [&] { return std::span(schedule.held).subspan(first); };
  const auto hold = [&](const Boundary& boundary) -> Boundary& {
    const int same = FindSame(m, d, own(), boundary);
    return same >= 0 ? own()[same] : schedule.held.emplace_back(boundary);
  };
  for (const Boundary& boundary : crossings.held()) {
    if (std::abs(Gap(m, d, boundary)) <= toi::kUndecided)
      schedule.held.push_back(boundary);
  }
  for (const Near& near : near_) hold(At(near.index));
  for (const int index : members_) {
    Boundary& member = schedule.members.emplace_back(At(index));
    hold(member).closed = !impact && !member.closed;
    if (IsContact(member))
      SetGeometry(GeometryAt(m, d, member.feature), member.contact);
  }
  for (Boundary& held : own()) {
    held.overrules_pair =
        !crossings.Lasts(held.feature.geom) &&
        std::ranges::none_of(crossings.tracked(), [&](const Boundary& other) {
          return other.closed && other.feature.geom == held.feature.geom &&
                 Gap(m, d, other) < -toi::kAtRoot;
        });
  }
}

}  // namespace mjgrad
