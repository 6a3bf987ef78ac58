#include "plugin/converged_step/nearby_boundaries.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "plugin/collision/explicit_pair.h"
#include "plugin/converged_step/near_bodies.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {
namespace {

bool IsTerrain(const mjModel* m, int geom) {
  return m->geom_type[geom] <= mjGEOM_HFIELD;
}

bool CanCollide(const mjModel* m, int geom) {
  return m->npair > 0 || mjcb_contactfilter != nullptr ||
         (m->geom_contype[geom] | m->geom_conaffinity[geom]) != 0;
}

// A sphere's spin leaves its surface where it is.
double SpinRadius(const mjModel* m, int geom) {
  return m->geom_type[geom] == mjGEOM_SPHERE ? 0 : m->geom_rbound[geom];
}

double JointTravel(const mjModel* m, int id, std::span<const double> travel) {
  const double* own = &travel[m->jnt_dofadr[id]];
  return m->jnt_type[id] == mjJNT_BALL ? own[0] + own[1] + own[2] : own[0];
}

double TendonTravel(const mjModel* m, const mjData* d, int id,
                    std::span<const double> travel) {
  double sum = 0;
  const int first = m->ten_J_rowadr[id];
  for (int k = first; k < first + m->ten_J_rownnz[id]; ++k)
    sum += std::abs(d->ten_J[k]) * travel[m->ten_J_colind[k]];
  return sum;
}

}  // namespace

double HalfThickness(const mjModel* m, int geom) {
  const double* half = m->geom_aabb + 6 * geom + 3;
  return IsTerrain(m, geom) ? 0 : std::min({half[0], half[1], half[2]});
}

std::optional<double> PairMargin(const mjModel* m, int first, int second) {
  const auto margin = [m](double own) {
    return Enabled(m, mjENBL_OVERRIDE) ? m->opt.o_margin : own;
  };
  if (const int pair = FindPair(m, first, second); pair >= 0)
    return margin(m->pair_margin[pair]);
  const bool compatible =
      mjcb_contactfilter != nullptr ||
      (m->geom_contype[first] & m->geom_conaffinity[second]) != 0 ||
      (m->geom_contype[second] & m->geom_conaffinity[first]) != 0;
  if (!compatible ||
      !BodiesMayCollide(m, m->geom_bodyid[first], m->geom_bodyid[second]))
    return std::nullopt;
  return margin(m->geom_margin[first] + m->geom_margin[second]);
}

void ForEachNearbyLimit(
    const mjModel* m, const mjData* d, std::span<const double> dof_travel,
    absl::FunctionRef<void(const Boundary&, double)> visit) {
  if (Disabled(m, mjDSBL_LIMIT) || Disabled(m, mjDSBL_CONSTRAINT)) return;
  const auto check = [&](Boundary::Kind kind, int id, bool two_sided,
                         double margin, double travel) {
    for (int side = two_sided ? -1 : 1; side <= 1; side += 2) {
      const double gap = LimitDistance(m, d, kind, id, side) - margin;
      if (dof_travel.empty() ? gap < 0 : gap <= travel)
        visit({.kind = kind, .id = id, .side = side}, gap);
    }
  };
  for (int id = 0; id < m->njnt; ++id) {
    if (!m->jnt_limited[id]) continue;
    check(Boundary::Kind::kJointLimit, id, m->jnt_type[id] != mjJNT_BALL,
          m->jnt_margin[id],
          dof_travel.empty() ? 0 : JointTravel(m, id, dof_travel));
  }
  for (int id = 0; id < m->ntendon; ++id) {
    if (!m->tendon_limited[id]) continue;
    check(Boundary::Kind::kTendonLimit, id, true, m->tendon_margin[id],
          dof_travel.empty() ? 0 : TendonTravel(m, d, id, dof_travel));
  }
}

Spatiald NearbyBoundaries::TwistAt(int move, int geom,
                                   const Vec3d& point) const {
  const int body = m_->geom_bodyid[geom];
  const auto& [angular, linear] = twists_[body][move];
  return {angular, AddCross(linear, angular, point - Origin(m_, d_, body))};
}

