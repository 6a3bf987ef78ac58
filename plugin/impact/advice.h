// Notes on motions that resolving the time of impact cannot put right.

#ifndef MJGRAD_PLUGIN_IMPACT_ADVICE_H_
#define MJGRAD_PLUGIN_IMPACT_ADVICE_H_

#include <mujoco/mujoco.h>

#include "plugin/converged_step/simulator.h"
#include "plugin/impact/schedule.h"

namespace mjgrad {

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

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_ADVICE_H_
