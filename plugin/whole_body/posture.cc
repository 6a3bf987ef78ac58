#include "plugin/whole_body/posture.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mjgrad/whole_body.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/whole_body/body_poses.h"

namespace mjgrad {

absl::Status Posture::Bind(const mjModel* m, const mjData* source) {
  MJGRAD_RETURN_IF_ERROR(scratch_.Fit(m));
  model_ = m;
  source_ = source;
  if (Enabled(m, mjENBL_SLEEP)) {
    // With sleep enabled, mj_kinematics skips static bodies.
    awake_model_ = *m;
    awake_model_.opt.enableflags &= ~mjENBL_SLEEP;
    model_ = &awake_model_;
  }
  std::copy_n(source->qvel, m->nv, d()->qvel);
  std::copy_n(source->mocap_pos, 3 * m->nmocap, d()->mocap_pos);
  std::copy_n(source->mocap_quat, 4 * m->nmocap, d()->mocap_quat);
  return absl::OkStatus();
}

void Posture::Place(double time) {
  std::copy_n(source_->qpos, m()->nq, d()->qpos);
  if (time != 0) mj_integratePos(m(), d()->qpos, d()->qvel, time);
  mj_kinematics(m(), d());
  mj_comPos(m(), d());
}

void Posture::PlaceFrames(std::span<const Frame> frames) {
  std::copy_n(source_->qpos, m()->nq, d()->qpos);
  FindBodyPoses(m(), d());
  for (int site = 0; site < m()->nsite; ++site) {
    mj_local2Global(d(), d()->site_xpos + 3 * site, d()->site_xmat + 9 * site,
                    m()->site_pos + 3 * site, m()->site_quat + 4 * site,
                    m()->site_bodyid[site], m()->site_sameframe[site]);
  }
  for (const Frame& frame : frames) {
    if (frame.kind != Frame::Kind::kGeom) continue;
    const int geom = frame.id;
    mj_local2Global(d(), d()->geom_xpos + 3 * geom, d()->geom_xmat + 9 * geom,
                    m()->geom_pos + 3 * geom, m()->geom_quat + 4 * geom,
                    m()->geom_bodyid[geom], m()->geom_sameframe[geom]);
  }
  mj_comPos(m(), d());
}

absl::Status Posture::PlaceAndAccelerate() {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m(), source_));
  MJGRAD_RETURN_IF_ERROR(CheckKnownFeatures(m()));
  state_.resize(mj_stateSize(m(), mjSTATE_INTEGRATION));
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d(), [this] {
    mj_getState(m(), source_, state_.data(), mjSTATE_INTEGRATION);
    mj_setState(m(), d(), state_.data(), mjSTATE_INTEGRATION);
    // Under the caller's model, with sleep, it would skip the static bodies.
    if (m() == &awake_model_) mj_kinematics(m(), d());
  }));
  CopySensorsForCallbacks(m(), source_->sensordata, d());
  MJGRAD_RETURN_IF_ERROR(Caller::Run(m(), d(), [](const mjModel* m, mjData* d) {
    mj_fwdPosition(m, d);
    if (UsesForceCallback(m)) mj_sensorPos(m, d);
    mj_fwdVelocity(m, d);
    if (UsesForceCallback(m)) mj_sensorVel(m, d);
    mj_fwdActuation(m, d);
  }));
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d(), [this] {
    mj_fwdAcceleration(m(), d());
    mj_fwdConstraint(m(), d());
  }));
  for (int warning = 0; warning < mjNWARNING; ++warning) {
    const mjWarningStat& stat = d()->warning[warning];
    if (stat.number == 0) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("forward dynamics gave no usable qacc: ",
                     mju_warningText(warning, stat.lastinfo)));
  }
  return CallbackProbe::CheckResults(m(), d(), /*sensors=*/false);
}

}  // namespace mjgrad
