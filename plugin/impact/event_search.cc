#include "plugin/impact/event_search.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/field_corners.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/advice.h"
#include "plugin/impact/step_path.h"
#include "plugin/impact/swept_pairs.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// A gap this small is zero to within rounding.
constexpr double kOnBoundary = 1e-13;

// Bisections for a contact whose features changed on its way in.
constexpr int kMaxDepth = 8;

constexpr int kMaxSweepSamples = 20000;

bool IsContact(const Boundary& boundary) {
  return boundary.kind == Boundary::Kind::kContact;
}

}  // namespace

void EventSearch::Reset(const mjModel* m, const mjData* start,
                        std::span<const std::optional<ContactFeature>> features,
                        std::span<const Boundary> held, double min_speed) {
  min_speed_ = min_speed;
  status_ = absl::OkStatus();
  tracked_.assign(held.begin(), held.end());
  for (int row = start->ne + start->nf; row < start->nefc; ++row) {
    if (row >= start->ne + start->nf + start->nl &&
        start->contact[start->efc_id[row]].efc_address != row) {
      continue;  // Not a contact's first row.
    }
    const std::optional<Boundary> boundary =
        BoundaryOfRow(m, start, features, row);
    if (boundary.has_value() && FindSame(m, start, held, *boundary) < 0)
      tracked_.push_back(*boundary);
  }
}

bool EventSearch::IsAlone(const Boundary& boundary) const {
  return std::ranges::none_of(tracked_, [&](const Boundary& other) {
    return other.closed && other.feature.geom == boundary.feature.geom;
  });
}

bool EventSearch::IsTracked(const mjModel* m, const mjContact& contact) const {
  for (std::size_t k = 0; k < tracked_.size(); ++k) {
    if (IsSamePoint(m, contact, tracked_[k].feature, tracked_points_[k]))
      return true;
  }
  return false;
}

void EventSearch::AddNewContacts(const Simulator& probe) {
  const mjModel* m = probe.m();
  const mjData* d = probe.d();
  for (int i = 0; i < d->ncon; ++i) {
    const mjContact& contact = d->contact[i];
    const std::optional<ContactFeature>& feature = probe.features()[i];
    if (contact.exclude != 0) continue;
    if (!feature.has_value() || contact.adhesion != 0) {
      probe.reporter().Add(Note::Kind::kStockTiming,
                           "%v and %v meet and part on step boundaries, and "
                           "without restitution",
                           ContactSide(m, contact, 0),
                           ContactSide(m, contact, 1));
      continue;
    }
    if (!IsTracked(m, contact))
      candidates_.push_back({.feature = *feature, .contact = contact});
    const bool last_of_pair =
        i + 1 == d->ncon ||
        !std::ranges::equal(d->contact[i + 1].geom, contact.geom);
    if (last_of_pair) AddHiddenCorners(probe, *feature, contact);
  }
}

void EventSearch::AddHiddenCorners(const Simulator& probe,
                                   const ContactFeature& found,
                                   const mjContact& contact) {
  const mjModel* m = probe.m();
  const mjData* d = probe.d();
  ForEachSunkenCorner(m, d, found, [&](const ContactFeature& feature) {
    Boundary corner = {.feature = feature, .contact = contact};
    SetGeometry(GeometryAt(m, d, feature), corner.contact);
    if (!IsTracked(m, corner.contact) &&
        FindSame(m, d, candidates_, corner) < 0)
      candidates_.push_back(corner);
  });
}

void EventSearch::AddNewLimits(const Simulator& probe, Boundary::Kind kind,
                               std::span<const mjtBool> limited) {
  const mjModel* m = probe.m();
  const bool joints = kind == Boundary::Kind::kJointLimit;
  for (int id = 0; id < std::ssize(limited); ++id) {
    if (!limited[id]) continue;
    for (int side = joints && m->jnt_type[id] == mjJNT_BALL ? 1 : -1; side <= 1;
         side += 2) {
      if (LimitDistance(m, probe.d(), kind, id, side) >=
          (joints ? m->jnt_margin : m->tendon_margin)[id])
        continue;
      const Boundary limit = {.kind = kind, .id = id, .side = side};
      if (FindSame(m, probe.d(), tracked_, limit) < 0)
        candidates_.push_back(limit);
    }
  }
}

