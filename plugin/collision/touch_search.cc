#include "plugin/collision/touch_search.h"

#include <mujoco/mujoco.h>

#include <array>
#include <limits>
#include <optional>

#include "plugin/collision/tolerances.h"
#include "plugin/collision/touch_measurement.h"

namespace mjgrad {
namespace {

// Whether `touch` is as deep as `best` but would move differently. A mesh's tie
// at one point is usually a crease within a flat face.
bool IsKink(const SolidPair<double>& solids, const Touch& touch,
            const ContactGeometry<double>& contact, const FoundTouch& best,
            double scale) {
  if (Abs(contact.distance - best.contact.distance) > kExact) return false;
  if (Norm(contact.position - best.contact.position) > kSamePoint * scale)
    return true;
  for (int side = 0; side < 2; ++side) {
    if (solids[side].type != mjGEOM_MESH &&
        touch.part[side].shape != best.touch.part[side].shape) {
      return true;
    }
  }
  return false;
}

// Starts later solves from this solution.
Touch Reseeded(const SolidPair<double>& solids, Touch touch,
               const TouchMeasurement<double>& measured) {
  touch.local =
      Unrotate(solids[0].state.pose.rotation, measured.contact.normal);
  for (int side = 0; side < 2; ++side) {
    if (touch.part[side].shape != PartShape::kCircle) continue;
    const Vec3d point = solids[side].state.pose.ToLocal(measured.point[side]);
    touch.part[side].angle = static_cast<float>(Atan2(point[1], point[0]));
  }
  return touch;
}

}  // namespace

double Violation(const SolidPair<double>& solids, const Touch& touch,
                 const TouchMeasurement<double>& measured, double limit) {
  std::array<Vec3d, 2> point;
  double error = 0;
  for (int side = 0; side < 2; ++side) {
    point[side] = solids[side].state.pose.ToLocal(measured.point[side]);
    error += Overhang(solids[side], touch.part[side], point[side]);
  }
  const Vec3d& normal = measured.contact.normal;
  for (int side = 0; side < 2 && error <= limit; ++side) {
    const Solid<double>& solid = solids[side];
    const Vec3d outward =
        Unrotate(solid.state.pose.rotation, side == 0 ? normal : -normal);
    error += Extent(solid, outward) - Dot(outward, point[side]) -
             solid.Radius(touch.part[side]);
  }
  return error;
}

double Roughness(const SolidPair<double>& solids, double scale) {
  for (const Solid<double>& solid : solids) {
    if (solid.type == mjGEOM_MESH)
      scale = Max(scale, solid.m->geom_rbound[solid.geom]);
  }
  return kMeshRoughness * scale;
}

std::optional<FoundTouch> FindTouch(const SolidPair<double>& solids,
                                    const NearbyParts& first,
                                    const NearbyParts& second, double scale) {
  const double slack = Roughness(solids, scale);
  std::optional<FoundTouch> best;
  double best_error = 0;
  double best_merit = -std::numeric_limits<double>::infinity();
  const auto consider = [&](const Part& a, const Part& b) {
    const int dimensions = FlatDimension(a) + FlatDimension(b);
    if (dimensions > 2) return;
    const Touch touch{{a, b}, first.outward()};
    const TouchMeasurement<double> measured = MeasureTouch(solids, touch);
    if (!measured.solved) return;
    const double error = Violation(solids, touch, measured, slack);
    if (!(error <= slack)) return;
    const double merit = measured.contact.distance - error +
                         kFacePreference * slack * dimensions;
    const bool tied = best && error < kExact && best_error < kExact &&
                      IsKink(solids, touch, measured.contact, *best, scale);
    if (merit > best_merit) {
      best_merit = merit;
      best_error = error;
      best = {Reseeded(solids, touch, measured), measured.contact, tied};
    } else if (tied) {
      best->degenerate = true;
    }
  };
  // A rim costs Newton's method, and most where it is not the part that
  // touches. So rims come last, and not at all if the estimate is explained.
  for (const bool rims : {false, true}) {
    if (best && best_error < kExact &&
        Norm(best->touch.local - first.outward()) < kFlushSearch.angle) {
      break;
    }
    for (const Part& a : first.parts()) {
      for (const Part& b : second.parts()) {
        if (rims ==
            (a.shape == PartShape::kCircle || b.shape == PartShape::kCircle))
          consider(a, b);
      }
    }
  }
  return best;
}

}  // namespace mjgrad
