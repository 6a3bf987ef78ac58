// What to linearise, and the record that results.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_LINEARIZATION_H_
#define MJGRAD_PLUGIN_LINEARIZATION_LINEARIZATION_H_

#include <vector>

#include "mjgrad/transition.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/finite_difference/parameter_inputs.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

struct LinearizationRequest {
  enum class Function {
    kStep,     // Outputs: the next state's tangent.
    kForward,  // qacc, then act_dot.
  };

  Function function = Function::kStep;
  bool time_of_impact = false;
  bool smooth = false;
  double reach = 0;  // m

  ActiveInputs active;
  // They follow the data's inputs.
  const ParameterInputs* model_inputs = nullptr;
  bool outputs = true;  // If false, they may be left out.
  bool sensors = false;
  // The outputs of a time-of-impact step end with each body's impulse.
  bool impulses = false;

  bool by_differences = false;
  DifferenceScheme scheme;
  const SensorOptions* sensor_options = nullptr;
};

// A request for the step that `options` describe, with no input active yet.
inline LinearizationRequest RequestFor(const StepOptions& options) {
  return {.time_of_impact = options.time_of_impact,
          .smooth = options.smooth,
          .reach = options.reach,
          .outputs = false,
          .scheme = SchemeOf(options),
          .sensor_options = options.sensors};
}

struct Linearization {
  Tape tape;
  TracedInputs inputs;
  std::vector<Var> outputs;
  std::vector<Var> sensors;  // Empty unless requested.
  State end;                 // Of a step.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_LINEARIZATION_H_
