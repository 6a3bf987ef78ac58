// The Coriolis matrix of the rigid bodies and of tendon armature.
//
// For the bodies C = Σ Jᵀ (I J̇ + ½ B J), which gives Ṁ = C + Cᵀ (Echeandia and
// Wensing, 2021).

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_CORIOLIS_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_CORIOLIS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/spatial.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {

class CoriolisMatrix {
 public:
  // Writes C and Ṁ, each nv × nv or empty.
  absl::Status Write(const MovingTree& moving, std::span<double> coriolis,
                     std::span<double> mass_matrix_rate, ReportWriter& report);

 private:
  void WriteBodies(const MovingTree& moving, std::span<double> coriolis);

  // Fills length_jacobian_ and its rate for a spatial tendon.
  absl::Status FindLengthJacobian(const MovingTree& moving, int tendon);

  CompositeBodies composites_;
  std::vector<Spatiald> axis_rates_;
  std::vector<double> site_jacobian_, site_jacobian_rate_;
  std::vector<double> length_jacobian_, length_jacobian_rate_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_CORIOLIS_H_