void EventSearch::Probe(StepPath& path, double earliest, double time) {
  Simulator& probe = path.probe();
  const mjModel* m = probe.m();
  path.MoveTo(time);
  status_.Update(probe.Collide());
  candidates_.clear();
  unexplained_.reset();
  if (!status_.ok()) return;

  tracked_points_.resize(tracked_.size());
  for (std::size_t k = 0; k < tracked_.size(); ++k) {
    const Boundary& boundary = tracked_[k];
    double gap = 0;
    if (IsContact(boundary)) {
      const ContactGeometry<double> geometry =
          GeometryAt(m, probe.d(), boundary.feature);
      tracked_points_[k] = geometry.position;
      gap = geometry.distance - Margin(m, boundary);
    } else {
      gap = Gap(m, probe.d(), boundary);
    }
    if ((gap < 0) != boundary.closed) candidates_.push_back(boundary);
  }
  AddNewContacts(probe);
  if (!Disabled(m, mjDSBL_LIMIT) && !Disabled(m, mjDSBL_CONSTRAINT)) {
    AddNewLimits(probe, Boundary::Kind::kJointLimit,
                 std::span(m->jnt_limited, m->njnt));
    AddNewLimits(probe, Boundary::Kind::kTendonLimit,
                 std::span(m->tendon_limited, m->ntendon));
  }

  gaps_.clear();
  for (Boundary& candidate : candidates_)
    gaps_.push_back(path.GapAt(&candidate, time));
  std::size_t kept = 0;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    Boundary& candidate = candidates_[i];
    const double before = path.GapAt(&candidate, earliest);
    // Features can be closed at the start on a pair that did not touch.
    if (Orientation(candidate) * before < -2 * kEventWindow) {
      if (IsContact(candidate) &&
          (!unexplained_.has_value() || gaps_[i] < before) &&
          std::ranges::none_of(tracked_, [&](const Boundary& other) {
            return other.feature.geom == candidate.feature.geom;
          })) {
        unexplained_ = candidate;
      }
    } else if (std::abs(gaps_[i] - before) >
               0.25 * min_speed_ * (time - earliest)) {
      candidates_[kept++] = candidate;
    }
  }
  candidates_.resize(kept);
}

std::optional<double> EventSearch::FastCrossing(StepPath& path,
                                                Boundary& boundary,
                                                double earliest,
                                                double latest) const {
  const double sign = Orientation(boundary);
  if (sign * path.GapAt(&boundary, latest) > 0) return std::nullopt;
  if (sign * path.GapAt(&boundary, earliest) <= kOnBoundary) {
    // It starts on the boundary: it crosses at once, or leaves and returns.
    if (sign * path.SpeedAt(&boundary, earliest) < -min_speed_) return earliest;
    double span = latest - earliest;
    do {
      span /= 2;
      if (span < 1e-3 * (latest - earliest)) return std::nullopt;
    } while (sign * path.GapAt(&boundary, earliest + span) <= kOnBoundary);
    earliest += span;
  }
  Boundary* const one = &boundary;
  const double root = path.Root({&one, 1}, earliest, latest);

  // The derivative divides by the slope along the path, so that must be clear
  // of zero too.
  const double nudge = 1e-5 * path.probe().m()->opt.timestep;
  const double gap = path.GapAt(one, root);
  const double speed = path.SpeedAt(one, root);
  if (std::abs(gap) > 1e-9 || sign * speed >= -min_speed_ ||
      sign * (path.GapAt(one, root + nudge) - gap) >=
          -0.5 * min_speed_ * nudge) {
    return std::nullopt;
  }
  return root;
}

// Between nearly parallel shapes a point slides fast. It then looks new at a
// probe, although at its root it is one that has switched already.
bool EventSearch::HasCrossed(StepPath& path, const Boundary& boundary,
                             double time) const {
  if (!IsContact(boundary) || IsAlone(boundary)) return false;
  path.MoveTo(time);
  const int same =
      FindSame(path.probe().m(), path.probe().d(), tracked_, boundary);
  return same >= 0 && tracked_[same].closed != boundary.closed;
}

std::optional<Crossing> EventSearch::FirstCrossing(StepPath& path,
                                                   double earliest,
                                                   double latest) {
  std::optional<Crossing> first;
  for (Boundary& candidate : candidates_) {
    if (first.has_value() && first->time == earliest) break;
    // One that ties with the first need not be solved for.
    if (first.has_value() &&
        Orientation(candidate) * path.GapAt(&candidate, first->time) >
            -kOnBoundary)
      continue;
    const std::optional<double> time = FastCrossing(
        path, candidate, earliest, first.has_value() ? first->time : latest);
    if (time.has_value() && !HasCrossed(path, candidate, *time))
      first = {*time, &candidate};
  }
  return first;
}

