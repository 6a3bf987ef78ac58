#include "plugin/converged_step/swept_pairs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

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
  Effort::Add(Effort::kDistance);
  return mj_geomDistance(m, d, first, second, reach + pair.margin, nullptr) -
         pair.margin;
}

}  // namespace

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

double SweptPairs::Speed(std::span<const int, 2> geom, bool sliding) const {
  return toi::kSpeedSafety * nearby_.RelativeTravel(geom, sliding) / duration_;
}

// As the geoms turn or slide, their normal turns into their motion.
double SweptPairs::GapSpeed(const mjData* d, const mjContact& contact,
                            double time) const {
  double along = 0;
  for (const std::vector<double>* move : {&stride_, &bend_}) {
    along += std::abs(PartingSpeed(m_, d, contact.geom, LoadVec3(contact.pos),
                                   LoadVec3(contact.frame), move->data()));
  }
  const double speed = Speed(contact.geom);
  const double size = PairSize(m_, {.geom = std::to_array(contact.geom)});
  return toi::kSpeedSafety * along / duration_ +
         speed * std::min(speed * time / size, 1.0);
}

// Nothing can shift through a plane and come out again.
void SweptPairs::Consider(mjData* end, SweptPair pair) {
  const auto [first, second] = pair.geom;
  const double unseen =
      toi::kStride * (HalfThickness(m_, first) + HalfThickness(m_, second));
  const double crossing_speed = Speed(pair.geom, /*sliding=*/false);
  if (m_->geom_type[second] == mjGEOM_SDF ||
      crossing_speed * duration_ <= unseen)
    return;
  pair.speed = Speed(pair.geom);
  pair.next_time = pair.stride = unseen / crossing_speed;
  const double gap = Clearance(m_, end, pair, pair.speed * duration_);
  pair.last_time = duration_ - std::max(gap, 0.0) / pair.speed;
  if (pair.next_time < pair.last_time) pairs_.push_back(pair);
}

absl::Status SweptPairs::Select(const mjModel* m, const double* start_qvel,
                                mjData* end, double duration, bool collides) {
  m_ = m;
  duration_ = duration;
  pairs_.clear();
  if (!collides || duration == 0) return absl::OkStatus();
  // Along the path of a semi-implicit step, q̇ runs from v₀ to 2 v₁ − v₀.
  stride_.resize(m->nv);
  bend_.resize(m->nv);
  for (int i = 0; i < m->nv; ++i) {
    stride_[i] = duration * end->qvel[i];
    bend_[i] = duration * (end->qvel[i] - start_qvel[i]);
  }
  nearby_.Reset(m, end, stride_, bend_);
  const auto travel = [this](int geom) {
    return toi::kSpeedSafety * nearby_.geom_travel()[geom];
  };
  const auto is_fast = [&](int geom) {
    return travel(geom) > toi::kStride * HalfThickness(m, geom);
  };
  return TrapErrors(end, [&] {
    nearby_.ForEachPair(travel, is_fast, [&](auto geom, double margin) {
      Consider(end, {geom, margin});
    });
  });
}

}  // namespace mjgrad
