// Reads the flags in mjOption.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_FLAGS_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_FLAGS_H_

#include <mujoco/mujoco.h>

namespace mjgrad {

inline bool Disabled(const mjModel* m, mjtDisableBit flag) {
  return (m->opt.disableflags & flag) != 0;
}

inline bool Enabled(const mjModel* m, mjtEnableBit flag) {
  return (m->opt.enableflags & flag) != 0;
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_FLAGS_H_
