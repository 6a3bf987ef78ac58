#include "plugin/impact/crossings.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/field_corners.h"
#include "plugin/collision/landing_corners.h"
#include "plugin/impact/advice.h"
#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {

void Crossings::Reset(const SearchContext& context) {
  context_ = &context;
  tracked_.clear();
  points_.clear();
  lasting_.clear();
  ignored_.clear();
  num_held_ = 0;
}

void Crossings::Hold(const Boundary& boundary) {
  tracked_.push_back(boundary);
  points_.push_back(
      IsContact(boundary)
          ? GeometryAt(context_->m, context_->start, boundary.feature).position
          : Vec3d());
  ++num_held_;
}

void Crossings::TrackRow(int row) {
  const mjData* d = context_->start;
  const bool limit = row < d->ne + d->nf + d->nl;
  if (!limit && IsTracked(d->contact[d->efc_id[row]])) return;
  const std::optional<Boundary> boundary = BoundaryOfRow(context_->m, d, row);
  if (boundary.has_value() && FindSame(context_->m, d, held(), *boundary) < 0)
    tracked_.push_back(*boundary);
}

bool Crossings::IsTracked(const mjContact& contact) const {
  for (std::size_t k = 0; k < points_.size(); ++k) {
    if (IsSamePoint(context_->m, contact, tracked_[k].feature, points_[k]))
      return true;
  }
  return false;
}

void Crossings::Begin(double time) {
  const mjModel* m = context_->m;
  time_ = time;
  found_.clear();
  unexplained_.reset();
  points_.resize(tracked_.size());
  for (std::size_t k = 0; k < tracked_.size(); ++k) {
    const Boundary& boundary = tracked_[k];
    if (IsContact(boundary)) {
      const auto geometry = GeometryAt(m, context_->posed, boundary.feature);
      points_[k] = geometry.position;
      if ((geometry.distance < Margin(m, boundary)) == boundary.closed)
        continue;
    }
    Consider(boundary, /*swept=*/false);
  }
}

void Crossings::AddContact(int index, bool swept, bool all_corners) {
  const mjModel* m = context_->m;
  const mjData* d = context_->posed;
  const mjContact& contact = d->contact[index];
  const bool last_of_pair =
      index + 1 == d->ncon ||
      !std::ranges::equal(d->contact[index + 1].geom, contact.geom);
  const bool on_field = m->geom_type[contact.geom[0]] == mjGEOM_HFIELD;
  const bool adds_corners = last_of_pair && (on_field || all_corners);
  if ((!adds_corners && IsTracked(contact)) ||
      std::ranges::count(ignored_, std::to_array(contact.geom)) > 0)
    return;
  const std::optional<ContactFeature> feature = IdentifyContact(m, d, index);
  if (!feature.has_value()) {
    NoteUntimedContact(m, contact, *context_->reporter);
    return;
  }
  const auto add = [&](const ContactFeature& point) {
    Boundary boundary = {.feature = point, .contact = contact};
    SetGeometry(GeometryAt(m, d, point), boundary.contact);
    const auto is_same = [&](const Crossing& other) {
      return IsSamePoint(m, boundary.contact, other.boundary.feature,
                         LoadVec3(other.boundary.contact.pos));
    };
    if (!IsTracked(boundary.contact) && std::ranges::none_of(found_, is_same))
      Consider(boundary, swept);
  };
  add(*feature);
  if (!adds_corners) return;
  if (all_corners && context_->IsImpact({.feature = *feature})) {
    ForEachLandingCorner(m, d, contact, *feature, add);
  } else {
    ForEachSunkenCorner(m, d, *feature, add);
  }
}

void Crossings::AddLimit(const Boundary& limit) {
  if (FindSame(context_->m, context_->posed, tracked_, limit) < 0)
    Consider(limit, /*swept=*/false);
}

bool Crossings::IsAlone(std::array<int, 2> geom) const {
  return !Lasts(geom) &&
         std::ranges::none_of(tracked_, [&](const Boundary& other) {
           return other.feature.geom == geom;
         });
}

void Crossings::SetUnexplained(const Boundary& boundary) {
  if (IsContact(boundary) && IsAlone(boundary.feature.geom))
    unexplained_ = boundary;
}

void Crossings::Consider(const Boundary& boundary, bool swept) {
  const SearchContext& context = *context_;
  const double min_speed = context.settings.min_speed;
  const double gap = context.Ahead(context.posed, boundary);
  if (gap > 0) return;
  const double speed = context.Approach(context.posed, boundary);
  const double first_gap = swept ? 0 : context.Ahead(context.start, boundary);
  if (swept ? speed <= min_speed : first_gap < -toi::kUndecided) {
    if (std::abs(speed) > min_speed) SetUnexplained(boundary);
    return;
  }
  if (swept) {
    found_.push_back({boundary, RootFinder(time_, gap, -speed, time_)});
    return;
  }
  const double first_speed = context.Approach(context.start, boundary);
  RootFinder root(0, first_gap, -first_speed, time_);
  root.Add(time_, gap);
  const double share = root.time() / time_;
  const double change = speed - first_speed;
  const double bend = 4 * toi::kBend * share * (1 - share) * std::abs(change);
  if (first_speed + share * change + bend > min_speed)
    found_.push_back({boundary, root});
}

}  // namespace mjgrad
