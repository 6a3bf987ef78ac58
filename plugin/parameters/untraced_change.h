// Decides whether the laws can follow an arbitrary small change of a model.

#ifndef MJGRAD_PLUGIN_PARAMETERS_UNTRACED_CHANGE_H_
#define MJGRAD_PLUGIN_PARAMETERS_UNTRACED_CHANGE_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>

#include "plugin/parameters/raw_fields.h"

namespace mjgrad::parameters {

// A model, and what RawFields::Read gives for it.
struct ReadModel {
  const mjModel* m;
  std::span<const double> numbers;
};

// The three models have the same sizes, and are equal steps apart. Returns what
// changes between them that the tangents of `fields` would miss, or "".
std::string FindUntracedChange(const RawFields& fields, const ReadModel& behind,
                               const ReadModel& middle, const ReadModel& ahead);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_UNTRACED_CHANGE_H_
