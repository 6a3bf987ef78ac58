#include "plugin/impact/advice.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/collision/solid.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/swept_pairs.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

// From a speed v, a soft contact sinks about v / √K if it is springy, and
// 2 v / (e B) if it is critically damped.
void NoteDeepContacts(const Simulator& simulator) {
  const mjModel* m = simulator.m();
  const mjData* d = simulator.d();
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    const auto [first, second] = contact.geom;
    if (contact.efc_address < 0 || first < 0 || second < 0 ||
        m->geom_type[first] == mjGEOM_PLANE ||
        m->geom_type[first] == mjGEOM_HFIELD) {
      continue;
    }
    const double* law = d->efc_KBIP + 4 * contact.efc_address;
    const double rate =
        std::max(std::sqrt(law[0]), std::numbers::e / 2 * law[1]);
    if (-NormalSpeed(d, contact.efc_address) <=
        rate * (HalfThickness(m, first) + HalfThickness(m, second))) {
      continue;
    }
    simulator.reporter().Add(
        Note::Kind::kInfo,
        "%v and %v meet too fast for their soft contact, and may pass through "
        "each other; give them a restitution",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1));
  }
}

// At such a spin, explicit gyroscopic forces grow without bound. Implicit ones
// are linearised, and can too unless the body is symmetric about an axis.
void NoteFastSpins(const Simulator& simulator) {
  const mjModel* m = simulator.m();
  const bool implicit = m->opt.integrator == mjINT_IMPLICIT ||
                        m->opt.integrator == mjINT_IMPLICITFAST;
  for (int body = 1; body < m->nbody; ++body) {
    const auto [least, most] =
        std::ranges::minmax(std::span(m->body_inertia + 3 * body, 3));
    if (m->body_dofnum[body] < 3 || most - least <= 1e-6 * most ||
        m->opt.timestep * mju_norm3(simulator.d()->cvel + 6 * body) <= 1) {
      continue;
    }
    simulator.reporter().Add(
        Note::Kind::kInfo,
        "%v turns more than a radian in a step, so the integrator may diverge; "
        "use %sa smaller timestep",
        Element{m, mjOBJ_BODY, body}, implicit ? "" : "implicitfast or ");
  }
}

// A touch sensor reads its own body's contacts, and the others their tree's.
bool WouldFeel(const mjModel* m, int sensor, const Event& event) {
  const int type = m->sensor_type[sensor];
  const int id = m->sensor_objid[sensor];
  if (type == mjSENS_JOINTLIMITFRC) return id == event.joint;
  if (type == mjSENS_TENDONLIMITFRC) return id == event.tendon;
  constexpr std::array kOfContacts = {mjSENS_TOUCH, mjSENS_CONTACT,
                                      mjSENS_TACTILE};
  constexpr std::array kOfMotion = {mjSENS_ACCELEROMETER, mjSENS_FORCE,
                                    mjSENS_TORQUE, mjSENS_FRAMELINACC,
                                    mjSENS_FRAMEANGACC};
  const bool of_contacts = std::ranges::count(kOfContacts, type) > 0;
  if (of_contacts ? event.geom[0] < 0
                  : std::ranges::count(kOfMotion, type) == 0)
    return false;
  const int object = m->sensor_objtype[sensor];
  const int body = object == mjOBJ_SITE     ? m->site_bodyid[id]
                   : object == mjOBJ_GEOM   ? m->geom_bodyid[id]
                   : object == mjOBJ_CAMERA ? m->cam_bodyid[id]
                   : object <= mjOBJ_XBODY  ? id
                                            : -1;
  if (body < 0 || event.tendon >= 0) return true;
  return std::ranges::any_of(event.geom, [&](int geom) {
    const int struck =
        geom >= 0 ? m->geom_bodyid[geom] : m->jnt_bodyid[event.joint];
    return type == mjSENS_TOUCH
               ? struck == body
               : m->body_rootid[struck] == m->body_rootid[body];
  });
}

}  // namespace

// Such a contact lies within one step of its surface.
void NoteSlowContacts(const Simulator& simulator, double duration,
                      double min_speed) {
  const mjModel* m = simulator.m();
  const mjData* d = simulator.d();
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.efc_address < 0) continue;
    const double speed = std::abs(NormalSpeed(d, contact.efc_address));
    const double depth = contact.includemargin - contact.dist;
    if (speed >= min_speed || depth >= speed * duration) continue;
    simulator.reporter().Add(
        Note::Kind::kStockTiming,
        "%v and %v meet or part slower than min_speed, which biases chained "
        "derivatives; lower min_speed and the timestep together",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1));
  }
}

