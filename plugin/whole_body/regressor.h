// Inverse dynamics as a linear function of the bodies' inertial parameters
// (Atkeson, An and Hollerbach, 1986).

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_REGRESSOR_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_REGRESSOR_H_

#include <span>

#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {

// Writes Y, nv × 10 nbody, from the accelerated motions.
void WriteRegressor(const MovingTree& moving, std::span<double> regressor);

// Writes θ, 10 nbody.
void WriteInertialParameters(const MovingTree& moving,
                             std::span<double> parameters);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_REGRESSOR_H_
