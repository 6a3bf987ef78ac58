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

// Models of the same sizes, equal steps apart. The tangents at `middle` come
// from its two neighbours. Those three alone look straight at an inflection.
struct Stencil {
  ReadModel behind, middle, ahead, beyond;
};

// What changes along the stencil that the tangents of `fields` would miss, or
// "".
std::string FindUntracedChange(const RawFields& fields, const Stencil& stencil);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_UNTRACED_CHANGE_H_
