// The models of one fit, such as a robot with and without a payload, and their
// parameters side by side.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_MODELS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_MODELS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/identification/own_spec.h"

namespace mjgrad::tools {

using NamesByModel = std::vector<std::vector<std::string>>;

// Gives each model the names whose elements it has. A name that fits none goes
// to all, so that selecting it lists the valid ones.
NamesByModel ShareNames(std::span<const OwnSpec> specs,
                        std::span<const std::string> names);

// Like one Parameters that holds those of each model in turn.
class Models {
 public:
  Models() = default;
  // Throws Error.
  Models(std::span<const OwnSpec> specs, const NamesByModel& names);

  int count() const { return parts_.size(); }
  const Parameters& operator[](int model) const { return parts_[model]; }

  int size() const { return coordinates_.size(); }
  std::span<const Parameter> list() const { return list_; }
  std::span<const std::string> labels() const { return labels_; }
  std::span<const double> values() const { return values_; }
  std::span<const double> coordinates() const { return coordinates_; }
  int first_coordinate(int model) const { return first_coordinates_[model]; }

  // The first value that has each label.
  std::span<const int> distinct() const { return distinct_; }

  // ∂value/∂coordinate.
  double Slope(int value, int coordinate) const;

  // On failure, only some of the models may have moved.
  Status SetCoordinates(std::span<const double> coordinates);

 private:
  std::vector<Parameters> parts_;
  std::vector<Parameter> list_;
  std::vector<std::string> labels_;
  std::vector<double> values_, coordinates_;
  std::vector<int> first_values_, first_coordinates_;  // For each model.
  std::vector<int> owners_;  // The model of each value.
  std::vector<int> distinct_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_MODELS_H_
