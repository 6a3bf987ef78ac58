#include "plugin/collision/collider.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/status/status.h"
#include "plugin/collision/explicit_pair.h"
#include "plugin/collision/observed_contact.h"
#include "plugin/collision/tolerances.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

using ColliderTable =
    std::array<std::array<mjfCollision, mjNGEOMTYPES>, mjNGEOMTYPES>;

ColliderTable CopyColliders() noexcept {
  ColliderTable table;
  for (int i = 0; i < mjNGEOMTYPES; ++i) {
    std::copy_n(mjCOLLISIONFUNC[i], mjNGEOMTYPES, table[i].begin());
  }
  return table;
}

const ColliderTable kStockColliders = CopyColliders();

mjfCollision ColliderOf(const mjModel* m, const std::array<int, 2>& geom) {
  return mjCOLLISIONFUNC[m->geom_type[geom[0]]][m->geom_type[geom[1]]];
}

void SetGeomPose(const Pose<double>& pose, int geom, mjData* d) {
  Store(pose.position, d->geom_xpos + 3 * geom);
  for (int i = 0; i < 3; ++i)
    Store(pose.rotation.matrix.rows[i], d->geom_xmat + 9 * geom + 3 * i);
}

std::array<double, 7> Flattened(double distance, const Vec3d& position,
                                const Vec3d& normal) {
  return {distance,  position[0], position[1], position[2],
          normal[0], normal[1],   normal[2]};
}

// The depth changes as the surfaces approach at the point, and the point and
// the normal follow each geom by half.
std::array<double, 7> SlopeBetweenGeoms(const ObservedContact& contact,
                                        int coordinate) {
  const int side = coordinate / 6;
  const Vec3d axis = UnitVector(coordinate % 3);
  const bool turns = coordinate % 6 >= 3;
  const Vec3d velocity =
      turns ? Cross(axis, contact.position - contact.state[side].pose.position)
            : axis;
  return Flattened(-Dot(contact.Outward(side), velocity), 0.5 * velocity,
                   turns ? 0.5 * Cross(axis, contact.normal) : Vec3d());
}

}  // namespace

bool HasStockCollider(const mjModel* m, const std::array<int, 2>& geom) {
  return ColliderOf(m, geom) ==
         kStockColliders[m->geom_type[geom[0]]][m->geom_type[geom[1]]];
}

bool HasConvexCollider(const mjModel* m, const std::array<int, 2>& geom) {
  return ColliderOf(m, geom) == kStockColliders[mjGEOM_MESH][mjGEOM_MESH] &&
         !Disabled(m, mjDSBL_NATIVECCD);
}

double MarginPlusGap(const mjModel* m, const std::array<int, 2>& geom) {
  double margin = m->geom_margin[geom[0]] + m->geom_margin[geom[1]];
  double gap = m->geom_gap[geom[0]] + m->geom_gap[geom[1]];
  if (const int pair = FindPair(m, geom[0], geom[1]); pair >= 0) {
    margin = m->pair_margin[pair];
    gap = m->pair_gap[pair];
  }
  if (Enabled(m, mjENBL_OVERRIDE)) margin = m->opt.o_margin;
  return margin + gap;
}

// Adds the one-sided slope to each contact that does not jump on this side.
absl::Status ColliderDifferences::AddSide(const mjModel* m, mjData* d,
                                          int coordinate, double step) {
  const ObservedContact pair(m, d, first_);
  const int geom = pair.geom[coordinate / 6];
  const Pose<double>& nominal = pair.state[coordinate / 6].pose;
  Pose<double> pose = nominal;
  const Vec3d nudge = step * UnitVector(coordinate % 3);
  if (coordinate % 6 < 3) {
    pose.position += nudge;
  } else {
    pose.rotation = RotationExp(nudge) * pose.rotation;
  }
  int count = 0;
  SetGeomPose(pose, geom, d);
  const absl::Status status = TrapErrors(d, [&] {
    count = ColliderOf(m, pair.geom)(m, d, nudged_.data(), pair.geom[0],
                                     pair.geom[1], MarginPlusGap(m, pair.geom));
  });
  SetGeomPose(nominal, geom, d);

  for (int index = first_; index < end_; ++index) {
    const mjContact& own = d->contact[index];
    Slopes& slopes = slopes_[index - first_];
    // The collider may list the contacts in another order.
    const mjPreContact* nearest = nullptr;
    double least = kSteepestSlope * eps_;
    for (const mjPreContact& other : std::span(nudged_).first(count)) {
      const double change = Abs(other.dist - own.dist) +
                            mju_dist3(other.pos, own.pos) +
                            mju_dist3(other.normal, own.frame);
      if (change >= least) continue;
      least = change;
      nearest = &other;
    }
    slopes.jumps |= nearest == nullptr;
    if (nearest == nullptr) continue;
    const Numbers change = Flattened(
        nearest->dist - own.dist, LoadVec3(nearest->pos) - LoadVec3(own.pos),
        Normalized(LoadVec3(nearest->normal)) - LoadVec3(own.frame));
    mju_addToScl(slopes.by[coordinate].data(), change.data(), 1 / step,
                 change.size());
    ++slopes.sides[coordinate];
  }
  return status;
}

absl::Status ColliderDifferences::Trace(const mjModel* m, mjData* d, int index,
                                        const std::array<Pose<Var>, 2>& poses,
                                        ContactGeometry<Var>& contact) {
  const auto input = [&](int coordinate) {
    const Pose<Var>& pose = poses[coordinate / 6];
    return (coordinate % 6 < 3 ? pose.position
                               : pose.rotation.spin)[coordinate % 3];
  };
  const ObservedContact observed(m, d, index);
  if (index < first_ || index >= end_) {
    first_ = observed.FirstOfPair();
    for (end_ = index; observed.SamePair(end_);) ++end_;
    slopes_.assign(end_ - first_, {});
    nudged_.resize(std::max(
        mjMAXCONPAIR, mj_maxContact(m, observed.geom[0], observed.geom[1], 1)));
    for (int coordinate = 0; coordinate < kCoordinates; ++coordinate) {
      if (!input(coordinate).active()) continue;
      MJGRAD_RETURN_IF_ERROR(AddSide(m, d, coordinate, eps_));
      if (centered_ || std::ranges::any_of(slopes_, [&](const Slopes& slopes) {
            return slopes.sides[coordinate] == 0;
          })) {
        MJGRAD_RETURN_IF_ERROR(AddSide(m, d, coordinate, -eps_));
      }
    }
  }

  const Slopes& slopes = slopes_[index - first_];
  jumps_ = slopes.jumps;
  const Numbers values =
      Flattened(observed.distance, observed.position, observed.normal);
  std::array<Sum, 7> sums;
  for (int coordinate = 0; coordinate < kCoordinates; ++coordinate) {
    const int sides = slopes.sides[coordinate];
    const Numbers slope = sides > 0 ? slopes.by[coordinate]
                                    : SlopeBetweenGeoms(observed, coordinate);
    for (int i = 0; i < 7; ++i)
      sums[i].AddTangent(slope[i] / std::max(sides, 1), input(coordinate));
  }
  const auto traced = [&](int i) {
    return WithValue(values[i], sums[i].Total());
  };
  contact = {traced(0),
             {traced(1), traced(2), traced(3)},
             Normalized(Vec3v(traced(4), traced(5), traced(6))),
             {}};
  return absl::OkStatus();
}

}  // namespace mjgrad
