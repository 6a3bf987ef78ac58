#include "plugin/converged_step/mocap_watch.h"

#include <mujoco/mujoco.h>

#include <utility>

#include "mjgrad/report.h"
#include "plugin/collision/solid.h"
#include "plugin/converged_step/swept_pairs.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

void NoteJumps(const mjModel* m, const double* earlier, const mjData* d,
               ReportWriter& reporter) {
  for (int geom = 0; geom < m->ngeom; ++geom) {
    if (m->body_mocapid[m->body_rootid[m->geom_bodyid[geom]]] < 0 ||
        m->body_treeid[m->geom_bodyid[geom]] >= 0)
      continue;
    const Vec3d from = LoadVec3(earlier + 3 * geom);
    const Vec3d to = LoadVec3(d->geom_xpos + 3 * geom);
    const double jump = Norm(to - from) - HalfThickness(m, geom);
    for (int other = 0; jump > 0 && other < m->ngeom; ++other) {
      if (m->body_treeid[m->geom_bodyid[other]] < 0 ||
          jump <= HalfThickness(m, other) ||
          SegmentDistance(LoadVec3(d->geom_xpos + 3 * other), from, to) >
              m->geom_rbound[geom] + m->geom_rbound[other] ||
          !PairMargin(m, geom, other).has_value())
        continue;
      reporter.Add(Note::Kind::kStockTiming,
                   "mocap %v jumps %.3g m between steps, and may tunnel "
                   "through %v; weld a body with joints to it, or shorten the "
                   "timestep",
                   Element{m, mjOBJ_BODY, m->geom_bodyid[geom]},
                   Norm(to - from), Element{m, mjOBJ_GEOM, other});
    }
  }
}

}  // namespace

void MocapWatch::See(const mjModel* m, const mjData* d,
                     ReportWriter& reporter) {
  if (m->nmocap == 0) return;
  if (d->time != latest_.time) std::swap(latest_, earlier_);
  latest_.time = d->time;
  latest_.positions.assign(d->geom_xpos, d->geom_xpos + 3 * m->ngeom);
  if (earlier_.time + m->opt.timestep == d->time &&
      earlier_.positions.size() == latest_.positions.size())
    NoteJumps(m, earlier_.positions.data(), d, reporter);
}

}  // namespace mjgrad
