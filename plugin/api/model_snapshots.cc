#include "plugin/api/model_snapshots.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "plugin/api/parameters_access.h"
#include "plugin/batch/model_snapshot.h"
#include "plugin/finite_difference/parameter_inputs.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/loss_sum.h"

namespace mjgrad {
namespace {

absl::Status MoveTo(Parameters& parameters,
                    std::span<const double> coordinates) {
  const Status status = parameters.SetCoordinates(coordinates);
  return status.ok() ? absl::OkStatus()
                     : absl::InvalidArgumentError(status.message());
}

// The source's own nudged models share arrays with its model, which will move.
absl::Status CopyNudgedModels(const ModelSnapshot& snapshot) {
  const absl::StatusOr<const TangentMap*> tangents =
      ParametersAccess::Tangents(snapshot.source, snapshot.source->model());
  MJGRAD_RETURN_IF_ERROR(tangents.status());
  const auto models = (*tangents)->inputs.nudged_models();
  MJGRAD_RETURN_IF_ERROR(models.status());
  const mjModel* own = snapshot.model.get();
  std::vector<NudgedModels> copies;
  for (const auto& [input, width, ahead, behind] : *models)
    copies.push_back({input, width, {ahead.get(), own}, {behind.get(), own}});
  snapshot.nudged = std::move(copies);
  return absl::OkStatus();
}

absl::StatusOr<std::span<const NudgedModels>> NudgedModelsOf(
    const ModelSnapshot& snapshot, std::span<const double> coordinates,
    std::mutex& mutex) {
  const std::scoped_lock lock(mutex);
  if (snapshot.nudged.empty()) {
    Parameters& source = *snapshot.source;
    const std::vector before(source.coordinates().begin(),
                             source.coordinates().end());
    MJGRAD_RETURN_IF_ERROR(MoveTo(source, coordinates));
    absl::Status status = CopyNudgedModels(snapshot);
    status.Update(MoveTo(source, before));
    MJGRAD_RETURN_IF_ERROR(status);
  }
  return snapshot.nudged;
}

absl::Status TakeSnapshot(const Parameters& parameters,
                          ModelSnapshot& snapshot) {
  const absl::StatusOr<const TangentMap*> tangents =
      ParametersAccess::Tangents(&parameters, parameters.model());
  MJGRAD_RETURN_IF_ERROR(tangents.status());
  snapshot.tangents = **tangents;
  const absl::StatusOr<SensorCalibration> calibration =
      ParametersAccess::Calibration(&parameters, parameters.model());
  MJGRAD_RETURN_IF_ERROR(calibration.status());
  snapshot.sensor_gains.assign(calibration->gains.begin(),
                               calibration->gains.end());
  snapshot.sensor_biases.assign(calibration->biases.begin(),
                                calibration->biases.end());
  mjModel* copy = nullptr;
  absl::Status status = TrapErrors(
      nullptr, [&] { copy = mj_copyModel(nullptr, parameters.model()); });
  snapshot.model.reset(copy);
  return status;
}

}  // namespace

ModelSnapshots::ModelSnapshots(Parameters* parameters)
    : parameters_(parameters) {
  if (parameters == nullptr) return;
  original_.assign(parameters->coordinates().begin(),
                   parameters->coordinates().end());
}

absl::Status ModelSnapshots::At(
    std::span<const double> coordinates,
    std::shared_ptr<const ModelSnapshot>& snapshot) {
  if (parameters_ == nullptr) return absl::OkStatus();
  if (!std::isfinite(
          LargestEntry(coordinates)))  // The map could not order them.
    return absl::InvalidArgumentError("a coordinate is not finite");
  SnapshotCache& cache = ParametersAccess::Snapshots(*parameters_);
  const std::scoped_lock lock(cache.mutex);
  const std::vector key(coordinates.begin(), coordinates.end());
  for (const SnapshotCache::Map* known : {&used_, &cache.snapshots}) {
    if (const auto found = known->find(key); found != known->end()) {
      snapshot = used_[key] = found->second;
      snapshot->source = parameters_;  // It may have been moved elsewhere.
      return absl::OkStatus();
    }
  }
  MJGRAD_RETURN_IF_ERROR(MoveTo(*parameters_, coordinates));
  auto made = std::make_shared<ModelSnapshot>();
  MJGRAD_RETURN_IF_ERROR(TakeSnapshot(*parameters_, *made));
  made->source = parameters_;
  made->tangents.inputs.nudged_models = [self = made.get(), key,
                                         &mutex = cache.mutex] {
    return NudgedModelsOf(*self, key, mutex);
  };
  snapshot = used_[key] = std::move(made);
  return absl::OkStatus();
}

absl::Status ModelSnapshots::Finish(bool keep) {
  if (parameters_ == nullptr) return absl::OkStatus();
  SnapshotCache& cache = ParametersAccess::Snapshots(*parameters_);
  const std::scoped_lock lock(cache.mutex);
  if (keep) cache.snapshots.swap(used_);
  return MoveTo(*parameters_, original_);
}

}  // namespace mjgrad
