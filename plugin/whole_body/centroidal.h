// The momentum of a subtree about its centre of mass (Orin and Goswami, 2008).

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_CENTROIDAL_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_CENTROIDAL_H_

#include <span>

#include "plugin/math/spatial.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {

// The momentum from a unit speed of one axis, about its tree's reference point.
struct AxisMomentum {
  static AxisMomentum Of(const MovingTree& moving,
                         const CompositeBodies& composites, int axis);

  Spatiald momentum;  // I S
  Spatiald rate;      // I Ṡ + İ S
};

// Writes A and Ȧ, each 6 × nv or empty. `composites` is scratch.
void WriteCentroidalMatrices(const MovingTree& moving, int top_body,
                             CompositeBodies& composites,
                             std::span<double> matrix, std::span<double> rate);

// Ȧ v.
Spatiald CentroidalDrift(const MovingTree& moving, int top_body);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_CENTROIDAL_H_
