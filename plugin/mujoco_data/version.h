// All that depends on MuJoCo's version, and all of MuJoCo that mjgrad knows.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_VERSION_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_VERSION_H_

#include <mujoco/mujoco.h>

#include "absl/status/status.h"

#if mjVERSION_HEADER < 3012000
// Values that no model of this version has. Its DC motor falls back.
// NOLINTBEGIN(readability-identifier-naming)
inline constexpr int mjDYN_PID = 31;
inline constexpr int mjGAIN_PID = 31;
inline constexpr int mjINPUT_POS = 0;
inline constexpr int mjINPUT_VEL = 0;
inline constexpr int mjINPUT_FF = 0;
inline constexpr int mjINPUT_VOLTAGE = 0;
inline constexpr int mjINPUT_NONE = 0;
// NOLINTEND(readability-identifier-naming)
#endif

namespace mjgrad {

// The release whose source the derivatives follow, as mj_version gives it.
inline constexpr int kVerifiedMujoco = 3012000;

// Fails if the loaded MuJoCo is not the release that mjgrad was built for.
absl::Status CheckMujocoVersion();

// Fails, naming it, if the model has a kind of state that mjgrad does not know.
// Nothing can be computed then.
absl::Status CheckKnownState(const mjModel* m);

// Unimplemented, naming it, if the model has an option, flag or type of element
// that mjgrad does not know. Only mj_step itself can be trusted then. An `if`
// that runs after this check may take the known cases for all that there are.
absl::Status CheckKnownFeatures(const mjModel* m);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_VERSION_H_
