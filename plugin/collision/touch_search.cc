#include "plugin/collision/touch_search.h"

#include <mujoco/mujoco.h>

#include <array>
#include <limits>
#include <optional>

#include "plugin/collision/observed_contact.h"
#include "plugin/collision/touch_measurement.h"

namespace mjgrad {
namespace {

// Flat parts at a smaller angle count as parallel. Across 10 cm, they part by
// less than MuJoCo's default ccd_tolerance.
constexpr double kParallel = 1e-5;

// Mesh vertices are floats, so a hull is convex only to about this share of its
// size, and its flat faces have creases of about this angle.
constexpr double kRoughness = 1e-6;

int FlatDimension(const Part& part) {
  if (part.shape == PartShape::kPlane) return 2;
  return part.shape == PartShape::kLine ? 1 : 0;
}

class Search {
 public:
  Search(const SolidPair<double>& solids,
         const ContactGeometry<double>& estimate, double scale)
      : solids_(solids), scale_(scale), estimate_(estimate.position) {
    for (int side = 0; side < 2; ++side) {
      const Pose<double>& pose = solids[side].state.pose;
      const Vec3d outward = side == 0 ? estimate.normal : -estimate.normal;
      outward_[side] = Unrotate(pose.rotation, outward);
      witness_[side] = pose.ToLocal(
          AddScaled(estimate.position, -0.5 * estimate.distance, outward));
    }
  }

  NearbyParts Nearby(int side, const SearchRadius& radius) const {
    return {solids_[side], witness_[side], outward_[side], radius};
  }

  void Consider(const Part& first, const Part& second) {
    Touch touch{{first, second}, outward_[0]};
    const int dimensions = FlatDimension(first) + FlatDimension(second);
    if (FlatDimension(first) > 0 && FlatDimension(second) > 0) {
      if (AreParallel(touch)) {
        ConsiderPinned(touch);
        return;
      }
      if (dimensions > 2) return;
    }
    const TouchMeasurement<double> measured = MeasureTouch(solids_, touch);
    if (!measured.solved) return;
    const double slack = kRoughness * scale_;
    const double error = Violation(touch, measured, FlatSlack());
    if (error <= FlatSlack()) ConsiderEnd(touch, measured, error);
    if (!(error <= slack)) return;

    // A face beats the creases within it, whose curvature no step could see.
    const double merit =
        measured.contact.distance - error + 0.05 * slack * dimensions;
    const bool tied = best_ && error < kExact && best_error_ < kExact &&
                      IsKink(touch, measured.contact);
    if (merit > best_merit_) {
      best_merit_ = merit;
      best_error_ = error;
      best_ = {Reseeded(touch, measured), measured.contact, tied};
    } else if (tied) {
      best_->degenerate = true;
    }
  }

  std::optional<FoundTouch> Result() const {
    if (pinned_ && (!best_ || best_->contact.distance <
                                  pinned_->contact.distance + FlatSlack())) {
      return IsPinnedAtEnd() ? end_ : pinned_;
    }
    return best_;
  }

 private:
  // How far parallel parts may be from touching everywhere.
  double FlatSlack() const { return 4 * kParallel * scale_; }

  bool AreParallel(const Touch& touch) const {
    const auto direction = [&](int side) {
      return solids_[side].state.pose.rotation *
             solids_[side].Direction(touch.part[side]);
    };
    const double sine = touch.part[0].shape == touch.part[1].shape
                            ? Norm(Cross(direction(0), direction(1)))
                            : Abs(Dot(direction(0), direction(1)));
    return sine < kParallel;
  }

  // MuJoCo's point on a line of contact is often one of its ends. That moves
  // with the edge or rim that makes it, which may be on either geom.
  void ConsiderEnd(const Touch& touch, const TouchMeasurement<double>& measured,
                   double error) {
    if (error >= end_error_ ||
        Norm(measured.contact.position - estimate_) > 1e-2 * scale_)
      return;
    end_error_ = error;
    end_ = {Reseeded(touch, measured), measured.contact, true};
  }

  bool IsPinnedAtEnd() const {
    const auto& [first, second] = pinned_->touch.part;
    return (first.shape == PartShape::kLine ||
            second.shape == PartShape::kLine) &&
           end_ &&
           Norm(end_->contact.position - pinned_->contact.position) <
               1e-3 * scale_;
  }

