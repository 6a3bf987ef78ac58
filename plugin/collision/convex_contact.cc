#include "plugin/collision/convex_contact.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "plugin/collision/collider.h"
#include "plugin/collision/flush_contact.h"
#include "plugin/collision/polytope_contact.h"
#include "plugin/collision/prism_facet.h"
#include "plugin/collision/solid.h"
#include "plugin/collision/tolerances.h"
#include "plugin/collision/touch_measurement.h"
#include "plugin/collision/touch_search.h"
#include "plugin/mujoco_data/flags.h"

namespace mjgrad {
namespace {

// A margin leaves other pairs' contacts as they are. A height field rises by it
// and the geom swells by half of it, and MuJoCo reports the distance of those.
template <typename T>
SolidPair<T> SolidsOf(const mjModel* m, const ContactFeature& feature,
                      const GeomState<T>& first, const GeomState<T>& second) {
  SolidPair<T> solids = {Solid<T>(m, feature.geom[0], first),
                         Solid<T>(m, feature.geom[1], second)};
  solids[0].lift = feature.margin;
  solids[1].skin = feature.margin / 2;
  return solids;
}

// The poses of a MultiCCD retry: the geoms turn in opposite senses about a
// tangent of their first contact.
template <typename T>
SolidPair<T> Tilted(SolidPair<T> solids, const ContactGeometry<T>& first,
                    int retry) {
  if (retry == kUntilted) return solids;
  const T angle = retry % 2 == 0 ? -kRetryAngle : kRetryAngle;
  Rotation<T> turn = RotationExp(angle * ContactFrame(first)[1 + retry / 2]);
  for (Solid<T>& solid : solids) {
    Pose<T>& pose = solid.state.pose;
    pose = {first.position + turn * (pose.position - first.position),
            turn * pose.rotation};
    turn = Inverse(turn);
  }
  return solids;
}

// Keeps the touch that is most like MuJoCo's contact, among several prisms,
// retries or searches.
class Matcher {
 public:
  explicit Matcher(const ObservedContact& contact)
      : contact_(contact), normal_(contact.normal), scale_(contact.Scale()) {}

  // Calls attempt(radius) with ever wider radii, until a touch lies within one.
  template <typename Attempt>
  std::optional<FoundTouch> Widen(const Attempt& attempt) {
    // At isolated poses EPA finds the right depth but reverses the normal.
    for (const bool reversed : {false, true}) {
      normal_ = reversed ? -contact_.normal : contact_.normal;
      for (const SearchRadius& search : kSearches) {
        runner_up_ = std::numeric_limits<double>::infinity();
        attempt(SearchRadius{search.length * scale_, search.angle});
        if (best_ < search.length + search.angle) break;
      }
      if (found_) {
        found_->degenerate |= reversed;
        break;
      }
    }
    return found_;
  }

  // A retry, numbered from 0, does not report its own depth.
  void Try(const SolidPair<double>& solids, const SearchRadius& radius,
           int retry = -1) {
    const ContactGeometry<double> estimate = {
        contact_.distance, contact_.position, normal_, {}};
    const NearbyParts first(solids, 0, estimate, radius);
    if (first.parts().empty()) return;
    const NearbyParts second(solids, 1, estimate, radius);
    std::optional<FoundTouch> found =
        FindFlushTouch(solids, first, second, ParallelAngle(), scale_);
    if (!found) found = FindTouch(solids, first, second, scale_);
    if (!found) return;
    const ContactGeometry<double>& ours = found->contact;
    const double depth = Abs(ours.distance - contact_.distance);
    const double turn = Norm(ours.normal - normal_);
    if (depth > kDepthSlack * scale_ + contact_.m->opt.ccd_tolerance ||
        turn > kSearches.back().angle) {
      return;
    }
    const double shift = Norm(ours.position - contact_.position);
    const double mismatch = retry < 0
                                ? (shift + kDepthWeight * depth) / scale_ + turn
                                : shift / scale_ + kRetryNormalWeight * turn;
    if (retry != retry_) {
      runner_up_ = std::min(runner_up_, std::max(mismatch, best_));
    }
    if (mismatch < best_) {
      best_ = mismatch;
      found_ = found;
      retry_ = retry;
    }
  }

  int retry() const { return retry_; }

  // Another retry explains the contact nearly as well.
  bool ambiguous() const { return runner_up_ < kAmbiguousFit * best_; }

 private:
  // EPA cannot tell which end of a rounded part is lower until they differ by
  // its tolerance. On bare polytopes it is exact.
  double ParallelAngle() const {
    const int round = contact_.Type(contact_.Type(0) == mjGEOM_HFIELD ? 1 : 0);
    if (round >= mjGEOM_BOX) return kParallel;
    return Clip(kUnresolvedDepth * contact_.m->opt.ccd_tolerance / scale_,
                kParallel, kWidestParallel);
  }

