// MuJoCo's passive and applied forces. Matches mj_passive.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_PASSIVE_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_PASSIVE_FORCES_H_

#include <mujoco/mujoco.h>

#include <optional>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {

// With springs and dampers both disabled, MuJoCo skips every passive force.
inline bool HasPassiveForces(const mjModel* m) {
  return !Disabled(m, mjDSBL_SPRING) || !Disabled(m, mjDSBL_DAMPER);
}

// forces += qfrc_passive, without gravity compensation.
void AddPassiveForces(Stage& stage, ForceSum& forces);

// forces += qfrc_gravcomp.
void AddGravityCompensation(Stage& stage, ForceSum& forces);

// forces += qfrc_applied and xfrc_applied.
void AddAppliedForces(Stage& stage, ForceSum& forces);

// One body's xfrc_applied, in the c-frame; nothing if it has none.
std::optional<Spatialv> AppliedWrench(Stage& stage, int body);

// The energy in the springs, in J.
Var SpringEnergy(Stage& stage);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_PASSIVE_FORCES_H_