void NearbyBoundaries::Reset(const mjModel* m, const mjData* d,
                             std::span<const double> stride,
                             std::span<const double> bend) {
  m_ = m;
  d_ = d;
  dof_travel_.resize(m->nv);
  twists_.resize(m->nbody);
  for (int body = 1; body < m->nbody; ++body) {
    twists_[body] = twists_[m->body_parentid[body]];
    const int first = m->body_dofadr[body];
    for (int dof = first; dof < first + m->body_dofnum[body]; ++dof) {
      const Spatiald axis = LoadSpatial(d->cdof + 6 * dof);
      twists_[body][0] += stride[dof] * axis;
      twists_[body][1] += bend[dof] * axis;
      dof_travel_[dof] = std::abs(stride[dof]) + std::abs(bend[dof]);
    }
  }
  geom_travel_.assign(m->ngeom, 0);
  for (int geom = 0; geom < m->ngeom; ++geom) {
    for (int move = 0; move < 2 && CanCollide(m, geom); ++move) {
      const auto [angular, linear] =
          TwistAt(move, geom, LoadVec3(d->geom_xpos + 3 * geom));
      geom_travel_[geom] += Norm(linear) + Norm(angular) * SpinRadius(m, geom);
    }
  }
}

double NearbyBoundaries::RelativeTravel(std::span<const int, 2> geom,
                                        bool sliding) const {
  const bool first_is_large =
      IsTerrain(m_, geom[0]) ||
      m_->geom_rbound[geom[0]] >= m_->geom_rbound[geom[1]];
  const int large = geom[first_is_large ? 0 : 1];
  const int small = geom[first_is_large ? 1 : 0];
  const Vec3d center = LoadVec3(d_->geom_xpos + 3 * small);
  double shift = 0;
  double turn = 0;
  double frame_turn = 0;
  for (const int move : {0, 1}) {
    const Spatiald frame = TwistAt(move, large, center);
    const Spatiald own = TwistAt(move, small, center);
    shift += Norm(own.linear - frame.linear);
    turn += Norm(own.angular - frame.angular);
    frame_turn += Norm(frame.angular);
  }
  if (!sliding && m_->geom_type[large] == mjGEOM_PLANE) shift = 0;
  // The larger one's spin acts on an arm that changes on the way.
  return turn * SpinRadius(m_, small) + shift * (1 + frame_turn);
}

// Sweep and prune along x.
void NearbyBoundaries::ForEachPair(
    absl::FunctionRef<double(int)> reach, absl::FunctionRef<bool(int)> wanted,
    absl::FunctionRef<void(std::array<int, 2>, double)> visit) {
  const mjModel* m = m_;
  extents_.clear();
  for (int geom = 0; geom < m->ngeom; ++geom) {
    if (!CanCollide(m, geom)) continue;
    const double radius =
        m->geom_type[geom] == mjGEOM_PLANE
            ? mjMAXVAL
            : m->geom_rbound[geom] + m->geom_margin[geom] + reach(geom);
    extents_.push_back(
        {geom, wanted(geom), d_->geom_xpos[3 * geom] - radius, radius});
  }
  if (std::ranges::none_of(extents_, &Extent::wanted)) return;
  std::ranges::sort(extents_, {}, &Extent::low);
  for (auto a = extents_.begin(); a != extents_.end(); ++a) {
    const double high = a->low + 2 * a->radius;
    for (auto b = a + 1; b != extents_.end() && b->low <= high; ++b) {
      if (!(a->wanted || b->wanted) ||
          mju_dist3(d_->geom_xpos + 3 * a->geom, d_->geom_xpos + 3 * b->geom) >
              a->radius + b->radius)
        continue;
      std::array geom = {a->geom, b->geom};
      if (m->geom_type[geom[0]] > m->geom_type[geom[1]])
        std::swap(geom[0], geom[1]);
      const std::optional<double> margin = PairMargin(m, geom[0], geom[1]);
      if (margin.has_value() && !IsTerrain(m, geom[1])) visit(geom, *margin);
    }
  }
}

}  // namespace mjgrad
