#include "plugin/converged_step/near_bodies.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "plugin/collision/closest_points.h"
#include "plugin/math/lanes.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {
namespace {

constexpr int kMaxScreenedGeoms = 128;  // Of those that collide.

// In m: far above what a collider may take off a distance.
constexpr double kScreenSlack = 1e-4;

// Trivial, so that an array of them costs nothing to make.
struct AlignedBox {
  bool Misses(const AlignedBox& other) const {
    const auto apart = (low > other.high) | (other.low > high);
    return (apart[0] | apart[1] | apart[2]) != 0;
  }

  void Include(const AlignedBox& other) {
    low = low < other.low ? low : other.low;
    high = high > other.high ? high : other.high;
  }

  Lanes low;  // x, y and z; the last lane is unused.
  Lanes high;
};

struct BoundedGeom {
  AlignedBox box;
  int id;
};

struct BoundedBody {
  AlignedBox box;
  int id;
  int first_geom;  // In the list of BoundedGeom.
  int end_geom;
};

struct BoundingCapsule {
  Segment<double> axis;
  double radius;
};

bool MasksMatch(const int* types, const int* affinities, int a, int b) {
  return ((types[a] & affinities[b]) | (types[b] & affinities[a])) != 0;
}

// A geom's share of the distance within which MuJoCo reports a contact. It is
// doubled, since a collider may apply it along each of three axes.
double ReachOf(const mjModel* m, int geom) {
  const double margin =
      Enabled(m, mjENBL_OVERRIDE) ? m->opt.o_margin / 2 : m->geom_margin[geom];
  return kScreenSlack +
         2 * (std::max(margin, 0.0) + std::max(m->geom_gap[geom], 0.0));
}

// A geom and its reach lie within `radius` of this box, in the geom's axes.
struct RoundedBox {
  static RoundedBox Of(const mjModel* m, const mjData* d, int geom) {
    const double* size = m->geom_size + 3 * geom;
    const double reach = ReachOf(m, geom);
    const Vec3d center = LoadVec3(d->geom_xpos + 3 * geom);
    switch (m->geom_type[geom]) {
      case mjGEOM_SPHERE:
        return {center, {}, size[0] + reach};
      case mjGEOM_CAPSULE:
      case mjGEOM_CYLINDER:
        return {center, {0, 0, size[1]}, size[0] + reach};
      case mjGEOM_MESH: {
        const double* box = m->geom_aabb + 6 * geom;
        return {center + Mat3::Load(d->geom_xmat + 9 * geom) * LoadVec3(box),
                LoadVec3(box + 3), reach};
      }
      case mjGEOM_PLANE:
      case mjGEOM_HFIELD:
      case mjGEOM_ELLIPSOID:
      case mjGEOM_BOX:
      case mjGEOM_SDF:
        return {center, LoadVec3(size), reach};
      default:
        RefuseUnknown("geom type", m->geom_type[geom]);
    }
  }

  Vec3d center;
  Vec3d half;
  double radius;
};

AlignedBox BoxAround(const mjModel* m, const mjData* d, int geom) {
  const auto [center, half, radius] = RoundedBox::Of(m, d, geom);
  const double* r = d->geom_xmat + 9 * geom;
  Lanes extent = {radius, radius, radius};
  for (int k = 0; k < 3; ++k) {
    if (half[k] == 0) continue;
    const Lanes edge = half[k] * Lanes{r[k], r[3 + k], r[6 + k]};
    extent += edge > -edge ? edge : -edge;
  }
  const Lanes middle = {center[0], center[1], center[2]};
  return {middle - extent, middle + extent};
}

BoundingCapsule CapsuleAround(const mjModel* m, const mjData* d, int geom) {
  const auto [center, half, radius] = RoundedBox::Of(m, d, geom);
  const int longest = static_cast<int>(std::ranges::max_element(half.entries) -
                                       half.entries.begin());
  const Vec3d across = {half[(longest + 1) % 3], half[(longest + 2) % 3], 0};
  const double* axis = d->geom_xmat + 9 * geom + longest;
  return {{center, {axis[0], axis[3], axis[6]}, half[longest]},
          radius + Norm(across)};
}

bool CapsulesMiss(const BoundingCapsule& a, const BoundingCapsule& b) {
  const auto [s, t] = ClosestOnSegments(a.axis, b.axis);
  const Vec3d offset = b.axis.At(t) - a.axis.At(s);
  return Dot(offset, offset) > (a.radius + b.radius) * (a.radius + b.radius);
}

bool IsAbovePlane(const mjModel* m, const mjData* d, int plane,
                  const AlignedBox& box) {
  double height = 0;
  for (int k = 0; k < 3; ++k) {
    const double normal = d->geom_xmat[9 * plane + 3 * k + 2];
    height += normal * ((normal > 0 ? box.low[k] : box.high[k]) -
                        d->geom_xpos[3 * plane + k]);
  }
  return height > ReachOf(m, plane);
}

class BodyScreen {
 public:
  // NOLINTNEXTLINE(*-member-init): Bound fills what is used.
  BodyScreen(const mjModel* m, const mjData* d) : m_(m), d_(d) {}

