#include "plugin/traced_step/tendon_path.h"

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "plugin/collision/contact_geometry.h"
#include "plugin/laws/tendon_wrap.h"
#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

struct PathPoint {
  int body;
  Vec3v position;
};

PathPoint SitePoint(Kinematics& kinematics, int site) {
  const int body = kinematics.m()->site_bodyid[site];
  return {body, kinematics.SitePose(site).position};
}

// Calls visit(from, to, share) for each run from one site to the next.
// `share` is one over the pulley's divisor.
template <typename Visit>
void ForEachRun(Kinematics& kinematics, int id, const Visit& visit) {
  const mjModel* m = kinematics.m();
  std::optional<PathPoint> previous;
  double share = 1;
  for (int i = m->tendon_adr[id]; i < m->tendon_adr[id] + m->tendon_num[id];
       ++i) {
    if (m->wrap_type[i] == mjWRAP_PULLEY) {
      share = 1 / m->wrap_prm[i];
      previous.reset();
    } else if (m->wrap_type[i] == mjWRAP_SITE) {
      const PathPoint point = SitePoint(kinematics, m->wrap_objid[i]);
      if (previous.has_value()) visit(*previous, point, share);
      previous = point;
    }
  }
}

void AddSegment(Kinematics& kinematics, const PathPoint& from,
                const PathPoint& to, double share, Sum& length,
                SparseRow& jacobian) {
  if (from.body == to.body && !kinematics.model().has_inputs()) {
    length.Add(share * Norm(Value(to.position) - Value(from.position)));
    return;
  }
  const Vec3v chord = to.position - from.position;
  length.AddScaled(share, Norm(chord));
  kinematics.AddRelativeToRow(from.body, from.position, to.body, to.position,
                              Var(share) * Normalized(chord), {}, jacobian);
}

// A run that passes over a geom, meeting and leaving it at the two points of
// `wrap_xpos`.
void AddWrappedRun(Kinematics& kinematics, const std::array<PathPoint, 2>& ends,
                   int geom, const double* wrap_xpos, double share, Sum& length,
                   SparseRow& jacobian) {
  const mjModel* m = kinematics.m();
  const int body = m->geom_bodyid[geom];
  const Pose<Var>& pose = kinematics.GeomPose(geom);
  const Pose<double> fixed = GeomStateOf(m, kinematics.d(), geom).pose;
  const auto to_local = [&](const PathPoint& end) -> Vec3v {
    if (end.body == body && !kinematics.model().has_inputs())
      return fixed.ToLocal(Value(end.position));
    return pose.ToLocal(end.position);
  };
  const std::array local = {to_local(ends[0]), to_local(ends[1])};
  const WrapPath path =
      TraceWrap(m->geom_type[geom] == mjGEOM_CYLINDER,
                kinematics.model().Get(ModelField::kGeomSize, 3 * geom), local,
                {fixed.ToLocal(LoadVec3(wrap_xpos)),
                 fixed.ToLocal(LoadVec3(wrap_xpos + 3))});
  length.AddScaled(share, path.length);
  for (int side = 0; side < 2; ++side) {
    const PathPoint& end = ends[side];
    const Vec3v chord = local[side] - path.points[side];
    length.AddScaled(share, Norm(chord));
    if (end.body == body) continue;
    // A force may slide along its line, so both bodies take it at the site.
    kinematics.AddRelativeToRow(
        body, end.position, end.body, end.position,
        pose.rotation * (Var(share) * Normalized(chord)), {}, jacobian);
  }
}

}  // namespace

Var TraceTendon(Kinematics& kinematics, int id, SparseRow& jacobian) {
  const mjModel* m = kinematics.m();
  const mjData* d = kinematics.d();
  jacobian.Clear();
  Sum length;
  const int first = m->tendon_adr[id];
  if (m->wrap_type[first] == mjWRAP_JOINT) {
    for (int i = first; i < first + m->tendon_num[id]; ++i) {
      length.AddScaled(m->wrap_prm[i],
                       kinematics.JointPosition(m->wrap_objid[i]));
      jacobian.Add(m->jnt_dofadr[m->wrap_objid[i]], m->wrap_prm[i]);
    }
    return length.Total();
  }

  // MuJoCo's list of path points shows which geoms are wrapped, and where.
  int next = d->ten_wrapadr[id];
  ForEachRun(kinematics, id,
             [&](const PathPoint& from, const PathPoint& to, double share) {
               constexpr int kPulley = -2;
               while (d->wrap_obj[next] == kPulley ||
                      d->wrap_obj[next + 1] == kPulley) {
                 ++next;
               }
               const int geom = d->wrap_obj[++next];
               if (geom < 0) {
                 AddSegment(kinematics, from, to, share, length, jacobian);
                 return;
               }
               AddWrappedRun(kinematics, {from, to}, geom,
                             d->wrap_xpos + 3 * next, share, length, jacobian);
               next += 2;
             });
  return length.Total();
}

Var TendonDrift(MotionField& velocity, AccelerationField& drift, int id) {
  // For a chord c with direction u:  d²|c|/dt² = u · c̈ + |u × ċ|² / |c|.
  Sum sum;
  ForEachRun(
      velocity.kinematics(), id,
      [&](const PathPoint& from, const PathPoint& to, double share) {
        if (from.body == to.body) return;
        const Vec3v chord = to.position - from.position;
        const Vec3v direction = Normalized(chord);
        const Vec3v sideways =
            Cross(direction, velocity.AtPoint(to.body, to.position) -
                                 velocity.AtPoint(from.body, from.position));
        sum.AddScaled(
            share, Dot(direction, drift.AtPoint(to.body, to.position) -
                                      drift.AtPoint(from.body, from.position)));
        sum.AddScaled(share,
                      Dot(sideways, sideways) / Max(Norm(chord), mjMINVAL));
      });
  return sum.Total();
}

}  // namespace mjgrad
