// How a model's raw fields move with the parameters' coordinates.

#ifndef MJGRAD_PLUGIN_PARAMETERS_TANGENT_MAP_H_
#define MJGRAD_PLUGIN_PARAMETERS_TANGENT_MAP_H_

#include <vector>

#include "plugin/finite_difference/parameter_inputs.h"

namespace mjgrad {

struct TangentMap {
  struct Slope {
    int input;
    int coordinate;
    double value;  // ∂input/∂coordinate.
  };

  ParameterInputs inputs;
  std::vector<Slope> slopes;  // Those of the same pair add up.
  int num_coordinates = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_PARAMETERS_TANGENT_MAP_H_