void NoteTiming(const Simulator& simulator, const Schedule::Entry& event,
                const Boundary& member, bool follows_event) {
  using enum Schedule::Anchor;
  const bool outside =
      event.anchor == kEnd || (event.anchor == kStart && !follows_event);
  const bool chained =
      event.anchor == kRoot && follows_event && event.time == 0;
  if (!outside && !chained) return;
  const mjModel* m = simulator.m();
  const Note::Kind kind =
      outside ? Note::Kind::kStockTiming : Note::Kind::kKink;
  const char* what =
      outside ? "meet just outside this step, so that event keeps its time"
              : "touch at zero distance; the slope is one-sided";
  if (IsContact(member)) {
    simulator.reporter().Add(kind, "%v and %v %s",
                             ContactSide(m, member.contact, 0),
                             ContactSide(m, member.contact, 1), what);
  } else {
    simulator.reporter().Add(kind, "%v and its limit %s",
                             LimitElement(m, member), what);
  }
}

void NoteUntimedContact(const mjModel* m, const mjContact& contact,
                        ReportWriter& reporter) {
  reporter.Add(
      Note::Kind::kStockTiming,
      "%v and %v meet and part on step boundaries, and without restitution",
      ContactSide(m, contact, 0), ContactSide(m, contact, 1));
}

void NoteSuddenContact(const mjModel* m, const Boundary& boundary,
                       ReportWriter& reporter) {
  reporter.Add(
      Note::Kind::kStockTiming,
      "MuJoCo's collider first finds a contact of %v and %v well inside, so it "
      "starts on a step boundary and without restitution; a margin makes this "
      "more likely",
      ContactSide(m, boundary.contact, 0), ContactSide(m, boundary.contact, 1));
}

void ReportEvents(const mjModel* m, std::span<Event> events,
                  ReportWriter& reporter) {
  // Unlike stable_sort, this does not allocate.
  for (auto next = events.begin(); next != events.end(); ++next) {
    std::rotate(std::ranges::upper_bound(events.begin(), next, next->time, {},
                                         &Event::time),
                next, next + 1);
  }
  for (const Event& event : events) {
    Event& added = reporter.AddEvent() = event;
    added.text = event.kind == Event::Kind::kImpact    ? "impact"
                 : event.kind == Event::Kind::kClosing ? "closing"
                                                       : "opening";
    if (event.geom[0] >= 0) {
      absl::StrAppendFormat(&added.text, " between %v and %v",
                            Element{m, mjOBJ_GEOM, event.geom[0]},
                            Element{m, mjOBJ_GEOM, event.geom[1]});
    } else {
      absl::StrAppendFormat(&added.text, " of the limit of %v",
                            event.joint >= 0
                                ? Element{m, mjOBJ_JOINT, event.joint}
                                : Element{m, mjOBJ_TENDON, event.tendon});
    }
  }
}

void NoteBlindSensors(const mjModel* m, ReportWriter& reporter) {
  const std::span<const Event> events = reporter.report().events();
  if (std::ranges::count(events, Event::Kind::kImpact, &Event::kind) == 0)
    return;
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    if (std::ranges::none_of(events, [&](const Event& event) {
          return event.kind == Event::Kind::kImpact &&
                 WouldFeel(m, sensor, event);
        }))
      continue;
    reporter.Add(Note::Kind::kInfo,
                 "%v does not feel a rigid impact, which takes no time; use "
                 "the impulse of the event, or of a rollout's point",
                 Element{m, mjOBJ_SENSOR, sensor});
  }
}

void NoteMocapJumps(const mjModel* m, const double* earlier, const mjData* d,
                    ReportWriter& reporter) {
  for (int geom = 0; m->nmocap > 0 && geom < m->ngeom; ++geom) {
    if (m->body_mocapid[m->body_rootid[m->geom_bodyid[geom]]] < 0 ||
        m->body_treeid[m->geom_bodyid[geom]] >= 0)
      continue;
    const Vec3d from = LoadVec3(earlier + 3 * geom);
    const Vec3d to = LoadVec3(d->geom_xpos + 3 * geom);
    const double jump = Norm(to - from) - HalfThickness(m, geom);
    for (int other = 0; jump > 0 && other < m->ngeom; ++other) {
      if (m->body_treeid[m->geom_bodyid[other]] < 0 ||
          jump <= HalfThickness(m, other) ||
          SegmentDistance(LoadVec3(d->geom_xpos + 3 * other), from, to) >
              m->geom_rbound[geom] + m->geom_rbound[other] ||
          !PairMargin(m, geom, other).has_value())
        continue;
      reporter.Add(Note::Kind::kStockTiming,
                   "mocap %v jumps %.3g m between steps, and may tunnel "
                   "through %v; weld a body with joints to it, or shorten the "
                   "timestep",
                   Element{m, mjOBJ_BODY, m->geom_bodyid[geom]},
                   Norm(to - from), Element{m, mjOBJ_GEOM, other});
    }
  }
}

void NoteFastMotion(const Simulator& simulator) {
  NoteDeepContacts(simulator);
  NoteFastSpins(simulator);
}

}  // namespace mjgrad
