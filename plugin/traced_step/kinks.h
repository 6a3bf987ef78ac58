// Reports the places where a state is on or near a point with no derivative.
// The result there is the one-sided derivative of the regime in mjData.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_KINKS_H_
#define MJGRAD_PLUGIN_TRACED_STEP_KINKS_H_

#include "plugin/traced_step/stage.h"

namespace mjgrad {

void NoteKinks(Stage& stage);

// For the exact derivative of a step, which is right but cannot be chained.
void NoteRockingFaces(Stage& stage);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_KINKS_H_
