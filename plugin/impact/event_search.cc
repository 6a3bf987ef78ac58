#include "plugin/impact/event_search.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <vector>

#include "plugin/impact/advice.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

using Phase = IslandSearch::Phase;

absl::Status EventSearch::Bind(const mjModel* m, const mjData* source,
                               const ImpactSettings& settings, TieOrder order,
                               ReportWriter& reporter) {
  MJGRAD_RETURN_IF_ERROR(path_.Bind(m, source));
  context_.m = m;
  context_.posed = path_.d();
  context_.settings = settings;
  context_.model.Reset(m);
  context_.order = order;
  context_.reporter = &reporter;
  searches_.resize(std::max<mjtSize>(std::ssize(searches_), NumClocks(m)));
  return absl::OkStatus();
}

void EventSearch::Begin(const mjData* start) {
  islands_.Reset(context_.m);
  budget_.Begin(context_.m, start);
}

// What is struck leaves at up to twice the speed of what strikes it.
void EventSearch::JoinReachable() {
  if (!path_.collides()) return;
  NearbyBoundaries& nearby = swept_.nearby();
  const double reach = 2 * std::ranges::max(nearby.geom_travel());
  nearby.ForEachPair([reach](int) { return reach; }, [](int) { return true; },
                     [this](auto geom, double) { islands_.JoinGeoms(geom); });
}

IslandSearch& EventSearch::SearchOf(const Boundary& boundary) {
  return searches_[islands_.Of(
      std::ranges::max(TreesOf(context_.m, boundary)))];
}

// Features are costly. A contact needs none if it is slow, or too deep to reach
// its surface within `time`, unless its pair is `alone` and so has just met.
bool EventSearch::MaySwitch(const mjData* d, const mjContact& contact,
                            double time, bool alone) const {
  const double speed = swept_.GapSpeed(d, contact, time);
  return speed > toi::kSlow * context_.settings.min_speed &&
         (alone || Margin(context_.m, contact) - contact.dist <
                       speed * time + toi::kUndecided);
}

void EventSearch::Track(std::span<const Boundary> held) {
  const mjModel* m = context_.m;
  const mjData* d = context_.start;
  for (const Boundary& each : held) SearchOf(each).crossings().Hold(each);
  for (int row = d->ne + d->nf; row < d->ne + d->nf + d->nl; ++row) {
    const int tree = TreesOfLimit(m, LimitKind(d, row), d->efc_id[row])[0];
    searches_[islands_.Of(tree)].crossings().TrackRow(row);
  }
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.efc_address < 0 || std::ranges::min(contact.geom) < 0) continue;
    IslandSearch& search = searches_[islands_.OfGeoms(contact.geom)];
    if (MaySwitch(d, contact, search.time(), /*alone=*/false)) {
      search.crossings().TrackRow(contact.efc_address);
    } else {
      search.crossings().AddLasting(contact);
    }
  }
}

// Shows the last collision pass to the islands that asked for one.
void EventSearch::Probe() {
  const mjModel* m = context_.m;
  const mjData* d = path_.d();
  for (const int island : searching_) {
    IslandSearch& search = searches_[island];
    if (search.phase() == Phase::kProbe)
      search.crossings().Begin(search.time());
  }
  budget_.AddProbe(d);
  for (int i = 0; i < d->ncon; ++i) {
    const mjContact& contact = d->contact[i];
    if (contact.exclude != 0) continue;
    if (std::ranges::min(contact.geom) < 0 || contact.adhesion != 0) {
      NoteUntimedContact(m, contact, *context_.reporter);
      continue;
    }
    // Two islands that are posed at different times do not really touch.
    IslandSearch& search = searches_[islands_.OfGeoms(contact.geom)];
    if (search.phase() != Phase::kProbe || islands_.Separate(contact.geom) ||
        !MaySwitch(d, contact, search.time(),
                   search.crossings().IsAlone(std::to_array(contact.geom))))
      continue;
    const bool swept =
        std::ranges::any_of(search.swept(), [&](const SweptPair& pair) {
          return std::ranges::is_permutation(pair.geom, contact.geom);
        });
    search.crossings().AddContact(i, swept, search.confirming());
  }
  ForEachNearbyLimit(m, d, {}, [&](const Boundary& limit, double) {
    IslandSearch& search = SearchOf(limit);
    if (search.phase() == Phase::kProbe) search.crossings().AddLimit(limit);
  });
}

