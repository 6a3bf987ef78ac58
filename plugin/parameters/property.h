// The catalogue of what can be a parameter.

#ifndef MJGRAD_PLUGIN_PARAMETERS_PROPERTY_H_
#define MJGRAD_PLUGIN_PARAMETERS_PROPERTY_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "plugin/parameters/chart.h"
#include "plugin/parameters/setting.h"

namespace mjgrad::parameters {

// A run of a setting's numbers that has a name.
struct Property {
  std::string_view kind;
  std::string_view name;
  mjtObj type;  // mjOBJ_UNKNOWN if the model has only one.
  Group group;
  int first;
  std::string_view suffixes;  // One for each number; empty if there is one.
  Chart::Kind chart = Chart::Kind::kIntervals;
};

std::span<const Property> AllProperties();

// How many of the property's numbers an element has, or why it has none.
absl::StatusOr<int> CountNumbers(const Source& source, const Property& property,
                                 int id);

// Where a setting's number is physical, given the values it starts from.
Interval IntervalOf(const mjModel* m, const Setting& setting, int number);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_PROPERTY_H_
