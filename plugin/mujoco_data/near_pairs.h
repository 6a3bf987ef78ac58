// The pairs of geoms on which a contact filter's answer can matter.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_NEAR_PAIRS_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_NEAR_PAIRS_H_

#include <mujoco/mujoco.h>

#include "plugin/mujoco_data/flags.h"

namespace mjgrad {

// Calls visit(first, second) if the geoms are not welded together, and their
// bounding spheres come within their margins and gaps. `d` needs their poses.
template <typename Visit>
void ForEachNearPair(const mjModel* m, const mjData* d, const Visit& visit) {
  const double forced = Enabled(m, mjENBL_OVERRIDE) ? m->opt.o_margin : 0;
  const auto reach = [&](int geom) {
    if (m->geom_rbound[geom] == 0) return mjMAXVAL;  // A plane.
    return m->geom_rbound[geom] + m->geom_margin[geom] + m->geom_gap[geom];
  };
  const auto weld = [m](int geom) {
    return m->body_weldid[m->geom_bodyid[geom]];
  };
  for (int first = 0; first < m->ngeom; ++first) {
    const double own_reach = reach(first) + forced;
    for (int second = first + 1; second < m->ngeom; ++second) {
      double square = 0;
      for (int k = 0; k < 3; ++k) {
        const double offset =
            d->geom_xpos[3 * first + k] - d->geom_xpos[3 * second + k];
        square += offset * offset;
      }
      const double bound = own_reach + reach(second);
      if (square <= bound * bound && weld(first) != weld(second))
        visit(first, second);
    }
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_NEAR_PAIRS_H_
