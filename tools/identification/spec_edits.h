// What a fit changes in its own copy of the model.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_SPEC_EDITS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_SPEC_EDITS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>

#include "mjgrad/parameters.h"
#include "tools/identification/own_spec.h"
#include "tools/identification/recording.h"

namespace mjgrad::tools {

// A name such as sensor/imu/delay=0.01 needs a history that is read with
// interpolation. This gives one to each such element that has none.
void AddHistories(mjSpec* spec, std::span<const std::string> names);

// Deletes from `spec` the sensors that are neither logged nor fitted, and
// renumbers the channels of that `model`. They would cost time, and some have
// no derivative. `parameters` were selected from `spec`, and must outlive its
// use.
void KeepNeededSensors(const Parameters& parameters, OwnSpec& spec,
                       std::span<Recording> all, int model);

// True if this property of a sensor is a parameter. `*` stands for any.
bool IsFitted(const Parameters& parameters, int sensor,
              const std::string& property);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_SPEC_EDITS_H_
