// Edits an mjSpec as a user would.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SPEC_WRITER_H_
#define MJGRAD_PLUGIN_PARAMETERS_SPEC_WRITER_H_

#include <mujoco/mujoco.h>

#include <span>

#include "absl/status/status.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

// Makes the changes of structure that the settings need, so that the model's
// sizes do not depend on their numbers. `shifted` are further bodies whose
// inertial frames move.
void MakeRoom(const Source& source, std::span<const Setting> settings,
              std::span<const int> shifted);

// `m` was compiled from the spec, with any numbers for the settings.
absl::Status Write(const SpecIndex& spec, const mjModel* m,
                   std::span<const Setting> settings);

// Writes the source's own numbers, which must leave its model as it is.
absl::Status WriteOriginals(const Source& source,
                            std::span<const Setting> settings);

// Replaces <compiler settotalmass>, which MuJoCo does not save, with the masses
// and inertias that it gave the model.
void WriteScaledMasses(const Source& scaled);

// True if the compiler finds the body's inertia from its geoms.
bool FollowsGeoms(const mjsBody* body);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SPEC_WRITER_H_
