// Looks up the MJCF <pair> that overrides two geoms' own contact parameters.

#ifndef MJGRAD_PLUGIN_COLLISION_EXPLICIT_PAIR_H_
#define MJGRAD_PLUGIN_COLLISION_EXPLICIT_PAIR_H_

#include <mujoco/mujoco.h>

#include <algorithm>

namespace mjgrad {

// The <pair> of these geoms, or −1.
inline int FindPair(const mjModel* m, int first_geom, int second_geom) {
  for (int pair = 0; pair < m->npair; ++pair) {
    if (std::minmax(m->pair_geom1[pair], m->pair_geom2[pair]) ==
        std::minmax(first_geom, second_geom)) {
      return pair;
    }
  }
  return -1;
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_EXPLICIT_PAIR_H_
