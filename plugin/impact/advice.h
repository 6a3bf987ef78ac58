// What the time-of-impact step reports: its events, and notes on motions that
// resolving the time of impact cannot put right.

#ifndef MJGRAD_PLUGIN_IMPACT_ADVICE_H_
#define MJGRAD_PLUGIN_IMPACT_ADVICE_H_

#include <mujoco/mujoco.h>

#include <span>

#include "plugin/converged_step/simulator.h"
#include "plugin/impact/schedule.h"

namespace mjgrad {

// Adds `events` to the report, in order of time and with their texts.
void ReportEvents(const mjModel* m, std::span<Event> events,
                  ReportWriter& reporter);

// Contacts that have just closed, or are about to open, without an event. This
// and NoteFastMotion need Forward.
void NoteSlowContacts(const Simulator& simulator, double duration,
                      double min_speed);

// After an event: soft contacts that will not stop their geoms in time, and
// spins that the integrator cannot follow.
void NoteFastMotion(const Simulator& simulator);

// An event that a chain of derivatives does not see move, because its root lies
// just outside the step; or one that another sets off at once.
void NoteTiming(const Simulator& simulator, const Schedule::Entry& event,
                const Boundary& member, bool follows_event);

// A contact that is no boundary, and one that is well inside when first seen.
void NoteUntimedContact(const mjModel* m, const mjContact& contact,
                        ReportWriter& reporter);
void NoteSuddenContact(const mjModel* m, const Boundary& boundary,
                       ReportWriter& reporter);

// The sensors of force or acceleration that miss the report's impacts.
void NoteBlindSensors(const mjModel* m, ReportWriter& reporter);

// Mocap geoms that may have jumped over another geom on their way from
// `earlier`, which has every geom's position, to the poses in `d`.
void NoteMocapJumps(const mjModel* m, const double* earlier, const mjData* d,
                    ReportWriter& reporter);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_ADVICE_H_
