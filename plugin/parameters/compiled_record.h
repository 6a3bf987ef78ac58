// What an mjSpec's last compilation made of its bodies, geoms, sites, cameras
// and lights.
//
// After <compiler fusestatic>, this is the only trace of the fused bodies'
// masses and poses. MuJoCo has no function for it, but keeps each element's
// compiled struct just before its editable one.

#ifndef MJGRAD_PLUGIN_PARAMETERS_COMPILED_RECORD_H_
#define MJGRAD_PLUGIN_PARAMETERS_COMPILED_RECORD_H_

#include <mujoco/mujoco.h>

#include "absl/status/status.h"

namespace mjgrad::parameters {

// Fails if this build of MuJoCo keeps its records elsewhere.
absl::Status CheckRecords();

// Read only its numbers: its pointers may be another spec's.
template <typename Struct>
const Struct& RecordOf(const Struct* editable) {
  return *(editable - 1);
}

// mjs_getParent must not be asked about it.
bool IsWorld(mjsElement* element);

// False for an element that no compilation has seen.
bool HasRecord(mjsElement* element);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_COMPILED_RECORD_H_
