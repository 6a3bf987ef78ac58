// A contact's friction and softness, traced back to the geoms or the pair that
// MuJoCo took them from. Matches mj_contactParam.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_CONTACT_PARAMETERS_H_
#define MJGRAD_PLUGIN_TRACED_STEP_CONTACT_PARAMETERS_H_

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/collision/explicit_pair.h"
#include "plugin/laws/soft_constraint.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

struct ContactParameters {
  static ContactParameters Of(Stage& stage, const mjContact& contact);

  std::array<Var, 5> friction;
  Solref solref;
  Solimp solimp;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_CONTACT_PARAMETERS_H_
