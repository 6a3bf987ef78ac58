#include "plugin/reporting/event_notes.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "absl/strings/str_format.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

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

void NoteBlindSensors(const mjModel* m, std::size_t first_event,
                      ReportWriter& reporter) {
  const std::span<const Event> events =
      reporter.report().events().subspan(first_event);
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

}  // namespace mjgrad
