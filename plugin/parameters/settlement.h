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

// Fails if the spec has been compiled with one of these options, and so may
// have lost masses and poses.
absl::Status CopyIfWhole(const mjSpec* spec, SpecPtr& copy);

class Settlement {
 public:
  // `first` gets the model that the spec gave as it stood.
  absl::Status Settle(mjSpec* spec, ModelPtr& first);

  // Settling gives some bodies an <inertial>. This takes it away again where a
  // setting changes the shape of a geom that the inertia came from.
  absl::Status FollowShapes(const Source& source,
                            std::span<const Setting> settings) const;

  const Shifts& shifts() const { return shifts_; }

 private:
  absl::Status RestorePoses(mjSpec* spec, const mjModel* unscaled, bool fused);

  Shifts shifts_;
  std::set<const mjsElement*> weighing_geoms_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SETTLEMENT_H_
