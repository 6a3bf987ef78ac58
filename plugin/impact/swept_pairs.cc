#include "plugin/impact/swept_pairs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "plugin/collision/contact_geometry.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {
namespace {

// Speeds are taken at one pose, and joints turn during the step.
constexpr double kSpeedSafety = 1.25;

// The share of its half-thickness that a geom may move unseen.
constexpr double kStride = 0.5;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool IsTerrain(const mjModel* m, int geom) {
  return m->geom_type[geom] == mjGEOM_PLANE ||
         m->geom_type[geom] == mjGEOM_HFIELD;
}

// The margin if MuJoCo may collide these geoms. It errs towards yes: MuJoCo's
// own collision pass has the last word.
std::optional<double> PairMargin(const mjModel* m, int first, int second) {
  const auto margin = [m](double own) {
    return Enabled(m, mjENBL_OVERRIDE) ? m->opt.o_margin : own;
  };
  if (const int pair = FindPair(m, first, second); pair >= 0)
    return margin(m->pair_margin[pair]);
  const int a = m->body_weldid[m->geom_bodyid[first]];
  const int b = m->body_weldid[m->geom_bodyid[second]];
  const bool related = a != 0 && b != 0 && !Disabled(m, mjDSBL_FILTERPARENT) &&
                       (m->body_weldid[m->body_parentid[a]] == b ||
                        m->body_weldid[m->body_parentid[b]] == a);
  const bool compatible =
      mjcb_contactfilter != nullptr ||
      (m->geom_contype[first] & m->geom_conaffinity[second]) != 0 ||
      (m->geom_contype[second] & m->geom_conaffinity[first]) != 0;
  if (a == b || related || !compatible) return std::nullopt;
  return margin(m->geom_margin[first] + m->geom_margin[second]);
}

// A lower bound, up to `reach`.
double Distance(const mjModel* m, mjData* d, int first, int second,
                double reach) {
  if (m->geom_type[first] != mjGEOM_HFIELD)
    return mj_geomDistance(m, d, first, second, reach, nullptr);
  const double height =
      GeomStateOf(m, d, first)
          .pose.ToLocal(LoadVec3(d->geom_xpos + 3 * second))[2];
  return height - m->hfield_size[4 * m->geom_dataid[first] + 2] -
         m->geom_rbound[second];
}

}  // namespace

double HalfThickness(const mjModel* m, int geom) {
  const double* half = m->geom_aabb + 6 * geom + 3;
  return IsTerrain(m, geom) ? 0 : std::min({half[0], half[1], half[2]});
}

// Along the path of a semi-implicit step, q̇ runs from v₁ − Δv to v₁ + Δv.
void SweptPairs::FindTwists(const mjModel* m,
                            std::span<const double> start_qvel,
                            const mjData* end) {
  twists_.resize(m->nbody);
  changes_.resize(m->nbody);
  for (int body = 1; body < m->nbody; ++body) {
    Spatiald twist = twists_[m->body_parentid[body]];
    Spatiald change = changes_[m->body_parentid[body]];
    const int first = m->body_dofadr[body];
    for (int dof = first; dof < first + m->body_dofnum[body]; ++dof) {
      const Spatiald axis = LoadSpatial(end->cdof + 6 * dof);
      twist += end->qvel[dof] * axis;
      change += (end->qvel[dof] - start_qvel[dof]) * axis;
    }
    twists_[body] = twist;
    changes_[body] = change;
  }
}

void SweptPairs::Consider(const mjModel* m, const mjData* end,
                          const Sweep& first, const Sweep& second,
                          double duration) {
  if (m->geom_type[first.geom] > m->geom_type[second.geom]) {
    Consider(m, end, second, first, duration);
    return;
  }
  if (IsTerrain(m, second.geom)) return;
  const Vec3d relative = second.velocity - first.velocity;
  const Pose<double> pose = GeomStateOf(m, end, first.geom).pose;
  const Vec3d offset = pose.ToLocal(LoadVec3(end->geom_xpos + 3 * second.geom));
  const bool plane = m->geom_type[first.geom] == mjGEOM_PLANE;
  const double first_spin = plane ? first.spin * Norm(offset) : first.spin;
  const double change = first.change + second.change;
  const double speed =
      kSpeedSafety *
      (first_spin + second.spin + change +
       (plane ? std::abs(Dot(relative, pose.Axis(2))) : Norm(relative)));
  const double stride =
      kStride * (first.half_thickness + second.half_thickness);
  if (speed * duration <= stride) return;
  const std::optional<double> margin = PairMargin(m, first.geom, second.geom);
  const double clearance =
      (plane ? offset[2] : Norm(offset) - m->geom_rbound[first.geom]) -
      m->geom_rbound[second.geom];
  if (!margin.has_value() || clearance - *margin > speed * duration) return;
  needs_exact_path_ |= change * duration > 0.5 * stride;
  pairs_.push_back(
      {{first.geom, second.geom}, *margin, speed, stride, stride / speed});
}

