#include "plugin/collision/flush_contact.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "plugin/collision/collider.h"
#include "plugin/collision/convex_contact.h"
#include "plugin/collision/observed_contact.h"
#include "plugin/collision/tolerances.h"

namespace mjgrad {
namespace {

// The sine of the angle between two flat parts.
double Tilt(const SolidPair<double>& solids, const Touch& touch) {
  const auto direction = [&](int side) {
    return solids[side].state.pose.rotation *
           solids[side].Direction(touch.part[side]);
  };
  return touch.part[0].shape == touch.part[1].shape
             ? Norm(Cross(direction(0), direction(1)))
             : Abs(Dot(direction(0), direction(1)));
}

// Pins the estimate on the part that ends sooner.
void PinToNearerBoundary(const SolidPair<double>& solids,
                         const std::array<const NearbyParts*, 2>& nearby,
                         Touch& touch) {
  std::array<Vec3d, 2> point;
  std::array<double, 2> clearance{};
  for (int side = 0; side < 2; ++side) {
    point[side] = nearby[side]->WitnessUnder(touch.part[side]);
    clearance[side] = Clearance(solids[side], touch.part[side], point[side]);
  }
  const int side = clearance[0] <= clearance[1] ? 0 : 1;
  const Solid<double>& solid = solids[side];
  Part& part = touch.part[side];
  const Vec3d origin = solid.Vertex(part.vertex[0]);
  const Vec3d direction = solid.Direction(part);
  const double along = Dot(direction, point[side] - origin);
  part.pinned = true;
  touch.local = solid.Pin(part.shape == PartShape::kLine
                              ? AddScaled(origin, along, direction)
                              : AddScaled(point[side], -along, direction));
}

std::optional<Touch> PinIfFlush(const SolidPair<double>& solids,
                                const ObservedContact& contact) {
  const ContactGeometry<double> estimate = {
      contact.distance, contact.position, contact.normal, {}};
  const double scale = contact.Scale();
  const SearchRadius radius = {kFlushSearch.length * scale, kFlushSearch.angle};
  const NearbyParts first(solids, 0, estimate, radius);
  if (std::ranges::none_of(first.parts(), FlatDimension)) return {};
  const std::optional<FoundTouch> found =
      FindFlushTouch(solids, first, NearbyParts(solids, 1, estimate, radius),
                     kFlushAngle, scale);
  if (!found || Norm(found->contact.normal - contact.normal) > radius.angle)
    return {};
  return found->touch;
}

}  // namespace

template <typename T>
TouchMeasurement<T> MeasureAnyTouch(const SolidPair<T>& solids,
                                    const Touch& touch) {
  const int side = touch.part[0].pinned ? 0 : 1;
  if (!touch.part[side].pinned) return MeasureTouch(solids, touch);
  const auto direction = [&](int i) {
    return solids[i].state.pose.rotation *
           solids[i].StrainedDirection(touch.part[i]);
  };
  const int other = 1 - side;
  TouchMeasurement<T> out;
  out.point[side] =
      solids[side].state.pose.ToWorld(solids[side].Unpin(touch.local));
  out.point[other] = solids[other].state.pose.ToWorld(
      solids[other].Vertex(touch.part[other].vertex[0]));
  int plane = other;
  if (touch.part[other].shape == PartShape::kLine) {
    // The pin says only where along the line, which is free to roll across.
    const Vec3<T> axis = direction(other);
    out.point[other] = AddScaled(
        out.point[other], Dot(axis, out.point[side] - out.point[other]), axis);
    plane = touch.part[side].shape == PartShape::kPlane ? side : -1;
  }
  const Vec3<T> offset = out.point[1] - out.point[0];
  ContactGeometry<T>& contact = out.contact;
  contact.normal = plane < 0    ? Normalized(offset)
                   : plane == 0 ? direction(0)
                                : -direction(1);
  contact.distance = Dot(contact.normal, offset);
  if (plane >= 0) {
    out.point[plane] = AddScaled(
        out.point[1 - plane], plane == 0 ? -contact.distance : contact.distance,
        contact.normal);
  }
  AddRadii(solids, touch, out);
  return out;
}

template TouchMeasurement<double> MeasureAnyTouch(const SolidPair<double>&,
                                                  const Touch&);
template TouchMeasurement<Var> MeasureAnyTouch(const SolidPair<Var>&,
                                               const Touch&);

std::optional<FoundTouch> FindFlushTouch(const SolidPair<double>& solids,
                                         const NearbyParts& first,
                                         const NearbyParts& second,
                                         double angle, double scale) {
  // The far end of a part may lie this much deeper than the pin.
  const double* bound = solids[0].m->geom_rbound;
  const double slack =
      kSearches[0].length * scale +
      2 * angle * std::max(bound[solids[0].geom], bound[solids[1].geom]);
  const double preference = kFacePreference * Roughness(solids, scale);
  std::optional<FoundTouch> best;
  double best_merit = -std::numeric_limits<double>::infinity();
  for (const Part& a : first.parts()) {
    for (const Part& b : second.parts()) {
      Touch touch{{a, b}, {}};
      if (FlatDimension(a) == 0 || FlatDimension(b) == 0 ||
          Tilt(solids, touch) >= angle) {
        continue;
      }
      PinToNearerBoundary(solids, {&first, &second}, touch);
      const TouchMeasurement<double> measured = MeasureAnyTouch(solids, touch);
      const double error = Violation(solids, touch, measured, slack);
      const double merit = measured.contact.distance - error +
                           preference * (FlatDimension(a) + FlatDimension(b));
      if (error <= slack && merit > best_merit) {
        best_merit = merit;
        best = {touch, measured.contact, /*degenerate=*/true};
      }
    }
  }
  return best;
}

std::optional<ContactFeature> IdentifyFlushContact(const mjModel* m,
                                                   const mjData* d, int index) {
  const std::array geom = {d->contact[index].geom[0],
                           d->contact[index].geom[1]};
  if (geom[0] < 0 || geom[1] < 0 || !HasConvexCollider(m, geom)) return {};
  const ObservedContact contact(m, d, index);
  // MuJoCo clips the faces of bare polytopes, exactly, and does not retry.
  if (contact.IsAlone() ||
      (contact.Type(0) >= mjGEOM_BOX && MarginPlusGap(m, geom) <= 0)) {
    return {};
  }
  const SolidPair<double> solids = {Solid(m, geom[0], contact.state[0]),
                                    Solid(m, geom[1], contact.state[1])};
  const std::optional<Touch> touch = PinIfFlush(solids, contact);
  if (!touch) return {};
  ContactFeature feature{.geom = geom,
                         .approximate = true,
                         .degenerate = true,
                         .kind = ContactKind::kConvex,
                         .touch = *touch};
  const int first = contact.FirstOfPair();
  const bool resists_tilt = contact.SamePair(first + kNumRetries) ||
                            Tilt(solids, *touch) > kLeaningAngle;
  if (index == first || resists_tilt) return feature;
  const std::optional<Touch> deepest =
      PinIfFlush(solids, ObservedContact(m, d, first));
  if (!deepest) return {};
  feature.kind = ContactKind::kConvexRetry;
  feature.choice[0] = kUntilted;
  feature.first_touch = *deepest;
  return feature;
}

}  // namespace mjgrad
