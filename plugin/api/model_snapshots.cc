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
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/loss_sum.h"

namespace mjgrad {
namespace {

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

absl::Status ModelSnapshots::MoveTo(std::span<const double> coordinates) {
  const Status status = parameters_->SetCoordinates(coordinates);
  return status.ok() ? absl::OkStatus()
                     : absl::InvalidArgumentError(status.message());
}

absl::Status ModelSnapshots::At(
    std::span<const double> coordinates,
    std::shared_ptr<const ModelSnapshot>& snapshot) {
  if (parameters_ == nullptr) return absl::OkStatus();
  if (!std::isfinite(
          LargestEntry(coordinates)))  // The map could not order them.
    return absl::InvalidArgumentError("a coordinate is not finite");
  VariantCache& cache = ParametersAccess::Variants(*parameters_);
  const std::scoped_lock lock(cache.mutex);
  const std::vector key(coordinates.begin(), coordinates.end());
  for (const VariantCache::Map* known : {&used_, &cache.variants}) {
    if (const auto found = known->find(key); found != known->end()) {
      snapshot = used_[key] = found->second;
      return absl::OkStatus();
    }
  }
  MJGRAD_RETURN_IF_ERROR(MoveTo(coordinates));
  auto made = std::make_shared<ModelSnapshot>();
  MJGRAD_RETURN_IF_ERROR(TakeSnapshot(*parameters_, *made));
  snapshot = used_[key] = std::move(made);
  return absl::OkStatus();
}

absl::Status ModelSnapshots::Finish(bool keep) {
  if (parameters_ == nullptr) return absl::OkStatus();
  VariantCache& cache = ParametersAccess::Variants(*parameters_);
  const std::scoped_lock lock(cache.mutex);
  if (keep) cache.variants.swap(used_);
  return MoveTo(original_);
}

}  // namespace mjgrad