void SweptPairs::Select(const mjModel* m, std::span<const double> start_qvel,
                        const mjData* end, double duration) {
  needs_exact_path_ = false;
  pairs_.clear();
  sweeps_.clear();
  if (Disabled(m, mjDSBL_CONTACT) || Disabled(m, mjDSBL_CONSTRAINT)) return;
  FindTwists(m, start_qvel, end);
  bool any_fast = false;
  for (int geom = 0; geom < m->ngeom; ++geom) {
    const int type = m->geom_type[geom];
    const bool collides = m->npair > 0 || m->geom_contype[geom] != 0 ||
                          m->geom_conaffinity[geom] != 0;
    if (!collides || type == mjGEOM_SDF) continue;
    const int body = m->geom_bodyid[geom];
    const Spatiald& twist = twists_[body];
    const Spatiald& delta = changes_[body];
    const Vec3d center = LoadVec3(end->geom_xpos + 3 * geom);
    const Vec3d arm = center - Origin(m, end, body);
    const Vec3d velocity = AddCross(twist.linear, twist.angular, arm);
    // A plane's spin is kept per metre of distance.
    const double radius = type == mjGEOM_PLANE    ? 1
                          : type == mjGEOM_SPHERE ? 0
                                                  : m->geom_rbound[geom];
    const double spin = radius * Norm(twist.angular);
    const double change = Norm(AddCross(delta.linear, delta.angular, arm)) +
                          radius * Norm(delta.angular);
    const double half_thickness = HalfThickness(m, geom);
    const double travel =
        kSpeedSafety * duration * (Norm(velocity) + spin + change);
    const double reach =
        type == mjGEOM_PLANE
            ? kInfinity
            : m->geom_rbound[geom] + m->geom_margin[geom] + travel;
    const bool fast = travel > kStride * half_thickness;
    sweeps_.push_back({geom, velocity, spin, change, half_thickness, fast,
                       center[0] - reach, center[0] + reach});
    any_fast |= fast;
  }
  if (!any_fast) return;

  std::ranges::sort(sweeps_, {}, &Sweep::lowest_x);
  for (auto first = sweeps_.begin(); first != sweeps_.end(); ++first) {
    for (auto second = first + 1;
         second != sweeps_.end() && second->lowest_x <= first->highest_x;
         ++second) {
      if (first->fast || second->fast)
        Consider(m, end, *first, *second, duration);
    }
  }
}

bool SweptPairs::Has(std::array<int, 2> geom) const {
  return std::ranges::any_of(pairs_, [&](const Pair& pair) {
    return std::ranges::is_permutation(pair.geom, geom);
  });
}

double SweptPairs::NextTime() const {
  return pairs_.empty()
             ? kInfinity
             : std::ranges::min(pairs_, {}, &Pair::next_time).next_time;
}

bool SweptPairs::Measure(const mjModel* m, mjData* d, double time) {
  bool touches = false;
  for (Pair& pair : pairs_) {
    // Taking a pair up to half a stride early lets many share one pose.
    if (pair.next_time > time + 0.5 * pair.stride / pair.speed) continue;
    const double reach = pair.margin + pair.speed * m->opt.timestep;
    const double gap =
        Distance(m, d, pair.geom[0], pair.geom[1], reach) - pair.margin;
    touches |= gap < 0;
    pair.next_time = time + (std::max(gap, 0.0) + pair.stride) / pair.speed;
  }
  return touches;
}

}  // namespace mjgrad
