#include "plugin/converged_step/placement.h"

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/converged_step/near_bodies.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// Then MuJoCo's trees of bounding boxes cost more than the tests that they
// save. They also order the contacts of two bodies by shape, so all geoms that
// share a body must have the same one.
bool HasOnlyPlainBodies(const mjModel* m) {
  constexpr int kFewGeoms = 3;
  int shared_type = mjGEOM_NONE;
  for (int geom = 0; geom < m->ngeom; ++geom) {
    const int type = m->geom_type[geom];
    const int count = m->body_geomnum[m->geom_bodyid[geom]];
    if (count > 1 && shared_type == mjGEOM_NONE) shared_type = type;
    if (count > kFewGeoms || (count > 1 && type != shared_type) ||
        (type != mjGEOM_PLANE && type != mjGEOM_SPHERE &&
         type != mjGEOM_CAPSULE)) {
      return false;
    }
  }
  return m->nflex == 0;
}

}  // namespace

absl::Status PlaceBodies(const mjModel* m, mjData* d) {
  return TrapErrors(d, [&] {
    mj_kinematics(m, d);
    mj_comPos(m, d);
    mj_flex(m, d);
    mj_tendon(m, d);
  });
}

absl::Status CollideGeoms(const mjModel* m, mjData* d) {
  mjModel view = *m;
  return CollideGeoms(m, view, d);
}

absl::Status CollideGeoms(const mjModel* m, mjModel& view, mjData* d) {
  // Under an overridden margin, the mid phase drops some contacts in a gap.
  if (mjcb_contactfilter != nullptr || Enabled(m, mjENBL_OVERRIDE)) {
    MJGRAD_RETURN_IF_ERROR(Caller::Run(m, d, mj_collision));
    return CheckArena(d);
  }
  auto changed = std::tie(view.opt.disableflags, view.ngeom, view.body_contype,
                          view.body_conaffinity);
  const std::tuple<int, mjtSize, int*, int*> before = changed;
  const absl::Cleanup restore = [&] { changed = before; };
  const std::optional<NearBodies> near =
      Disabled(m, mjDSBL_CONTACT) || Disabled(m, mjDSBL_CONSTRAINT)
          ? NearBodies()
          : FindNearBodies(m, d);
  std::array<int, kMaxScreenedBodies> types;
  std::array<int, kMaxScreenedBodies> affinities;
  if (near.has_value() && near->bodies.none() && m->npair == 0) {
    view.opt.disableflags |= mjDSBL_CONTACT;
  } else if (near.has_value() && m->nbody <= kMaxScreenedBodies) {
    for (int body = 0; body < m->nbody; ++body) {
      types[body] = near->bodies[body] ? m->body_contype[body] : 0;
      affinities[body] = near->bodies[body] ? m->body_conaffinity[body] : 0;
    }
    view.body_contype = types.data();
    view.body_conaffinity = affinities.data();
    // The broad phase pairs the world with every body, and then sweeps the
    // others only if it counts any geoms.
    if (near->only_floor) view.ngeom = 0;
  }
  if (view.ngeom == 0 || HasOnlyPlainBodies(m))
    view.opt.disableflags |= mjDSBL_MIDPHASE;
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] { mj_collision(&view, d); }));
  return CheckArena(d);
}

absl::Status CheckArena(const mjData* d) {
  if (d->warning[mjWARN_CONTACTFULL].number > 0 ||
      d->warning[mjWARN_CNSTRFULL].number > 0) {
    return absl::ResourceExhaustedError(
        "the mjData arena is too small for this state's contacts and "
        "constraints; raise <size memory>");
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
