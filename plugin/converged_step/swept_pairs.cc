#include "plugin/converged_step/swept_pairs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/explicit_pair.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/near_bodies.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

bool IsTerrain(const mjModel* m, int geom) {
  return m->geom_type[geom] <= mjGEOM_HFIELD;
}

// A lower bound on the pair's gap, up to `reach`.
double Clearance(const mjModel* m, mjData* d, const SweptPair& pair,
                 double reach) {
  const auto [first, second] = pair.geom;
  const Vec3d offset = GeomStateOf(m, d, first)
                           .pose.ToLocal(LoadVec3(d->geom_xpos + 3 * second));
  // From the second's bounding sphere to the first's bounding box.
  const double* box = m->geom_aabb + 6 * first;
  Vec3d outside;
  for (int k = 0; k < 3; ++k)
    outside[k] = std::max(std::abs(offset[k] - box[k]) - box[3 + k], 0.0);
  const double bound = Norm(outside) - m->geom_rbound[second] - pair.margin;
  if (bound >= reach || m->geom_type[first] == mjGEOM_HFIELD) return bound;
  return mj_geomDistance(m, d, first, second, reach + pair.margin, nullptr) -
         pair.margin;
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

bool MeasureSweptPairs(const mjModel* m, mjData* d, double time,
                       std::span<SweptPair> pairs) {
  bool touches = false;
  for (SweptPair& pair : pairs) {
    // Taking a pair up to half a stride early lets many share one pose.
    if (pair.next_time > time + pair.stride / 2) continue;
    const double gap =
        Clearance(m, d, pair, pair.speed * (pair.last_time - time));
    touches |= gap < 0;
    pair.next_time = time + pair.stride + std::max(gap, 0.0) / pair.speed;
    if (pair.next_time >= pair.last_time) pair.next_time = mjMAXVAL;
  }
  return touches;
}

// The smaller geom's speed, as the larger one sees it.
double SweptPairs::Speed(std::span<const int, 2> geom, bool sliding) const {
  const bool first_is_large =
      IsTerrain(m_, geom[0]) ||
      m_->geom_rbound[geom[0]] >= m_->geom_rbound[geom[1]];
  const int large = geom[first_is_large ? 0 : 1];
  const int small = geom[first_is_large ? 1 : 0];
  const Vec3d center = LoadVec3(end_->geom_xpos + 3 * small);
  double speed = 0;
  for (const BodyTwists& twists : twists_) {
    const Spatiald frame = twists.At(large, center);
    const Spatiald own = twists.At(small, center);
    // The larger one's spin acts on an arm that changes during the step.
    const double shift =
        Norm(own.linear - frame.linear) * (1 + duration_ * Norm(frame.angular));
    const double turn =
        Norm(own.angular - frame.angular) * BodyTwists::SpinRadius(m_, small);
    const bool shifts = sliding || m_->geom_type[large] != mjGEOM_PLANE;
    speed = std::max(speed, turn + (shifts ? shift : 0));
  }
  return toi::kSpeedSafety * speed;
}

// As the geoms turn or slide, their normal turns into their motion.
double SweptPairs::GapSpeed(const mjData* d, const mjContact& contact,
                            double time) const {
  double along = 0;
  for (const std::vector<double>& rates : rates_) {
    along = std::max(
        along, std::abs(PartingSpeed(m_, d, contact.geom, LoadVec3(contact.pos),
                                     LoadVec3(contact.frame), rates.data())));
  }
  const double speed = Speed(contact.geom);
  const double size = PairSize(m_, {.geom = std::to_array(contact.geom)});
  return toi::kSpeedSafety * along + speed * std::min(speed * time / size, 1.0);
}

// Nothing can shift through a plane and come out again.
void SweptPairs::Consider(int first, int second) {
  if (m_->geom_type[first] > m_->geom_type[second]) std::swap(first, second);
  const std::optional<double> margin = PairMargin(m_, first, second);
  if (IsTerrain(m_, second) || !margin.has_value()) return;
  SweptPair pair = {{first, second}, *margin};
  const double unseen =
      toi::kStride * (HalfThickness(m_, first) + HalfThickness(m_, second));
  if (Speed(pair.geom, /*sliding=*/false) * duration_ <= unseen) return;
  pair.speed = Speed(pair.geom);
  pair.next_time = pair.stride = unseen / Speed(pair.geom, /*sliding=*/false);
  const double gap = Clearance(m_, end_, pair, pair.speed * duration_);
  pair.last_time = duration_ - std::max(gap, 0.0) / pair.speed;
  if (pair.next_time < pair.last_time) pairs_.push_back(pair);
}

absl::Status SweptPairs::Select(const mjModel* m, const double* start_qvel,
                                mjData* end, double duration) {
  m_ = m;
  end_ = end;
  duration_ = duration;
  pairs_.clear();
  extents_.clear();
  if (Disabled(m, mjDSBL_CONTACT) || Disabled(m, mjDSBL_CONSTRAINT))
    return absl::OkStatus();
  // Along the path of a semi-implicit step, q̇ runs from v₀ to 2 v₁ − v₀.
  rates_[0].assign(start_qvel, start_qvel + m->nv);
  rates_[1].resize(m->nv);
  for (int i = 0; i < m->nv; ++i)
    rates_[1][i] = 2 * end->qvel[i] - start_qvel[i];
  for (const int k : {0, 1}) twists_[k].Reset(m, end, rates_[k]);
  for (int geom = 0; geom < m->ngeom; ++geom) {
    const bool collides = m->npair > 0 || m->geom_contype[geom] != 0 ||
                          m->geom_conaffinity[geom] != 0;
    if (!collides || m->geom_type[geom] == mjGEOM_SDF) continue;
    const double travel =
        toi::kSpeedSafety * duration *
        std::max(twists_[0].Travel(geom), twists_[1].Travel(geom));
    const double reach =
        m->geom_type[geom] == mjGEOM_PLANE
            ? mjMAXVAL
            : m->geom_rbound[geom] + m->geom_margin[geom] + travel;
    const double x = end->geom_xpos[3 * geom];
    extents_.push_back({geom, travel > toi::kStride * HalfThickness(m, geom),
                        x - reach, x + reach});
  }
  if (std::ranges::none_of(extents_, &Extent::fast)) return absl::OkStatus();

  std::ranges::sort(extents_, {}, &Extent::low);
  return TrapErrors(end, [&] {
    for (auto a = extents_.begin(); a != extents_.end(); ++a) {
      for (auto b = a + 1; b != extents_.end() && b->low <= a->high; ++b) {
        const double reach = (a->high - a->low + b->high - b->low) / 2;
        if ((a->fast || b->fast) &&
            mju_dist3(end->geom_xpos + 3 * a->geom,
                      end->geom_xpos + 3 * b->geom) <= reach)
          Consider(a->geom, b->geom);
      }
    }
  });
}

}  // namespace mjgrad
