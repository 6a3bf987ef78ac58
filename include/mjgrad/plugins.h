// Adds mjgrad's plugins to a model without editing its XML. Loading the library
// has already registered them.

#ifndef MJGRAD_PLUGINS_H_
#define MJGRAD_PLUGINS_H_

#include <mujoco/mujoco.h>

#include <optional>

#include "mjgrad/export.h"
#include "mjgrad/status.h"

namespace mjgrad {

// The attributes of mjgrad.impact. Those left unset keep their defaults.
struct ImpactOptions {
  std::optional<double> restitution;  // In [0, 1]. Unset: soft contact.
  std::optional<double> min_speed;    // m/s or rad/s. Default 0.05.
  std::optional<int> substeps;        // Uniform sub-steps. Default 1.
};

// True if `spec` has an instance of mjgrad.impact.
MJGRAD_API bool HasImpactPlugin(const mjSpec* spec);

// Makes mj_step the time-of-impact step in models compiled from `spec`. It
// never replaces another plugin, and fails if `spec` has this one already.
MJGRAD_API Status AttachImpactPlugin(mjSpec* spec,
                                     const ImpactOptions& options = {});

}  // namespace mjgrad

#endif  // MJGRAD_PLUGINS_H_
