#include "plugin/whole_body/estimator.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/whole_body.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/posture.h"

namespace mjgrad {
namespace {

// The speed that sets the time step. J is linear in translations, so only
// turning causes truncation error; the other terms keep the step finite.
double StepSpeed(const mjModel* m, const double* qvel) {
  double speed = 1e-6;
  for (int dof = 0; dof < m->nv; ++dof) {
    const int joint = m->dof_jntid[dof];
    const bool slides =
        m->jnt_type[joint] == mjJNT_SLIDE ||
        (m->jnt_type[joint] == mjJNT_FREE && dof < m->jnt_dofadr[joint] + 3);
    speed = std::max(speed, (slides ? 1e-3 : 1) * std::abs(qvel[dof]));
  }
  return speed;
}

// The 6 × nv Jacobian of a frame.
void EngineJacobian(const mjModel* m, mjData* d, const Frame& frame,
                    double* jacobian) {
  const int nv = static_cast<int>(m->nv);
  double* linear = jacobian + 3 * nv;
  const Placement placement = Locate(m, d, frame);
  mj_jac(m, d, linear, jacobian, placement.position.entries.data(),
         placement.body);
  if (frame.kind == Frame::Kind::kSubtreeCom) {
    mj_jacSubtreeCom(m, d, linear, frame.id);
  }
  if (!frame.local) return;
  const Mat3 to_local = placement.rotation.Transposed();
  for (double* rows : {jacobian, linear}) {
    for (int dof = 0; dof < nv; ++dof) {
      const Vec3d column =
          to_local * Vec3d(rows[dof], rows[nv + dof], rows[2 * nv + dof]);
      for (int k = 0; k < 3; ++k) rows[k * nv + dof] = column[k];
    }
  }
}

}  // namespace

void JacobianRateEstimator::FixPointsToBodies(Posture& posture,
                                              std::span<const Frame> frames) {
  frames_.assign(frames.begin(), frames.end());
  bool placed = false;
  for (Frame& frame : frames_) {
    if (frame.kind != Frame::Kind::kPoint) continue;
    if (!placed) posture.Place();
    placed = true;
    const Placement body =
        Locate(posture.m(), posture.d(), Frame::Body(frame.id));
    frame.kind = Frame::Kind::kOffset;
    frame.point = (body.rotation.Transposed() *
                   (LoadVec3(frame.point.data()) - body.position))
                      .entries;
  }
}

void JacobianRateEstimator::AddSample(Posture& posture, double time,
                                      double weight,
                                      const JacobianRates& rates) {
  const int nv = static_cast<int>(posture.m()->nv);
  posture.Place(time);
  for (std::size_t i = 0; i < frames_.size(); ++i) {
    EngineJacobian(posture.m(), posture.d(), frames_[i], jacobian_.data());
    if (!rates.jacobian_rate.empty()) {
      mju_addToScl(&rates.jacobian_rate[6 * nv * i], jacobian_.data(), weight,
                   6 * nv);
    }
    if (rates.drift.empty()) continue;
    for (int row = 0; row < 6; ++row) {
      rates.drift[6 * i + row] +=
          weight * mju_dot(&jacobian_[row * nv], posture.d()->qvel, nv);
    }
  }
}

absl::Status JacobianRateEstimator::Run(Posture& posture,
                                        std::span<const Frame> frames,
                                        const EstimatorOptions& options,
                                        const JacobianRates& rates) {
  if (!(options.eps > 0 && std::isfinite(options.eps))) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "eps is %g; it must be positive and finite", options.eps));
  }
  std::ranges::fill(rates.jacobian_rate, 0);
  std::ranges::fill(rates.drift, 0);
  if (posture.m()->nv == 0) return absl::OkStatus();
  FixPointsToBodies(posture, frames);
  jacobian_.resize(6 * posture.m()->nv);
  const double h = options.eps / StepSpeed(posture.m(), posture.d()->qvel);
  return TrapErrors(posture.d(), [&] {
    if (options.centered) {
      AddSample(posture, h, 0.5 / h, rates);
      AddSample(posture, -h, -0.5 / h, rates);
    } else {
      // Two samples alone would keep only half of a double's digits.
      AddSample(posture, 0, -1.5 / h, rates);
      AddSample(posture, h, 2 / h, rates);
      AddSample(posture, 2 * h, -0.5 / h, rates);
    }
  });
}

}  // namespace mjgrad
