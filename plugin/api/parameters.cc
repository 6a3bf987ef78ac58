#include "mjgrad/parameters.h"

#include <mujoco/mujoco.h>

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mjgrad/status.h"
#include "plugin/api/parameters_access.h"
#include "plugin/parameters/parameter_map.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"

namespace mjgrad {
namespace {

constexpr const char* kEmpty = "the Parameters is empty; call Select first";

Status Call(absl::FunctionRef<absl::Status()> body) {
  return Status(std::string(TrapExceptions(body).message()));
}

}  // namespace

class Parameters::Impl : public parameters::ParameterMap {
 public:
  SnapshotCache snapshots;
};

Parameters::Parameters() = default;
Parameters::~Parameters() = default;
Parameters::Parameters(Parameters&&) noexcept = default;
Parameters& Parameters::operator=(Parameters&&) noexcept = default;

Status Parameters::Select(const mjSpec* spec,
                          std::span<const std::string> names) {
  return Call([&] {
    auto impl = std::make_unique<Impl>();
    MJGRAD_RETURN_IF_ERROR(impl->Select(spec, names));
    impl_ = std::move(impl);
    return absl::OkStatus();
  });
}

Status Parameters::SelectCustom(const CustomParameters& custom,
                                std::span<const std::string> names) {
  return Call([&] {
    auto impl = std::make_unique<Impl>();
    MJGRAD_RETURN_IF_ERROR(impl->SelectCustom(custom, names));
    impl_ = std::move(impl);
    return absl::OkStatus();
  });
}

Status Parameters::SetCoordinates(std::span<const double> coordinates) {
  if (impl_ == nullptr) return Status(kEmpty);
  return Call([&] { return impl_->SetCoordinates(coordinates); });
}

Status Parameters::WriteTo(mjSpec* spec) const {
  if (impl_ == nullptr) return Status(kEmpty);
  return Call([&] { return impl_->WriteTo(spec); });
}

int Parameters::size() const { return static_cast<int>(coordinates().size()); }

const mjModel* Parameters::model() const {
  return impl_ != nullptr ? impl_->model() : nullptr;
}

std::span<const Parameter> Parameters::list() const {
  if (impl_ == nullptr) return {};
  return impl_->selection().list;
}

std::span<const double> Parameters::coordinates() const {
  if (impl_ == nullptr) return {};
  return impl_->coordinates();
}

std::span<const double> Parameters::values() const {
  if (impl_ == nullptr) return {};
  return impl_->values();
}

std::span<const std::string> Parameters::labels() const {
  if (impl_ == nullptr) return {};
  return impl_->selection().labels;
}

std::span<const double> Parameters::values_by_coordinates() const {
  if (impl_ == nullptr) return {};
  return impl_->value_slopes();
}

SnapshotCache& ParametersAccess::Snapshots(Parameters& parameters) {
  return parameters.impl_->snapshots;
}

absl::StatusOr<SensorCalibration> ParametersAccess::Calibration(
    const Parameters* parameters, const mjModel* m) {
  if (parameters == nullptr || parameters->impl_ == nullptr)
    return SensorCalibration();
  const SensorCalibration calibration = parameters->impl_->calibration();
  if (calibration.gains.empty() || m == parameters->model()) return calibration;
  return absl::InvalidArgumentError(
      "a sensor's gain or bias needs the model to be parameters->model()");
}

absl::StatusOr<const TangentMap*> ParametersAccess::Tangents(
    const Parameters* parameters, const mjModel* m) {
  if (parameters == nullptr) {
    return absl::InvalidArgumentError(
        "derivatives by parameters need problem.parameters");
  }
  if (parameters->impl_ == nullptr) return absl::InvalidArgumentError(kEmpty);
  if (m != parameters->model()) {
    return absl::InvalidArgumentError(
        "derivatives by parameters need the model to be parameters->model()");
  }
  MJGRAD_RETURN_IF_ERROR(parameters->impl_->Differentiate());
  return &parameters->impl_->tangents();
}

}  // namespace mjgrad
