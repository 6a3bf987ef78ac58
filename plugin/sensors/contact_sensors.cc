#include "plugin/sensors/contact_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "plugin/laws/site_volume.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// The values of the attribute `reduce`, as the model stores them.
enum class Reduce { kNone, kMinDist, kMaxForce, kNetForce };

// Relative: contacts whose ranks are nearer than this trade places at a nudge.
constexpr double kNearTie = 1e-7;

constexpr int Bit(int field) { return 1 << field; }
constexpr int FieldSize(int field) {
  return field == mjCONDATA_FOUND || field == mjCONDATA_DIST ? 1 : 3;
}

Reduce ReduceOf(const mjModel* m, int id) {
  return static_cast<Reduce>(m->sensor_intprm[mjNSENS * id + 1]);
}

bool Selects(const mjModel* m, int type, int id, int geom) {
  int body = m->geom_bodyid[geom];
  if (type == mjOBJ_GEOM) return geom == id;
  if (type != mjOBJ_BODY && type != mjOBJ_XBODY) return true;
  while (type == mjOBJ_XBODY && body > id) body = m->body_parentid[body];
  return body == id;
}

// +1 or −1 for the order in which the sensor selects the contact's sides, or 0.
int MatchSign(const mjModel* m, const mjData* d, int id,
              const mjContact& contact) {
  const int type = m->sensor_objtype[id];
  const int object = m->sensor_objid[id];
  if (type == mjOBJ_SITE &&
      !SiteContains(
          m, object,
          Mat3::Load(d->site_xmat + 9 * object).Transposed() *
              (LoadVec3(contact.pos) - LoadVec3(d->site_xpos + 3 * object)))) {
    return 0;
  }
  for (const int side : {0, 1}) {
    if (Selects(m, type, object, contact.geom[side]) &&
        Selects(m, m->sensor_reftype[id], m->sensor_refid[id],
                contact.geom[1 - side])) {
      return 1 - 2 * side;
    }
  }
  return 0;
}

// mj_contactForce: in the contact's frame, less its adhesion.
Spatialv NetWrench(Stage& stage, Dynamics& dynamics, int index) {
  const mjContact& contact = stage.d()->contact[index];
  if (contact.efc_address < 0) return {};
  const std::array<Var, 6> local =
      ResolveRowForces(contact.dim, ContactParameters::Of(stage, contact),
                       dynamics.RowForces(stage).subspan(
                           contact.efc_address, RowCount(stage.m(), contact)));
  return {{local[3], local[4], local[5]},
          {local[0] - contact.adhesion, local[1], local[2]}};
}

Vec3v FromContactFrame(const TracedContact& contact, const Vec3v& local) {
  const auto& [normal, first, second] = contact.frame;
  Vec3v world;
  for (int i = 0; i < 3; ++i)
    world[i] = Dot(Vec3v(normal[i], first[i], second[i]), local);
  return world;
}

}  // namespace

void ContactSensors::FindMatches(Stage& stage, int id, int num_slots) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const Reduce reduce = ReduceOf(m, id);
  matches_.clear();
  for (int index = 0; index < d->ncon; ++index) {
    const double sign = MatchSign(m, d, id, d->contact[index]);
    if (sign == 0) continue;
    double rank = reduce == Reduce::kMinDist ? d->contact[index].dist : 0;
    if (reduce == Reduce::kMaxForce) {
      std::array<double, 6> wrench;
      mj_contactForce(m, d, index, wrench.data());
      rank = -mju_dot3(wrench.data(), wrench.data());
    }
    matches_.push_back({rank, index, sign});
  }
  std::ranges::sort(matches_, {}, [](const Match& match) {
    return std::pair(match.rank, match.contact);
  });
  for (int i = 1; i < std::min<int>(num_slots + 1, matches_.size()); ++i) {
    if (matches_[i].rank - matches_[i - 1].rank <
        kNearTie * std::abs(matches_[i].rank)) {
      stage.NoteKink("%v ranks contacts that tie, so they can trade places",
                     Element{m, mjOBJ_SENSOR, id});
    }
  }
}

