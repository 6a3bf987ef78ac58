// Actuator lengths and moments. Matches mj_transmission, where for ball joints
// and reference sites the moment is not the length's gradient.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_TRANSMISSION_H_
#define MJGRAD_PLUGIN_TRACED_STEP_TRANSMISSION_H_

#include <span>

#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

struct ActuatorOutput {
  Var length;
  Var velocity;
  SparseRow moment;
};

// Overwrites the actuator's outputs: three for an SO3 transmission, else one.
void TraceTransmission(Stage& stage, int actuator,
                       std::span<ActuatorOutput> outputs);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_TRANSMISSION_H_