absl::Status EventSearch::UpdateIslands(bool probe) {
  if (probe) Probe();
  MJGRAD_RETURN_IF_ERROR(TrapErrors(path_.d(), [&] {
    for (const int island : searching_) {
      IslandSearch& search = searches_[island];
      if ((search.phase() == Phase::kProbe) == probe) search.Update();
    }
  }));
  std::erase_if(searching_, [&](int id) { return searches_[id].done(); });
  return absl::OkStatus();
}

absl::Status EventSearch::Screen(const mjData* start,
                                 std::span<const Boundary> held,
                                 std::span<const double> durations,
                                 const State& end) {
  context_.start = start;
  budget_.AddMove(start);
  MJGRAD_RETURN_IF_ERROR(path_.Place(end, durations));
  MJGRAD_RETURN_IF_ERROR(path_.Collide());
  MJGRAD_RETURN_IF_ERROR(swept_.Select(context_.m, start->qvel, path_.d(),
                                       std::ranges::max(durations),
                                       path_.collides()));
  islands_.JoinForces(start);
  islands_.JoinContacts(start);
  islands_.JoinContacts(path_.d());
  for (const SweptPair& pair : swept_.pairs()) islands_.JoinGeoms(pair.geom);

  searching_.clear();
  for (int clock = 0; clock < std::ssize(durations); ++clock) {
    searches_[clock].Reset(context_, durations[clock]);
    if (islands_.Of(clock) == clock && durations[clock] > 0)
      searching_.push_back(clock);
  }
  for (const SweptPair& pair : swept_.pairs())
    searches_[islands_.OfGeoms(pair.geom)].swept().push_back(pair);
  Track(held);
  for (const int island : searching_) searches_[island].Proceed();
  return UpdateIslands(/*probe=*/true);
}

absl::Status EventSearch::Find(Simulator& simulator, Schedule& schedule) {
  const int clocks = NumClocks(context_.m);
  const auto move = [&] {
    schedule.durations.resize(clocks);
    for (int clock = 0; clock < clocks; ++clock)
      schedule.durations[clock] = searches_[islands_.Of(clock)].time();
    if (path_.IsAt(schedule.durations)) return absl::OkStatus();
    budget_.AddMove(context_.start);
    return path_.MoveTo(simulator, schedule.durations);
  };
  while (!searching_.empty() && !budget_.exhausted()) {
    MJGRAD_RETURN_IF_ERROR(move());
    // Islands wait for each other, to share a collision pass.
    const bool probe = std::ranges::all_of(searching_, [&](int island) {
      return searches_[island].phase() == Phase::kProbe;
    });
    if (probe) MJGRAD_RETURN_IF_ERROR(path_.Collide());
    MJGRAD_RETURN_IF_ERROR(UpdateIslands(probe));
  }
  if (!searching_.empty()) {
    context_.reporter->Add(
        Note::Kind::kStockTiming,
        "the step reached its bound on work, so later events keep MuJoCo's "
        "timing, have no restitution and may tunnel; use substeps");
  }
  for (const int island : searching_) searches_[island].Stop();

  schedule.events.clear();
  schedule.members.clear();
  schedule.held.clear();
  schedule.event_of.assign(clocks, -1);
  for (int island = 0; island < clocks; ++island) {
    if (searches_[island].phase() != Phase::kFound) continue;
    if (schedule.events.empty()) MJGRAD_RETURN_IF_ERROR(move());
    schedule.event_of[island] = static_cast<int>(schedule.events.size());
    searches_[island].AddTo(schedule);
  }
  for (int clock = 0; clock < clocks; ++clock)
    schedule.event_of[clock] = schedule.event_of[islands_.Of(clock)];
  const bool hard = std::ranges::any_of(schedule.events, [](const auto& event) {
    return event.impact && event.speed > toi::kHardImpact;
  });
  // To stop between two tied events would break their symmetry.
  if (std::ranges::none_of(schedule.events, &Schedule::Entry::tied))
    budget_.NoteEvents(hard ? islands_.largest() : 1);
  return absl::OkStatus();
}

}  // namespace mjgrad
