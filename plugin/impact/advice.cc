#include "plugin/impact/advice.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "plugin/converged_step/nearby_boundaries.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

void NotePair(const mjModel* m, const mjContact& contact, const char* what,
              ReportWriter& reporter,
              Note::Kind kind = Note::Kind::kStockTiming) {
  reporter.Add(kind, "%v and %v %s", ContactSide(m, contact, 0),
               ContactSide(m, contact, 1), what);
}

}  // namespace

// Such a contact lies within one step of its surface.
void NoteSlowContacts(const Simulator& simulator, double duration,
                      double min_speed) {
  const mjData* d = simulator.d();
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.efc_address < 0) continue;
    const double speed = std::abs(NormalSpeed(d, contact.efc_address));
    const double depth = Margin(simulator.m(), contact) - contact.dist;
    if (speed >= min_speed || depth >= speed * duration) continue;
    NotePair(simulator.m(), contact,
             "meet or part slower than min_speed, which biases chained "
             "derivatives; set smooth, or lower min_speed and the timestep "
             "together",
             simulator.reporter());
  }
}

void NoteFastMotion(const Simulator& simulator) {
  const mjModel* m = simulator.m();
  const mjData* d = simulator.d();
  // From a speed v, a soft contact sinks about v / √K if it is springy, and
  // 2 v / (e B) if it is critically damped.
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    const auto [first, second] = contact.geom;
    if (contact.efc_address < 0 || first < 0 || second < 0 ||
        m->geom_type[first] <= mjGEOM_HFIELD)
      continue;
    const double* law = d->efc_KBIP + 4 * contact.efc_address;
    const double rate =
        std::max(std::sqrt(law[0]), std::numbers::e / 2 * law[1]);
    if (-NormalSpeed(d, contact.efc_address) <=
        rate * (HalfThickness(m, first) + HalfThickness(m, second)))
      continue;
    NotePair(m, contact,
             "meet too fast for their soft contact, and may pass through each "
             "other; give them a restitution",
             simulator.reporter(), Note::Kind::kInfo);
  }
  // At such a spin, explicit gyroscopic forces grow without bound. Implicit
  // ones are linearised, and can too unless the body is symmetric about an
  // axis.
  const bool implicit = m->opt.integrator == mjINT_IMPLICIT ||
                        m->opt.integrator == mjINT_IMPLICITFAST;
  for (int body = 1; body < m->nbody; ++body) {
    const auto [least, most] =
        std::ranges::minmax(std::span(m->body_inertia + 3 * body, 3));
    if (m->body_dofnum[body] < 3 || most - least <= toi::kRoundInertia * most ||
        m->opt.timestep * mju_norm3(d->cvel + 6 * body) <= 1)
      continue;
    simulator.reporter().Add(
        Note::Kind::kInfo,
        "%v turns more than a radian in a step, so the integrator may diverge; "
        "use %sa smaller timestep",
        Element{m, mjOBJ_BODY, body}, implicit ? "" : "implicitfast or ");
  }
}

void NoteTiming(const Simulator& simulator, const Schedule::Entry& event,
                const Boundary& member, bool follows_event) {
  using enum Schedule::Anchor;
  const mjModel* m = simulator.m();
  ReportWriter& reporter = simulator.reporter();
  const bool outside =
      event.anchor == kEnd || (event.anchor == kStart && !follows_event);
  const bool chained =
      event.anchor == kRoot && follows_event && event.time == 0;
  if (!outside && !chained) return;
  const Note::Kind kind =
      outside ? Note::Kind::kStockTiming : Note::Kind::kKink;
  const char* what =
      outside ? "meet just outside this step, so that event keeps its time"
              : "touch at zero distance; the slope is one-sided";
  if (IsContact(member)) {
    NotePair(m, member.contact, what, reporter, kind);
  } else {
    reporter.Add(kind, "%v and its limit %s", LimitElement(m, member), what);
  }
}

void NoteUntimedContact(const mjModel* m, const mjContact& contact,
                        ReportWriter& reporter) {
  NotePair(m, contact,
           "meet and part on step boundaries, and without restitution",
           reporter);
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

}  // namespace mjgrad