// The window is short, so the gaps are linear in it.
void EventSearch::ListNeighbours(StepPath& path, const Crossing& first,
                                 double earliest, double latest,
                                 std::vector<Crossing>& crossings) {
  gaps_.clear();
  for (Boundary& candidate : candidates_)
    gaps_.push_back(path.GapAt(&candidate, latest));
  crossings.assign(1, first);
  const double span = latest - first.time;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    Boundary& candidate = candidates_[i];
    const double gap = path.GapAt(&candidate, first.time);
    const double slope = (gaps_[i] - gap) / span;
    // One that has crossed since the start did so slowly, and is no event.
    const bool ahead = first.time == earliest ||
                       Orientation(candidate) * gap > -1000 * kOnBoundary;
    if (&candidate != first.boundary && ahead &&
        Orientation(candidate) * slope < -min_speed_) {
      crossings.push_back(
          {first.time + std::max(-gap / slope, 0.0), &candidate});
    }
  }
  std::ranges::sort(crossings.begin() + 1, crossings.end(), {},
                    &Crossing::time);
}

std::optional<Crossing> EventSearch::ProbeAndSolve(StepPath& path,
                                                   double earliest, double time,
                                                   Holder hold) {
  Probe(path, earliest, time);
  bool changed = false;
  for (const Boundary& candidate : candidates_) changed |= hold(candidate);
  if (changed) path.Invalidate();
  return FirstCrossing(path, earliest, time);
}

// The features are surest just past the root, and an earlier point may show
// only there. This probe may lie beyond the step.
bool EventSearch::Confirm(StepPath& path, std::optional<Crossing> first,
                          double earliest, double latest, Holder hold,
                          double& resume, std::vector<Crossing>& crossings) {
  double window = 0;
  const auto is_in_time = [&] {
    return first.has_value() && first->time <= latest + 1e-9 * window;
  };
  bool settled = false;
  for (int attempt = 0; attempt < kMaxDepth && !settled; ++attempt) {
    const double root = first->time;
    window = kEventWindow / std::abs(path.SpeedAt(first->boundary, root));
    resume = root + window;
    first = ProbeAndSolve(path, earliest, resume, hold);
    if (!is_in_time()) return false;
    settled = std::abs(first->time - root) < 0.1 * window;
  }
  if (!settled) return false;

  // A collider can show a point only once it is inside. Its time is still that
  // of its root, wherever this part of the search began.
  for (double span = window;
       first.has_value() && first->time == earliest && earliest > 0;
       span *= 2) {
    earliest = std::max(earliest - span, 0.0);
    first = FirstCrossing(path, earliest, resume);
  }
  if (!is_in_time()) return false;
  first->time = std::min(first->time, latest);
  ListNeighbours(path, *first, earliest, resume, crossings);
  return true;
}

bool EventSearch::Search(StepPath& path, double earliest, double latest,
                         int depth, Holder hold,
                         std::vector<Crossing>& crossings) {
  const std::optional<Crossing> first =
      ProbeAndSolve(path, earliest, latest, hold);
  if (!status_.ok() || !path.status().ok()) return true;
  const auto search_part = [&](double from, double to) {
    return depth < kMaxDepth &&
           Search(path, from, to, depth + 1, hold, crossings);
  };

  std::optional<Boundary> missed;  // What to report if no probe confirms it.
  double resume = (earliest + latest) / 2;
  if (first.has_value()) {
    missed = *first->boundary;
    if (Confirm(path, first, earliest, latest, hold, resume, crossings))
      return true;
  } else {
    if (!unexplained_.has_value()) return false;
    if (depth == kMaxDepth) missed = unexplained_;
    if (search_part(earliest, resume)) return true;
  }
  if (resume >= latest) return false;
  if (search_part(resume, latest)) return true;
  if (missed.has_value() && IsContact(*missed) && !missed->closed &&
      path.SpeedAt(&*missed, latest) < -min_speed_)
    NoteSuddenContact(path.probe(), *missed);
  return false;
}

// RK4's inner stages would take a fast pair deep into contact, or through it.
void EventSearch::MuteSweptPairs(StepPath& path) {
  muted_.clear();
  for (const SweptPairs::Pair& pair : swept_.pairs()) {
    if (std::ranges::none_of(tracked_, [&](const Boundary& boundary) {
          return boundary.closed &&
                 std::ranges::is_permutation(boundary.feature.geom, pair.geom);
        })) {
      muted_.push_back(pair.geom);
    }
  }
  path.simulator()->Mute(muted_);
  if (!muted_.empty()) path.Invalidate();
}