  const ObservedContact& contact_;
  Vec3d normal_;
  double scale_;
  std::optional<FoundTouch> found_;
  int retry_ = -1;
  double best_ = std::numeric_limits<double>::infinity();
  double runner_up_ = std::numeric_limits<double>::infinity();
};

// The contact does not name its prism, so this tries those around its point.
void TryPrisms(const ObservedContact& contact, SolidPair<double> solids,
               const SearchRadius& radius, Matcher& matcher) {
  const mjModel* m = contact.m;
  const int field = m->geom_dataid[contact.geom[0]];
  const Vec3d point = contact.state[0].pose.ToLocal(contact.Witness(0));
  const int columns = m->hfield_ncol[field];
  const auto [left, right] = CellsNear(solids[0], 0, point, radius.length);
  const auto [near, far] = CellsNear(solids[0], 1, point, radius.length);
  for (int row = near; row <= far; ++row) {
    for (int column = left; column <= right; ++column) {
      const int node = row * columns + column;
      for (const int third : {node + columns, node + 1}) {
        solids[0].prism = {node, node + columns + 1, third};
        matcher.Try(solids, radius);
      }
    }
  }
}

std::optional<FoundTouch> MatchTouch(const ObservedContact& contact,
                                     const SolidPair<double>& solids) {
  Matcher matcher(contact);
  return matcher.Widen([&](const SearchRadius& radius) {
    if (contact.Type(0) == mjGEOM_HFIELD) {
      TryPrisms(contact, solids, radius, matcher);
    } else {
      matcher.Try(solids, radius);
    }
  });
}

bool IdentifyRetry(const ObservedContact& contact,
                   const SolidPair<double>& solids, ContactFeature& feature) {
  const std::optional<FoundTouch> first = MatchTouch(
      ObservedContact(contact.m, contact.d, contact.FirstOfPair()), solids);
  if (!first) return false;
  Matcher matcher(contact);
  const std::optional<FoundTouch> found =
      matcher.Widen([&](const SearchRadius& radius) {
        for (int retry = 0; retry < kNumRetries; ++retry) {
          matcher.Try(Tilted(solids, first->contact, retry), radius, retry);
        }
      });
  if (!found) return false;
  feature.kind = ContactKind::kConvexRetry;
  feature.choice[0] = matcher.retry();
  feature.touch = found->touch;
  feature.first_touch = first->touch;
  feature.degenerate =
      first->degenerate || found->degenerate || matcher.ambiguous();
  return true;
}

// Where MultiCCD finds no faces to clip, it keeps EPA's one contact.
bool IdentifyClippedOrSingle(const ObservedContact& contact,
                             const SolidPair<double>& solids,
                             ContactFeature& feature) {
  const bool clipped = IdentifyPolytopeContact(contact, feature);
  if ((clipped && !feature.approximate) || !contact.IsAlone()) {
    return clipped;
  }
  const std::optional<FoundTouch> found = MatchTouch(contact, solids);
  if (!found) return clipped;
  const bool exact = contact.Matches(found->contact);
  if (exact || !clipped) {
    feature = {.geom = feature.geom,
               .approximate = !exact,
               .degenerate = found->degenerate,
               .kind = ContactKind::kConvex,
               .touch = found->touch};
  }
  return true;
}

bool IsCurved(int type) {
  return type == mjGEOM_ELLIPSOID || type == mjGEOM_CYLINDER;
}

}  // namespace

bool IdentifyConvexContact(const ObservedContact& contact,
                           ContactFeature& feature) {
  const mjModel* m = contact.m;
  if (Disabled(m, mjDSBL_NATIVECCD)) return false;
  const double margin = MarginPlusGap(m, contact.geom);
  const bool field = contact.Type(0) == mjGEOM_HFIELD;
  feature.margin = field ? margin : 0;
  const SolidPair<double> solids =
      SolidsOf(m, feature, contact.state[0], contact.state[1]);
  if (contact.Type(0) >= mjGEOM_BOX && margin <= 0 &&
      !Disabled(m, mjDSBL_MULTICCD)) {
    return IdentifyClippedOrSingle(contact, solids, feature);
  }
  if (!field && contact.SamePair(contact.index - 1)) {
    if (!IdentifyRetry(contact, solids, feature)) return false;
  } else {
    const std::optional<FoundTouch> found = MatchTouch(contact, solids);
    if (field && contact.Type(1) >= mjGEOM_BOX && margin <= 0 &&
        !(found && contact.Matches(found->contact, kRoughlyExact)) &&
        IdentifyPrismFacet(contact, feature)) {
      return true;
    }
    if (!found) return false;
    feature.kind = ContactKind::kConvex;
    feature.touch = found->touch;
    feature.degenerate = found->degenerate;
  }
  // On a curved or inflated surface, agreement at one pose is only luck.
  feature.approximate = IsCurved(contact.Type(0)) ||
                        IsCurved(contact.Type(1)) || margin > 0 ||
                        !contact.ReproducedBy(feature);
  return true;
}

template <typename T>
ContactGeometry<T> EvaluateConvexContact(const mjModel* m,
                                         const ContactFeature& feature,
                                         const GeomState<T>& first,
                                         const GeomState<T>& second) {
  const SolidPair<T> solids = SolidsOf(m, feature, first, second);
  if (feature.kind == ContactKind::kConvex) {
    return MeasureAnyTouch(solids, feature.touch).contact;
  }
  // Retry choice[0] keeps its own point and normal, with the first depth.
  const ContactGeometry<T> pivot =
      MeasureAnyTouch(solids, feature.first_touch).contact;
  ContactGeometry<T> contact =
      MeasureAnyTouch(Tilted(solids, pivot, feature.choice[0]), feature.touch)
          .contact;
  contact.distance = pivot.distance;
  return contact;
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluateConvexContact);

}  // namespace mjgrad
