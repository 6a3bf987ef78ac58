#include "plugin/parameters/reference_pose.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>

#include "absl/status/status.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

void PlaceTendons(const mjModel* m, mjData* d, const double* qpos) {
  std::copy_n(qpos, m->nq, d->qpos);
  mj_kinematics(m, d);
  mj_comPos(m, d);
  mj_tendon(m, d);
}

// An equality's data start with an anchor in one body, then in the other.
void MatchAnchor(const mjData* d, int given, int other, double* data) {
  const Vec3d offset = LoadVec3(d->xpos + 3 * given) -
                       LoadVec3(d->xpos + 3 * other) +
                       Mat3::Load(d->xmat + 9 * given) * LoadVec3(data);
  mju_mulMatTVec3(data + 3, d->xmat + 9 * other, offset.entries.data());
}

}  // namespace

absl::Status ReferencePose::Reset(mjModel* m,
                                  const AutomaticElements& automatic) {
  m_ = m;
  automatic_ = &automatic;
  apart_.assign(std::max({m->nbody, m->ngeom, m->nsite}), mjSAMEFRAME_NONE);
  return data_.Fit(m);
}

mjModel ReferencePose::View() {
  mjModel view = *m_;
  view.body_sameframe = view.geom_sameframe = view.site_sameframe =
      apart_.data();
  view.opt.enableflags &= ~mjENBL_SLEEP;
  return view;
}

void ReferencePose::WriteSpringLengths() const {
  for (const int tendon : automatic_->spring_lengths)
    mju_fill(m_->tendon_lengthspring + 2 * tendon, d()->ten_length[tendon], 2);
}

void ReferencePose::WriteAnchors() const {
  for (int id = 0; id < m_->neq; ++id) {
    if (m_->eq_type[id] != mjEQ_CONNECT || m_->eq_objtype[id] != mjOBJ_BODY)
      continue;
    MatchAnchor(d(), m_->eq_obj1id[id], m_->eq_obj2id[id],
                m_->eq_data + mjNEQDATA * id);
  }
  for (const int id : automatic_->welds) {
    const int first = m_->eq_obj1id[id];
    const int second = m_->eq_obj2id[id];
    double* data = m_->eq_data + mjNEQDATA * id;
    MatchAnchor(d(), second, first, data);
    std::array<double, 4> inverse;
    mju_negQuat(inverse.data(), d()->xquat + 4 * first);
    mju_mulQuat(data + 6, inverse.data(), d()->xquat + 4 * second);
  }
}

absl::Status ReferencePose::Place() {
  const mjModel m = View();
  const bool springs_apart =
      !automatic_->spring_lengths.empty() &&
      !std::equal(m.qpos0, m.qpos0 + m.nq, m.qpos_spring);
  return TrapErrors(d(), [&] {
    PlaceTendons(&m, d(), springs_apart ? m.qpos_spring : m.qpos0);
    WriteSpringLengths();
    if (springs_apart) PlaceTendons(&m, d(), m.qpos0);
    std::copy_n(d()->ten_length, m.ntendon, m.tendon_length0);
    WriteAnchors();
    mj_transmission(&m, d());
  });
}

absl::Status ReferencePose::Transmit() {
  const mjModel m = View();
  return TrapErrors(d(), [&] { mj_transmission(&m, d()); });
}

absl::Status ReferencePose::Factor() {
  const mjModel m = View();
  return TrapErrors(d(), [&] {
    mj_makeM(&m, d());
    mj_factorM(&m, d());
  });
}

}  // namespace mjgrad::parameters