void EventSearch::SelectSweptPairs(StepPath& path) {
  Simulator& probe = path.probe();
  path.MoveTo(path.duration());
  swept_.Select(probe.m(), path.start().qvel, probe.d(), path.duration());
}

absl::Status EventSearch::Scan(StepPath& path,
                               absl::FunctionRef<bool(double, double)> look) {
  Simulator& probe = path.probe();
  double earliest = 0;
  bool found = false;
  for (int sample = 0; !found && swept_.NextTime() < path.duration();
       ++sample) {
    if (sample == kMaxSweepSamples) {
      probe.reporter().Add(
          Note::Kind::kStockTiming,
          "geoms move too far in this step to be swept, and may tunnel");
      break;
    }
    const double time = swept_.NextTime();
    path.MoveTo(time);
    bool touches = false;
    MJGRAD_RETURN_IF_ERROR(TrapErrors(probe.d(), [&] {
      touches = swept_.Measure(probe.m(), probe.d(), time);
    }));
    found = touches && look(earliest, time);
    // Other pairs are seen by probes alone.
    if (touches) earliest = time;
  }
  if (!found) look(earliest, path.duration());
  status_.Update(path.status());
  return status_;
}

// Whether the step's two ends tell how fast its crossings are. If so, Screen
// and Find both go by that estimate, so a step and its derivative have the same
// events.
bool EventSearch::CanEstimate(const StepPath& path, double earliest,
                              double latest) const {
  return path.posed_start() != nullptr && !swept_.needs_exact_path() &&
         earliest == 0 && latest == path.duration();
}

// Takes the gap as quadratic over the step and the speed as linear.
bool EventSearch::MayCrossFast(StepPath& path, Boundary& boundary) const {
  const mjModel* m = path.probe().m();
  const mjData* end = path.probe().d();
  const double h = path.duration();
  const double sign = Orientation(boundary);
  const double first_gap = path.GapAt(&boundary, 0);
  const double last_gap = path.GapAt(&boundary, h);
  const std::optional<double> rate =
      GapRate(m, path.posed_start(), boundary, path.start().qvel.data());
  if (!rate.has_value() || sign * first_gap <= kOnBoundary ||
      sign * last_gap > 0)
    return true;
  const double first = *rate;
  const double last = *GapRate(m, end, boundary, end->qvel);
  const double slope = (last_gap - first_gap) / h;
  double share = 1;  // Of the step, at the crossing or just after.
  for (int halvings = 1; halvings <= 8; ++halvings) {
    const double sooner = share - 1.0 / (1 << halvings);
    if (sign * (first_gap + h * sooner * (first + sooner * (slope - first))) <
        0)
      share = sooner;
  }
  // Implicit damping bends the speed, most in the middle of the step.
  const double bend = 0.2 * share * (1 - share) * std::abs(last - first);
  return bend - sign * (first + share * (last - first)) > 0.99 * min_speed_;
}

bool EventSearch::IsSuspect(StepPath& path, double earliest, double latest) {
  Probe(path, earliest, latest);
  return unexplained_.has_value() ||
         std::ranges::any_of(candidates_, [&](Boundary& candidate) {
           return !CanEstimate(path, earliest, latest) ||
                  swept_.Has(candidate.feature.geom) ||
                  MayCrossFast(path, candidate);
         });
}

absl::StatusOr<bool> EventSearch::Screen(StepPath& path) {
  SelectSweptPairs(path);
  if (swept_.needs_exact_path()) return true;
  bool suspect = false;
  MJGRAD_RETURN_IF_ERROR(Scan(path, [&](double earliest, double latest) {
    return suspect = IsSuspect(path, earliest, latest);
  }));
  return suspect;
}

absl::Status EventSearch::Find(StepPath& path, Holder hold,
                               std::vector<Crossing>& crossings) {
  crossings.clear();
  SelectSweptPairs(path);
  if (path.probe().m()->opt.integrator == mjINT_RK4) MuteSweptPairs(path);
  return Scan(path, [&](double earliest, double latest) {
    // Most crossings are slow, and need no root.
    if (CanEstimate(path, earliest, latest) &&
        !IsSuspect(path, earliest, latest))
      return false;
    return Search(path, earliest, latest, 0, hold, crossings);
  });
}

}  // namespace mjgrad
