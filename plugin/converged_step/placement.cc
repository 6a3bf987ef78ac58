#include "plugin/converged_step/placement.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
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
// save.
bool HasOnlyPlainBodies(const mjModel* m) {
  constexpr int kFewGeoms = 3;
  const auto is_cheap = [](int type) {
    return type == mjGEOM_PLANE || type == mjGEOM_SPHERE ||
           type == mjGEOM_CAPSULE;
  };
  return m->nflex == 0 &&
         std::ranges::max(std::span(m->body_geomnum, m->nbody)) <= kFewGeoms &&
         std::ranges::all_of(std::span(m->geom_type, m->ngeom), is_cheap);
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
  if (mjcb_contactfilter != nullptr) {
    MJGRAD_RETURN_IF_ERROR(Caller::Run(m, d, mj_collision));
    return CheckArena(d);
  }
  auto changed =
      std::tie(view.opt.disableflags, view.body_contype, view.body_conaffinity);
  const absl::Cleanup restore = [&changed, before = std::tuple<int, int*, int*>(
                                               changed)] { changed = before; };
  const std::optional<BodySet> near =
      Disabled(m, mjDSBL_CONTACT) || Disabled(m, mjDSBL_CONSTRAINT)
          ? BodySet()
          : FindNearBodies(m, d);
  std::array<int, kMaxScreenedBodies> types;
  std::array<int, kMaxScreenedBodies> affinities;
  if (near.has_value() && near->none() && m->npair == 0) {
    view.opt.disableflags |= mjDSBL_CONTACT;
  } else {
    if (HasOnlyPlainBodies(m)) view.opt.disableflags |= mjDSBL_MIDPHASE;
    if (near.has_value() && m->nbody <= kMaxScreenedBodies) {
      for (int body = 0; body < m->nbody; ++body) {
        types[body] = (*near)[body] ? m->body_contype[body] : 0;
        affinities[body] = (*near)[body] ? m->body_conaffinity[body] : 0;
      }
      view.body_contype = types.data();
      view.body_conaffinity = affinities.data();
    }
  }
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
