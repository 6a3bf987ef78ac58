// Notes on motions that resolving the time of impact cannot put right. Those
// without a boundary need Forward on the simulator.

#ifndef MJGRAD_PLUGIN_IMPACT_ADVICE_H_
#define MJGRAD_PLUGIN_IMPACT_ADVICE_H_

#include "plugin/converged_step/simulator.h"

namespace mjgrad {

// Contacts that have just closed, or are about to open, without an event.
void NoteSlowContacts(const Simulator& simulator, double duration,
                      double min_speed);

// An event that another sets off at once, as in Newton's cradle.
void NoteChainedEvent(const Simulator& simulator, const Boundary& boundary);

// An event at the step's start or end, because its root lies just beyond. A
// chain of derivatives does not see it move.
void NoteEventOnStepBoundary(const Simulator& simulator,
                             const Boundary& boundary);

// A contact that is well inside when the collider first shows it.
void NoteSuddenContact(const Simulator& simulator, const Boundary& boundary);

// After an event: soft contacts that will not stop their geoms in time, and
// spins that the integrator cannot follow.
void NoteFastMotion(const Simulator& simulator);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_ADVICE_H_