  // Pins the line against a plane, and otherwise the smaller geom.
  void ConsiderPinned(Touch touch) {
    const double* bound = solids_[0].m->geom_rbound;
    int side = bound[solids_[0].geom] < bound[solids_[1].geom] ? 0 : 1;
    if (touch.part[0].shape != touch.part[1].shape) {
      side = touch.part[0].shape == PartShape::kLine ? 0 : 1;
    }
    const Solid<double>& solid = solids_[side];
    Part& part = touch.part[side];
    const Vec3d origin = solid.Vertex(part.vertex[0]);
    const Vec3d direction = solid.Direction(part);
    const Vec3d point =
        AddScaled(witness_[side], -solid.Radius(part), outward_[side]);
    const double along = Dot(direction, point - origin);
    touch.local = solid.Pin(part.shape == PartShape::kLine
                                ? AddScaled(origin, along, direction)
                                : AddScaled(point, -along, direction));
    part.pinned = true;
    const TouchMeasurement<double> measured = MeasureTouch(solids_, touch);
    // The estimate may lie a little beyond the parts' boundaries.
    const double slack = 100 * FlatSlack();
    const double error = Violation(touch, measured, slack);
    if (!measured.solved || !(error <= slack)) return;
    const double merit = measured.contact.distance - error;
    if (merit > pinned_merit_) {
      pinned_merit_ = merit;
      pinned_ = {touch, measured.contact, true};
    }
  }

  // How far the points lie beyond their parts, plus how far the solids reach
  // past them along the normal. Stops early once above `limit`.
  double Violation(const Touch& touch, const TouchMeasurement<double>& measured,
                   double limit) const {
    std::array<Vec3d, 2> point;
    double error = 0;
    for (int side = 0; side < 2; ++side) {
      point[side] = solids_[side].state.pose.ToLocal(measured.point[side]);
      error += Overhang(solids_[side], touch.part[side], point[side]);
    }
    const Vec3d& normal = measured.contact.normal;
    for (int side = 0; side < 2 && error <= limit; ++side) {
      const Solid<double>& solid = solids_[side];
      const Vec3d outward =
          Unrotate(solid.state.pose.rotation, side == 0 ? normal : -normal);
      error += Extent(solid, outward) - Dot(outward, point[side]) -
               solid.Radius(touch.part[side]);
    }
    return error;
  }

  // Whether `touch` is as deep as the best one but would move differently. A
  // mesh's tie at one point is usually a crease within a flat face.
  bool IsKink(const Touch& touch,
              const ContactGeometry<double>& contact) const {
    if (Abs(contact.distance - best_->contact.distance) > kExact) return false;
    if (Norm(contact.position - best_->contact.position) > 1e-3 * scale_) {
      return true;
    }
    for (int side = 0; side < 2; ++side) {
      if (solids_[side].type != mjGEOM_MESH &&
          touch.part[side].shape != best_->touch.part[side].shape) {
        return true;
      }
    }
    return false;
  }

  // Starts later solves from this solution.
  Touch Reseeded(Touch touch, const TouchMeasurement<double>& measured) const {
    touch.local =
        Unrotate(solids_[0].state.pose.rotation, measured.contact.normal);
    for (int side = 0; side < 2; ++side) {
      if (touch.part[side].shape != PartShape::kCircle) continue;
      const Vec3d point =
          solids_[side].state.pose.ToLocal(measured.point[side]);
      touch.part[side].angle = static_cast<float>(Atan2(point[1], point[0]));
    }
    return touch;
  }

  const SolidPair<double>& solids_;
  double scale_;
  Vec3d estimate_;                // Of the contact's position.
  std::array<Vec3d, 2> witness_;  // Each in its solid's frame.
  std::array<Vec3d, 2> outward_;
  std::optional<FoundTouch> best_;
  std::optional<FoundTouch> pinned_;
  std::optional<FoundTouch> end_;
  double best_error_ = 0;
  double end_error_ = std::numeric_limits<double>::infinity();
  double best_merit_ = -std::numeric_limits<double>::infinity();
  double pinned_merit_ = -std::numeric_limits<double>::infinity();
};

}  // namespace

std::optional<FoundTouch> FindTouch(const SolidPair<double>& solids,
                                    const ContactGeometry<double>& estimate,
                                    const SearchRadius& radius, double scale) {
  Search search(solids, estimate, scale);
  const NearbyParts first = search.Nearby(0, radius);
  if (first.parts().empty()) return std::nullopt;
  const NearbyParts second = search.Nearby(1, radius);
  for (const Part& a : first.parts()) {
    for (const Part& b : second.parts()) search.Consider(a, b);
  }
  return search.Result();
}

}  // namespace mjgrad
