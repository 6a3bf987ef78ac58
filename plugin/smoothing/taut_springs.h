// Tendon springs that go taut or slack within a step.
//
// Their force is continuous, so there is no event to time. But its slope jumps
// at each end of the dead band, and a step samples that slope at one instant.

#ifndef MJGRAD_PLUGIN_SMOOTHING_TAUT_SPRINGS_H_
#define MJGRAD_PLUGIN_SMOOTHING_TAUT_SPRINGS_H_

#include <span>

#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

// Adds to the tangents of `forces`, so that each such spring's slope is its
// secant over its travel in `timestep`, centred on its present length. False if
// there is none.
bool SmoothTautSprings(Stage& stage, double timestep, std::span<Sum> forces);

// Without smoothing: names those springs in the report. Needs Forward.
void NoteTautSprings(const Simulator& simulator, double timestep);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_TAUT_SPRINGS_H_
