// Makes a spec give the same model each time it is compiled.
//
// <compiler fusestatic> and <compiler discardvisual> delete elements from the
// spec, but leave their masses and poses only in that one model. Settling
// writes those into the elements that remain, and turns both options off.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SETTLEMENT_H_
#define MJGRAD_PLUGIN_PARAMETERS_SETTLEMENT_H_

#include <mujoco/mujoco.h>

#include <set>
#include <span>

#include "absl/status/status.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

// Call it before copying a spec: fusing a body frees its frames, and MuJoCo
// would follow the pointers that are left.
absl::Status CheckFrames(const mjSpec* spec);

class Settlement {
 public:
  // `spec` is `source` or a new copy of it. `first` gets the model of the
  // source's first compilation.
  absl::Status Settle(const mjSpec* source, mjSpec* spec, ModelPtr& first);

  // Settling gives some bodies an <inertial>. This takes it away again where a
  // setting changes the shape of a geom that the inertia came from.
  absl::Status FollowShapes(const Source& source,
                            std::span<const Setting> settings) const;

  const Shifts& shifts() const { return shifts_; }

 private:
  absl::Status Restore(const mjSpec* source, mjSpec* spec);

  Shifts shifts_;
  std::set<const mjsElement*> weighing_geoms_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SETTLEMENT_H_
