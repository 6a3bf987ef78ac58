// The inside of a Parameters, for the calls that take one.

#ifndef MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_
#define MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_

#include <mujoco/mujoco.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"

namespace mjgrad {

struct ModelSnapshot;

// The models at the coordinates of the last LinearizedBatch. A training loop
// asks for the same ones at each step, and each takes a compilation.
struct SnapshotCache {
  using Map =
      std::map<std::vector<double>, std::shared_ptr<const ModelSnapshot>>;

  std::mutex mutex;  // Guards the map, and batches' use of the Parameters.
  Map snapshots;
};

class ParametersAccess {
 public:
  // Fails unless `parameters` is set and `m` is its model. The result lasts
  // until the coordinates change.
  static absl::StatusOr<const TangentMap*> Tangents(
      const Parameters* parameters, const mjModel* m);

  // Empty if `parameters` is null or has no sensor's gain or bias. Otherwise it
  // fails unless `m` is its model. The result follows the coordinates.
  static absl::StatusOr<SensorCalibration> Calibration(
      const Parameters* parameters, const mjModel* m);

  // `parameters` must not be empty.
  static SnapshotCache& Snapshots(Parameters& parameters);
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_PARAMETERS_ACCESS_H_
