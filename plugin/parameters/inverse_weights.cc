#include "plugin/parameters/inverse_weights.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>

#include "absl/status/status.h"
#include "plugin/math/vec3.h"
#include "plugin/parameters/inertial.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {

// Each row's rate at this velocity.
void InverseWeights::FindResponses(const mjModel* m, const mjData* d,
                                   int impulse, const double* qvel) {
  velocities_.assign(m->nbody, {});
  for (int body = 1; body < m->nbody; ++body) {
    std::array<double, 6>& velocity = velocities_[body];
    velocity = velocities_[m->body_parentid[body]];
    for (int k = 0; k < m->body_dofnum[body]; ++k) {
      const int dof = m->body_dofadr[body] + k;
      mju_addToScl(velocity.data(), d->cdof + 6 * dof, qvel[dof], 6);
    }
    const Vec3d angular = LoadVec3(velocity.data());
    const Vec3d arm = LoadVec3(d->xipos + 3 * body) -
                      LoadVec3(d->subtree_com + 3 * m->body_rootid[body]);
    const Vec3d linear = LoadVec3(&velocity[3]) + Cross(angular, arm);
    for (int k = 0; k < 3; ++k) {
      rows_[6 * body + k][impulse] = linear[k];
      rows_[6 * body + 3 + k][impulse] = angular[k];
    }
  }
  Response* row = rows_.data() + 6 * m->nbody;
  for (int dof = 0; dof < m->nv; ++dof) (*row++)[impulse] = qvel[dof];
  for (int tendon = 0; tendon < m->ntendon; ++tendon, ++row) {
    const int first = m->ten_J_rowadr[tendon];
    for (int k = first; k < first + m->ten_J_rownnz[tendon]; ++k)
      (*row)[impulse] += d->ten_J[k] * qvel[m->ten_J_colind[k]];
  }
}

void InverseWeights::ListWeights(mjModel* m) {
  weights_.clear();
  const auto add = [this](double& entry, mjtSize first_row, int num_rows) {
    weights_.push_back({&entry, entry, static_cast<int>(first_row), num_rows});
  };
  for (int i = 2; i < 2 * m->nbody; ++i) add(m->body_invweight0[i], 3 * i, 3);
  for (int dof = 0; dof < m->nv; ++dof) {
    const int joint = m->dof_jntid[dof];
    const int type = m->jnt_type[joint];
    const int count = type == mjJNT_FREE || type == mjJNT_BALL ? 3 : 1;
    const int first = dof - (dof - m->jnt_dofadr[joint]) % count;
    add(m->dof_invweight0[dof], 6 * m->nbody + first, count);
  }
  for (int i = 0; i < m->ntendon; ++i)
    add(m->tendon_invweight0[i], 6 * m->nbody + m->nv + i, 1);
}

absl::Status InverseWeights::Expand(mjModel* m, mjData* d, int body) {
  const int nv = static_cast<int>(m->nv);
  impulses_.resize(6 * m->nv);
  qvels_.resize(6 * m->nv);
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] {
    std::copy_n(m->qpos0, m->nq, d->qpos);
    mj_kinematics(m, d);
    mj_comPos(m, d);
    mj_tendon(m, d);
    mj_makeM(m, d);
    mj_factorM(m, d);
    // The COM's Jacobian, turned into the body's frame.
    mj_jacBodyCom(m, d, qvels_.data(), qvels_.data() + 3 * nv, body);
    for (const int first : {0, 3 * nv}) {
      mju_mulMatTMat(impulses_.data() + first, d->xmat + 9 * body,
                     qvels_.data() + first, 3, 3, nv);
    }
    mj_solveM(m, d, qvels_.data(), impulses_.data(), 6);
  }));
  body_ = body;
  inertial_ = Inertial::OfBody(m, body);
  std::copy_n(d->xmat + 9 * body, 9, rotation_.begin());
  rows_.assign(6 * m->nbody + m->nv + m->ntendon, {});
  for (int k = 0; k < 6; ++k) FindResponses(m, d, k, qvels_.data() + k * nv);
  ListWeights(m);
  return absl::OkStatus();
}

void InverseWeights::Update(mjModel* m) const {
  Inertial now = Inertial::OfBody(m, body_);
  const double mass = now.mass - inertial_.mass;
  const Vec3d com = LoadVec3(now.com.data()) - LoadVec3(inertial_.com.data());
  mju_subFrom(now.tensor.data(), inertial_.tensor.data(), 6);
  const Mat3 tensor = Mat3::Load(ToMatrix(now.tensor).data());
  for (const Weight& weight : weights_) {
    double sum = 0;
    for (int k = 0; k < weight.num_rows; ++k) {
      const Response& row = rows_[weight.first_row + k];
      const Vec3d v = LoadVec3(row.data());
      const Vec3d omega = LoadVec3(&row[3]);
      sum += mass * Dot(v, v) + 2 * inertial_.mass * Dot(v, Cross(omega, com)) +
             Dot(omega, tensor * omega);
    }
    *weight.entry = weight.value - sum / weight.num_rows;
  }
  // The body's own linear rows move with its COM.
  for (int k = 0; k < 3; ++k) {
    const Vec3d omega = LoadVec3(&rows_[6 * body_ + k][3]);
    m->body_invweight0[2 * body_] +=
        2 * Dot(LoadVec3(&rotation_[3 * k]), Cross(omega, com)) / 3;
  }
}

}  // namespace mjgrad::parameters
