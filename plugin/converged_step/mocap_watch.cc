#include "plugin/converged_step/mocap_watch.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/nearby_boundaries.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {
namespace {

// Whether a point passes within `radius` of a geom's box, in the geom's frame.
bool PassesThrough(const mjModel* m, int geom, const Vec3d& from,
                   const Vec3d& to, double radius) {
  const double* box = m->geom_aabb + 6 * geom;
  double enters = 0;
  double leaves = 1;
  for (int k = 0; k < 3; ++k) {
    const double low = box[k] - box[3 + k] - radius - from[k];
    const double high = box[k] + box[3 + k] + radius - from[k];
    const double move = to[k] - from[k];
    if (move == 0 && (low > 0 || high < 0)) return false;
    if (move == 0) continue;
    enters = std::max(enters, std::min(low / move, high / move));
    leaves = std::min(leaves, std::max(low / move, high / move));
  }
  return enters <= leaves;
}

void NoteJumps(const mjModel* m, std::span<const Pose<double>> earlier,
               std::span<const Pose<double>> now, ReportWriter& reporter) {
  for (int geom = 0; geom < m->ngeom; ++geom) {
    if (m->body_mocapid[m->body_rootid[m->geom_bodyid[geom]]] < 0 ||
        m->body_treeid[m->geom_bodyid[geom]] >= 0 ||
        m->geom_type[geom] == mjGEOM_PLANE)
      continue;
    for (int other = 0; other < m->ngeom; ++other) {
      if (m->body_treeid[m->geom_bodyid[other]] < 0) continue;
      // The mocap geom's jump, which may be a turn, as the other's in reverse.
      const Vec3d from = earlier[geom].ToLocal(now[other].position);
      const Vec3d to = now[geom].ToLocal(now[other].position);
      if (Norm(to - from) <= HalfThickness(m, geom) + HalfThickness(m, other) ||
          !PassesThrough(m, geom, from, to, m->geom_rbound[other]) ||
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
  latest_.poses.resize(m->ngeom);
  for (int geom = 0; geom < m->ngeom; ++geom)
    latest_.poses[geom] = GeomStateOf(m, d, geom).pose;
  // A caller may set the time by a product, which rounds unlike a sum.
  if (std::round((d->time - earlier_.time) / m->opt.timestep) == 1 &&
      earlier_.poses.size() == latest_.poses.size())
    NoteJumps(m, earlier_.poses, latest_.poses, reporter);
}

}  // namespace mjgrad
