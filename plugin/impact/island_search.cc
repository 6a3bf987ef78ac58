#include "plugin/impact/island_search.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "plugin/impact/advice.h"
#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {
namespace {

// Whether a boundary that is crossed is the same one at any depth.
bool HasFixedFeatures(const mjModel* m, const Boundary& boundary) {
  if (boundary.closed || !IsContact(boundary)) return true;
  const int first = m->geom_type[boundary.feature.geom[0]];
  const int second = m->geom_type[boundary.feature.geom[1]];
  return first == mjGEOM_PLANE
             ? second <= mjGEOM_CAPSULE || second == mjGEOM_BOX
             : first == mjGEOM_SPHERE && second == first;
}

}  // namespace

void IslandSearch::Reset(const SearchContext& context, double duration) {
  context_ = &context;
  duration_ = duration;
  crossings_.Reset(context);
  swept_.clear();
  clear_ = 0;
  Stop();
}

void IslandSearch::Stop() {
  phase_ = Phase::kNone;
  time_ = duration_;
}

void IslandSearch::Proceed() {
  suspect_.reset();
  probes_ = 0;
  confirming_ = false;
  time_ = duration_;
  for (const SweptPair& pair : swept_) time_ = std::min(time_, pair.next_time);
  phase_ = time_ < duration_ ? Phase::kSweep : Phase::kProbe;
  if (clear_ >= duration_) Stop();
}

void IslandSearch::Update() {
  if (phase_ == Phase::kSweep) {
    if (MeasureSweptPairs(context_->m, context_->posed, time_, swept_)) {
      phase_ = Phase::kProbe;
    } else {
      Proceed();
    }
  } else if (phase_ == Phase::kProbe) {
    probed_ = time_;
    Lead();
    // The same features have the same root, which one sample then shows.
    if (phase_ == Phase::kPolish && confirming_ && time_ > 0 &&
        suspect_->root > 0 && suspect_->root < probed_ &&
        !crossings_.found()[leader_].root.done() &&
        std::abs(time_ - suspect_->root) < suspect_->window)
      time_ = suspect_->root;
  } else if (phase_ == Phase::kPolish) {
    Polish();
  } else {
    Join();
  }
}

// Turns to the crossing that seems first.
void IslandSearch::Lead() {
  const std::span<Crossing> found = crossings_.found();
  const auto first = std::ranges::min_element(found, {}, [](const Crossing& c) {
    return c.dropped ? mjMAXVAL : c.root.time();
  });
  if (first != found.end() && !first->dropped) {
    leader_ = static_cast<int>(first - found.begin());
    time_ = first->root.time();
    phase_ = Phase::kPolish;
  } else if (const auto& pair = crossings_.unexplained(); pair.has_value()) {
    suspect_ = {*pair, probed_};
    Narrow();
  } else {
    clear_ = std::max(clear_, probed_);
    suspect_.has_value() ? Narrow() : Proceed();
  }
}

bool IslandSearch::IsEvent(const Crossing& crossing, double speed) const {
  const double min_speed = context_->settings.min_speed;
  if (speed <= min_speed || time_ > duration_ ||
      crossing.root.slope() > -toi::kSlow * min_speed)
    return false;
  // A pair that touches already can gain a point far inside, as its collider
  // changes faces.
  if (!crossings_.IsAlone(crossing.boundary.feature.geom) &&
      time_ + toi::kLateWindows * toi::kWindow / speed <= clear_)
    return false;
  // Between nearly parallel shapes a point slides fast. It then looks new at a
  // probe, although at its root it is one that has switched already.
  const std::span<const Boundary> tracked = crossings_.tracked();
  const int same =
      FindSame(context_->m, context_->posed, tracked, crossing.boundary);
  return same < 0 || tracked[same].closed == crossing.boundary.closed;
}

