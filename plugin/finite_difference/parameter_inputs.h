// A model's parameters as inputs of the tape. An analytic step records slopes
// by the raw entries of the model. A step that falls back cannot, and records
// slopes by each parameter's coordinate, from a pair of nudged models.

#ifndef MJGRAD_PLUGIN_FINITE_DIFFERENCE_PARAMETER_INPUTS_H_
#define MJGRAD_PLUGIN_FINITE_DIFFERENCE_PARAMETER_INPUTS_H_

#include <functional>
#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "plugin/mujoco_data/model_variant.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

struct NudgedModels {
  int input = 0;     // The coordinate's number among the ModelInputs.
  double width = 0;  // Its change from `behind` to `ahead`.
  ModelVariant ahead;
  ModelVariant behind;
};

struct ParameterInputs : ModelInputs {
  // They are made when first asked for. Threads may ask at once.
  std::function<absl::StatusOr<std::span<const NudgedModels>>()> nudged_models;

  // The coordinates that are differenced even in an analytic step, by their
  // inputs' numbers, each with the reason.
  std::map<int, std::string> always_differenced;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_FINITE_DIFFERENCE_PARAMETER_INPUTS_H_
