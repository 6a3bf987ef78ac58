// Asks the compiler what one geom contributes to its body, by compiling it
// alone in a body of its own. After that, a plain solid is resized in closed
// form.

#ifndef MJGRAD_PLUGIN_PARAMETERS_GEOM_PROBE_H_
#define MJGRAD_PLUGIN_PARAMETERS_GEOM_PROBE_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "absl/status/status.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

class GeomProbe {
 public:
  struct Solid {
    Inertial inertial;  // In the compiled geom's frame.
    std::array<double, mjNFLUID> fluid{};
  };

  absl::Status Reset(const SpecIndex& spec, int geom);

  // Updates solid(), unless the size is the last one.
  absl::Status Resize(const double* size);

  const Solid& solid() const { return solid_; }

 private:
  SpecPtr spec_;
  mjsGeom* geom_ = nullptr;
  std::array<double, 3> size_ = {-1, -1, -1};
  Solid solid_;
  std::optional<double> density_;  // Of a plain solid, once it is compiled.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_GEOM_PROBE_H_
