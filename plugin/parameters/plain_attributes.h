// The settings whose numbers the compiler only copies into the model: those of
// Group::kReference and the groups after it.

#ifndef MJGRAD_PLUGIN_PARAMETERS_PLAIN_ATTRIBUTES_H_
#define MJGRAD_PLUGIN_PARAMETERS_PLAIN_ATTRIBUTES_H_

#include <mujoco/mujoco.h>

#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

// Fills the setting's original numbers, and their unit.
void ReadPlain(const Source& source, Setting& setting);

// Each writes only the chosen numbers, and what follows from them.
void WritePlain(const Setting& setting, const SpecIndex& spec);
void WritePlain(const Setting& setting, mjModel* m);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_PLAIN_ATTRIBUTES_H_
