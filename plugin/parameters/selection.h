// The parameters that a list of names chooses.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SELECTION_H_
#define MJGRAD_PLUGIN_PARAMETERS_SELECTION_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/chart.h"
#include "plugin/parameters/setting.h"

namespace mjgrad::parameters {

// Where one parameter's values go, and how they follow its coordinates.
struct Unknown {
  static constexpr int kCustom = -1;

  bool custom() const { return setting == kCustom; }

  int setting = 0;
  int first_number = 0;  // In that setting, or in Selection::custom.
  Chart chart;
};

struct Selection {
  // Fills an empty selection, at the starting values.
  absl::Status Parse(const Source& source, std::span<const std::string> names,
                     std::span<const CustomParameters::Number> numbers);

  // Reads again what the settings do not choose, from another spec that has the
  // same elements.
  void Reread(const Source& source);

  // Sets the numbers of one parameter, given all the coordinates.
  void Move(int parameter, std::span<const double> coordinates);

  // Likewise for all. Fails if rounding puts a value out of its range.
  absl::Status MoveAll(std::span<const double> coordinates);

  std::span<const double> values(int parameter) const;
  int size() const { return static_cast<int>(list.size()); }

  std::vector<Setting> settings;
  std::vector<double> custom;  // The values of all custom numbers.
  std::vector<Parameter> list;
  std::vector<Unknown> unknowns;  // One for each in `list`.
  std::vector<std::string> labels;
  int num_coordinates = 0;
};

// Fails unless their names are valid and distinct, and each starts in its
// range.
absl::Status CheckCustom(std::span<const CustomParameters::Number> numbers);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SELECTION_H_