  // False if there are too many geoms, or one has no bound.
  bool Bound() {
    int num_geoms = 0;
    for (int id = 0; id < m_->nbody; ++id) {
      const int first = num_geoms;
      const int end = m_->body_geomadr[id] + m_->body_geomnum[id];
      for (int geom = m_->body_geomadr[id]; geom < end; ++geom) {
        if ((m_->geom_contype[geom] | m_->geom_conaffinity[geom]) == 0)
          continue;
        const int type = m_->geom_type[geom];
        if (num_geoms + num_planes_ == kMaxScreenedGeoms ||
            type == mjGEOM_HFIELD || type > mjGEOM_MESH) {
          return false;
        }
        if (type == mjGEOM_PLANE) {
          planes_[num_planes_++] = geom;
        } else {
          geoms_[num_geoms++] = {BoxAround(m_, d_, geom), geom};
        }
      }
      if (num_geoms == first) continue;
      AlignedBox box = geoms_[first].box;
      for (int i = first + 1; i < num_geoms; ++i) box.Include(geoms_[i].box);
      bodies_[num_bodies_++] = {box, id, first, num_geoms};
    }
    return true;
  }

  NearBodies FindNear() const {
    NearBodies result;
    auto& [near, only_floor] = result;
    const auto bodies = std::span(bodies_).first(num_bodies_);
    for (const int plane : std::span(planes_).first(num_planes_)) {
      const int ground = m_->geom_bodyid[plane];
      for (const BoundedBody& body : bodies) {
        if (IsAbovePlane(m_, d_, plane, body.box) || !Interact(ground, body.id))
          continue;
        near[ground] = near[body.id] = true;
        only_floor &= ground == 0;
      }
    }
    for (int i = 1; i < num_bodies_; ++i) {
      const BoundedBody& a = bodies[i];
      for (const BoundedBody& b : bodies.first(i)) {
        if (a.box.Misses(b.box) || (!only_floor && near[a.id] && near[b.id]) ||
            !Interact(a.id, b.id) || !MayTouch(a, b)) {
          continue;
        }
        near[a.id] = near[b.id] = true;
        only_floor = false;
      }
    }
    return result;
  }

 private:
  bool Interact(int first, int second) const {
    return MasksMatch(m_->body_contype, m_->body_conaffinity, first, second) &&
           BodiesMayCollide(m_, first, second);
  }

  std::span<const BoundedGeom> GeomsOf(const BoundedBody& body) const {
    return {geoms_.data() + body.first_geom, geoms_.data() + body.end_geom};
  }

  bool MayTouch(const BoundedBody& first, const BoundedBody& second) const {
    for (const BoundedGeom& a : GeomsOf(first)) {
      if (a.box.Misses(second.box)) continue;
      for (const BoundedGeom& b : GeomsOf(second)) {
        if (!a.box.Misses(b.box) &&
            MasksMatch(m_->geom_contype, m_->geom_conaffinity, a.id, b.id) &&
            !CapsulesMiss(CapsuleAround(m_, d_, a.id),
                          CapsuleAround(m_, d_, b.id))) {
          return true;
        }
      }
    }
    return false;
  }

  const mjModel* m_;
  const mjData* d_;
  int num_bodies_ = 0;
  int num_planes_ = 0;
  std::array<BoundedBody, kMaxScreenedBodies> bodies_;
  std::array<BoundedGeom, kMaxScreenedGeoms> geoms_;
  std::array<int, kMaxScreenedGeoms> planes_;
};

}  // namespace

bool BodiesMayCollide(const mjModel* m, int first, int second) {
  const auto [low, high] = std::minmax(first, second);
  const int a = m->body_weldid[low];
  const int b = m->body_weldid[high];
  const bool related = a != 0 && b != 0 && !Disabled(m, mjDSBL_FILTERPARENT) &&
                       (m->body_weldid[m->body_parentid[a]] == b ||
                        m->body_weldid[m->body_parentid[b]] == a);
  return a != b && !related &&
         !std::ranges::binary_search(
             std::span(m->exclude_signature, m->nexclude), (low << 16) + high);
}

std::optional<NearBodies> FindNearBodies(const mjModel* m, const mjData* d) {
  if (m->nbody > kMaxScreenedBodies || m->nflex > 0 ||
      mjcb_contactfilter != nullptr) {
    return std::nullopt;
  }
  std::optional<NearBodies> near;
  RunWide([&] {
    BodyScreen screen(m, d);
    if (screen.Bound()) near = screen.FindNear();
  });
  return near;
}

}  // namespace mjgrad