// The total wrench in the world frame, about the force-weighted mean position.
ContactSensors::Slot ContactSensors::NetForce(Stage& stage, Dynamics& dynamics,
                                              int fields) const {
  const bool needs_point =
      (fields & (Bit(mjCONDATA_TORQUE) | Bit(mjCONDATA_POS))) != 0;
  Slot slot;
  Vec3v& force = slot[mjCONDATA_FORCE];
  Vec3v& torque = slot[mjCONDATA_TORQUE];
  Vec3v& point = slot[mjCONDATA_POS];
  Var total_weight;
  for (const Match& match : matches_) {
    const Spatialv local = NetWrench(stage, dynamics, match.contact);
    if (std::ranges::all_of(local.linear.entries, Vanishes)) continue;
    const TracedContact& contact = stage.Contact(match.contact);
    const Vec3v own = FromContactFrame(contact, Var(match.sign) * local.linear);
    force += own;
    if (!needs_point) continue;
    torque = AddCross(
        torque + FromContactFrame(contact, Var(match.sign) * local.angular),
        contact.position, own);
    const Var weight = Norm(local.linear);
    point = AddScaled(point, weight, contact.position);
    total_weight += weight;
  }
  point = point / Max(total_weight, mjMINVAL);
  torque = AddCross(torque, force, point);
  slot[mjCONDATA_NORMAL] = UnitVector(0);
  slot[mjCONDATA_TANGENT] = UnitVector(1);
  return slot;
}

void ContactSensors::Trace(Stage& stage, Dynamics& dynamics, int id,
                           std::span<Var> out) {
  const int fields = stage.m()->sensor_intprm[mjNSENS * id];
  int slot_size = 0;
  for (int field = 0; field < mjNCONDATA; ++field)
    slot_size += (fields & Bit(field)) != 0 ? FieldSize(field) : 0;
  const int num_slots = static_cast<int>(out.size()) / slot_size;
  FindMatches(stage, id, num_slots);

  std::ranges::fill(out, Var());
  auto next = out.begin();
  const auto write = [&](Slot slot) {
    slot[mjCONDATA_FOUND][0] = static_cast<double>(matches_.size());
    for (int field = 0; field < mjNCONDATA; ++field) {
      if ((fields & Bit(field)) == 0) continue;
      next = std::copy_n(slot[field].entries.begin(), FieldSize(field), next);
    }
  };
  if (ReduceOf(stage.m(), id) == Reduce::kNetForce) {
    write(NetForce(stage, dynamics, fields));
    return;
  }
  constexpr int kWrench = Bit(mjCONDATA_FORCE) | Bit(mjCONDATA_TORQUE);
  for (int i = 0; i < std::min<int>(num_slots, matches_.size()); ++i) {
    const auto [rank, index, sign] = matches_[i];
    Slot slot;
    if ((fields & kWrench) != 0) {
      // Seen from the other side, the frame is turned about its last axis.
      Spatialv wrench = NetWrench(stage, dynamics, index);
      wrench.linear[2] = sign * wrench.linear[2];
      wrench.angular[2] = sign * wrench.angular[2];
      slot[mjCONDATA_FORCE] = wrench.linear;
      slot[mjCONDATA_TORQUE] = wrench.angular;
    }
    if ((fields & ~(kWrench | Bit(mjCONDATA_FOUND))) != 0) {
      const TracedContact& contact = stage.Contact(index);
      slot[mjCONDATA_DIST][0] = contact.distance;
      slot[mjCONDATA_POS] = contact.position;
      slot[mjCONDATA_NORMAL] = Var(sign) * contact.frame[0];
      slot[mjCONDATA_TANGENT] = Var(sign) * contact.frame[1];
    }
    write(slot);
  }
}

}  // namespace mjgrad
