// Applies the fluid laws to bodies.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_FLUID_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_FLUID_FORCES_H_

#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

// forces += qfrc_fluid.
void AddFluidForces(Stage& stage, ForceSum& forces);

// forces += D w, for the fluid's part of the implicit integrators' D and the
// twists of w.
void AddFluidSlopes(Stage& stage, MotionField& direction, ForceSum& forces);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_FLUID_FORCES_H_
