// The inside of a Parameters, for the calls that take one.

#ifndef MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_
#define MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_

#include <mujoco/mujoco.h>

#include "absl/status/statusor.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/tangent_map.h"

namespace mjgrad {

class ParametersAccess {
 public:
  // Fails unless `parameters` is set and `m` is its model. The result lasts
  // until the coordinates change.
  static absl::StatusOr<const TangentMap*> Tangents(
      const Parameters* parameters, const mjModel* m);
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_
