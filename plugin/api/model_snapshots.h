// Gives the environments of a batch their own models.

#ifndef MJGRAD_PLUGIN_API_MODEL_SNAPSHOTS_H_
#define MJGRAD_PLUGIN_API_MODEL_SNAPSHOTS_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/parameters.h"
#include "plugin/api/parameters_access.h"
#include "plugin/batch/model_snapshot.h"

namespace mjgrad {

// It lasts for one call, whose threads may share it.
class ModelSnapshots {
 public:
  // `parameters` may be null, and then every snapshot is.
  explicit ModelSnapshots(Parameters* parameters);

  // Moves the parameters if they have no snapshot at these coordinates.
  absl::Status At(std::span<const double> coordinates,
                  std::shared_ptr<const ModelSnapshot>& snapshot);

  // Puts the parameters back. With `keep`, the next call finds the snapshots of
  // this one in place of the earlier ones.
  absl::Status Finish(bool keep);

 private:
  Parameters* parameters_;
  std::vector<double> original_;
  SnapshotCache::Map used_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_MODEL_SNAPSHOTS_H_
