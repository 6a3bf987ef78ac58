#include "plugin/mujoco_data/state.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// `owner` maps an index into `values` to the element that it belongs to.
absl::Status CheckField(const char* field, const double* values, mjtSize size,
                        absl::FunctionRef<Element(int)> owner) {
  for (int i = 0; i < size; ++i) {
    if (std::abs(values[i]) <= mjMAXVAL) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s[%d] of %v is %g; it must be finite and at most %g in size", field,
        i, owner(i), values[i], mjMAXVAL));
  }
  return absl::OkStatus();
}

// The last of `count` elements whose block starts at or before `index`.
int OwnerOf(int index, const int* address, mjtSize count) {
  int owner = 0;
  for (int i = 0; i < count; ++i) {
    if (address[i] >= 0 && address[i] <= index) owner = i;
  }
  return owner;
}

auto JointOfDof(const mjModel* m) {
  return [m](int i) { return Element{m, mjOBJ_JOINT, m->dof_jntid[i]}; };
}

auto InBlocks(const mjModel* m, mjtObj type, const int* address,
              mjtSize count) {
  return [=](int i) { return Element{m, type, OwnerOf(i, address, count)}; };
}

absl::Status CheckMotion(const mjModel* m, const mjData* d) {
  const auto mocap_body = [m](int width) {
    return [=](int i) {
      return Element{m, mjOBJ_BODY,
                     OwnerOf(i / width, m->body_mocapid, m->nbody)};
    };
  };
  MJGRAD_RETURN_IF_ERROR(
      CheckField("qpos", d->qpos, m->nq,
                 InBlocks(m, mjOBJ_JOINT, m->jnt_qposadr, m->njnt)));
  MJGRAD_RETURN_IF_ERROR(CheckField("qvel", d->qvel, m->nv, JointOfDof(m)));
  MJGRAD_RETURN_IF_ERROR(
      CheckField("mocap_pos", d->mocap_pos, 3 * m->nmocap, mocap_body(3)));
  return CheckField("mocap_quat", d->mocap_quat, 4 * m->nmocap, mocap_body(4));
}

absl::Status CheckForcing(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(CheckField(
      "act", d->act, m->na,
      InBlocks(m, mjOBJ_ACTUATOR, m->actuator_actadr, m->nactuator)));
  MJGRAD_RETURN_IF_ERROR(CheckField(
      "ctrl", d->ctrl, m->nu,
      InBlocks(m, mjOBJ_ACTUATOR, m->actuator_ctrladr, m->nactuator)));
  MJGRAD_RETURN_IF_ERROR(
      CheckField("qfrc_applied", d->qfrc_applied, m->nv, JointOfDof(m)));
  return CheckField("xfrc_applied", d->xfrc_applied, 6 * m->nbody,
                    [m](int i) { return Element{m, mjOBJ_BODY, i / 6}; });
}

// mjData's arrays follow each other, each aligned to 64 bytes.
bool Holds(const void* array, const void* next, mjtSize count) {
  const auto bytes =
      static_cast<const char*>(next) - static_cast<const char*>(array);
  const auto needed = count * static_cast<mjtSize>(sizeof(mjtNum));
  return needed <= bytes && bytes < needed + 64;
}

}  // namespace

void State::ReadFrom(const mjModel* m, const mjData* d) {
  time = d->time;
  qpos.assign(d->qpos, d->qpos + m->nq);
  qvel.assign(d->qvel, d->qvel + m->nv);
  act.assign(d->act, d->act + m->na);
}

void State::WriteTo(mjData* d) const {
  d->time = time;
  std::ranges::copy(qpos, d->qpos);
  std::ranges::copy(qvel, d->qvel);
  std::ranges::copy(act, d->act);
}

void StateDifference(const mjModel* m, const State& from, const State& to,
                     std::span<double> difference) {
  const int nv = static_cast<int>(m->nv);
  double* out = difference.data();
  mj_differentiatePos(m, out, 1, from.qpos.data(), to.qpos.data());
  mju_sub(out + nv, to.qvel.data(), from.qvel.data(), nv);
  mju_sub(out + 2 * nv, to.act.data(), from.act.data(),
          static_cast<int>(m->na));
}

absl::Status CheckDataFitsModel(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(CheckMujocoVersion());
  if (m == nullptr) return absl::InvalidArgumentError("the mjModel is null");
  if (d == nullptr) return absl::InvalidArgumentError("the mjData is null");
  if (!Holds(d->qpos, d->qvel, m->nq) || !Holds(d->qvel, d->act, m->nv) ||
      !Holds(d->ctrl, d->qfrc_applied, m->nu) ||
      !Holds(d->xpos, d->xquat, 3 * m->nbody) ||
      !Holds(d->geom_xpos, d->geom_xmat, 3 * m->ngeom) ||
      d->nplugin != m->nplugin) {
    return absl::InvalidArgumentError(
        "the mjData was made for another model; make it with mj_makeData");
  }
  return CheckKnownState(m);
}

absl::Status CheckModelAndMotion(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(CheckDataFitsModel(m, d));
  return CheckMotion(m, d);
}

absl::Status CheckModelAndData(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndMotion(m, d));
  return CheckForcing(m, d);
}

}  // namespace mjgrad
