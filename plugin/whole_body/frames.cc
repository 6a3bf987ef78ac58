#include "plugin/whole_body/frames.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/whole_body.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

absl::Status CheckId(const char* type, int id, mjtSize count) {
  if (0 <= id && id < count) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "there is no %s %d; the model has %d%s", type, id, count,
      id == -1 ? ", and mj_name2id gives -1 for an unknown name" : ""));
}

absl::Status CheckFrame(const mjModel* m, const Frame& frame) {
  switch (frame.kind) {
    case Frame::Kind::kBody:
    case Frame::Kind::kBodyCom:
      return CheckId("body", frame.id, m->nbody);
    case Frame::Kind::kSite:
      return CheckId("site", frame.id, m->nsite);
    case Frame::Kind::kGeom:
      return CheckId("geom", frame.id, m->ngeom);
    case Frame::Kind::kSubtreeCom:
      return CheckSubtree(m, frame.id);
    case Frame::Kind::kPoint:
    case Frame::Kind::kOffset:
      for (const double coordinate : frame.point) {
        if (std::isfinite(coordinate)) continue;
        return absl::InvalidArgumentError("the point is not finite");
      }
      return CheckId("body", frame.id, m->nbody);
  }
  return absl::InvalidArgumentError("the kind is not a Frame::Kind");
}

}  // namespace

Placement Locate(const mjModel* m, const mjData* d, const Frame& frame) {
  const int id = frame.id;
  const auto at = [id](int body, const double* positions,
                       const double* rotations) {
    return Placement{body, LoadVec3(positions + 3 * id),
                     Mat3::Load(rotations + 9 * id)};
  };
  switch (frame.kind) {
    case Frame::Kind::kBodyCom:
      return at(id, d->xipos, d->ximat);
    case Frame::Kind::kSite:
      return at(m->site_bodyid[id], d->site_xpos, d->site_xmat);
    case Frame::Kind::kGeom:
      return at(m->geom_bodyid[id], d->geom_xpos, d->geom_xmat);
    case Frame::Kind::kSubtreeCom:
      return at(id, d->subtree_com, d->xmat);
    default:
      break;
  }
  Placement placement = at(id, d->xpos, d->xmat);
  const Vec3d point = LoadVec3(frame.point.data());
  if (frame.kind == Frame::Kind::kPoint) placement.position = point;
  if (frame.kind == Frame::Kind::kOffset) {
    placement.position += placement.rotation * point;
  }
  return placement;
}

absl::Status CheckFrames(const mjModel* m, std::span<const Frame> frames) {
  if (!frames.empty() && frames.data() == nullptr) {
    return absl::InvalidArgumentError("frames is null");
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    absl::Status status = CheckFrame(m, frames[i]);
    if (status.ok()) continue;
    if (frames.size() == 1) return status;
    return absl::InvalidArgumentError(
        absl::StrFormat("frames[%d]: %s", i, status.message()));
  }
  return absl::OkStatus();
}

absl::Status CheckSubtree(const mjModel* m, int body) {
  MJGRAD_RETURN_IF_ERROR(CheckId("body", body, m->nbody));
  double mass = 0;
  const int end = SubtreeEnd(m, body);
  for (int member = body; member < end; ++member) mass += m->body_mass[member];
  if (mass < mjMINVAL) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the subtree of %v has no mass, and so no centre of mass",
        Element{m, mjOBJ_BODY, body}));
  }
  // MuJoCo divides by the stored sum, so its centre of mass would be off.
  if (std::abs(m->body_subtreemass[body] - mass) > 1e-10 * mass) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "body_subtreemass of %v is out of date; call mj_setConst after "
        "changing body_mass",
        Element{m, mjOBJ_BODY, body}));
  }
  return absl::OkStatus();
}

int SubtreeEnd(const mjModel* m, int body) {
  int end = body + 1;
  while (end < m->nbody && m->body_parentid[end] >= body) ++end;
  return end;
}

}  // namespace mjgrad