void IslandSearch::Polish() {
  const SearchContext& context = *context_;
  Crossing& leader = crossings_.found()[leader_];
  leader.root.Add(time_, context.Ahead(context.posed, leader.boundary));
  if (!leader.root.done()) {
    time_ = leader.root.time();
    return;
  }
  const double speed = context.Approach(context.posed, leader.boundary);
  const bool has_root = std::abs(leader.root.gap()) <=
                        (time_ == 0 ? toi::kUndecided : toi::kAtRoot);
  if (!has_root) crossings_.SetUnexplained(leader.boundary);
  leader.dropped = !has_root || !IsEvent(leader, speed);
  bool overtaken = leader.dropped;
  for (Crossing& other : crossings_.found()) {
    if (leader.dropped || other.root.done() || time_ == 0) continue;
    const double gap = context.Ahead(context.posed, other.boundary);
    if (gap < -toi::kRounding &&
        context.Approach(context.posed, other.boundary) > 0) {
      other.root.Add(time_, gap);
      overtaken = true;
    }
  }
  overtaken ? Lead() : Confirm(speed);
}

void IslandSearch::Confirm(double speed) {
  const std::span<Crossing> found = crossings_.found();
  const double window = toi::kWindow / speed;
  // An impact must also see the crossings just after it.
  const auto is_sure = [&](const Crossing& crossing) {
    return HasFixedFeatures(context_->m, crossing.boundary) &&
           (probed_ >= time_ + window ||
            !context_->IsImpact(crossing.boundary));
  };
  const bool sure =
      confirming_ ? std::abs(time_ - suspect_->root) < toi::kSameRoot * window
                  : !crossings_.unexplained().has_value() &&
                        std::ranges::all_of(found, is_sure);
  // The next of several tied events was confirmed with the first.
  const Boundary& leader = found[leader_].boundary;
  const bool known =
      time_ == 0 && !context_->IsImpact(leader) &&
      FindSame(context_->m, context_->posed, crossings_.held(), leader) >= 0;
  if (!sure && !known) {
    suspect_ = {leader, probed_, time_, window};
    Narrow();
    return;
  }
  if (const auto& pair = crossings_.unexplained(); pair.has_value())
    NoteSuddenContact(context_->m, *pair, *context_->reporter);
  choice_.Choose(*context_, found, leader_, window);
  const auto [gap, mean_speed] = choice_.MeanGapAndSpeed();
  joint_root_ = RootFinder(time_, gap, -mean_speed, duration_);
  time_ = joint_root_.time();
  phase_ = Phase::kJoin;
  if (joint_root_.done() || choice_.IsOnly(leader_)) {
    time_ = found[leader_].root.time();
    phase_ = Phase::kFound;
  }
}

// Chooses the next probe for the suspect. It may lie beyond the step.
void IslandSearch::Narrow() {
  const Suspect& suspect = *suspect_;
  if (++probes_ > toi::kMaxProbes || clear_ >= suspect.seen) {
    if (IsContact(suspect.boundary) && !suspect.boundary.closed)
      NoteSuddenContact(context_->m, suspect.boundary, *context_->reporter);
    crossings_.Ignore(suspect.boundary.feature.geom);
    Proceed();
    return;
  }
  phase_ = Phase::kProbe;
  time_ = suspect.root + suspect.window;
  if (time_ <= clear_)
    time_ = suspect.root + toi::kLateWindows * suspect.window;
  confirming_ = time_ > clear_;
  if (!confirming_) time_ = (clear_ + suspect.seen) / 2;
}

void IslandSearch::Join() {
  joint_root_.Add(time_, choice_.MeanGapAndSpeed()[0]);
  time_ = joint_root_.time();
  if (!joint_root_.done()) return;
  phase_ = Phase::kFound;
  const double reach = time_ == duration_ ? toi::kUndecided : toi::kAtRoot;
  if (std::abs(joint_root_.gap()) <= reach &&
      joint_root_.slope() < -toi::kSlow * context_->settings.min_speed)
    return;
  // Without a common root they strike one after the other.
  choice_.KeepOnly(leader_);
  time_ = crossings_.found()[leader_].root.time();
}

}  // namespace mjgrad
