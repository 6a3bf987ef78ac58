#include "plugin/parameters/inverse_weights.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/status/status.h"
#include "plugin/math/vec3.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

// MuJoCo gives a simple body that only slides the weight 1 / mass, whatever
// else it has.
bool OnlySlides(const mjModel* m, int body) {
  return m->body_simple[body] == 2;
}

}  // namespace

absl::Status EvaluateAtReference(const mjModel* m, mjData* d) {
  return TrapErrors(d, [&] {
    std::copy_n(m->qpos0, m->nq, d->qpos);
    mj_kinematics(m, d);
    mj_comPos(m, d);
    mj_tendon(m, d);
    mj_makeM(m, d);
    mj_factorM(m, d);
    mj_transmission(m, d);
  });
}

void InverseWeights::FindImpulses(const mjModel* m, const mjData* d) {
  const int nv = static_cast<int>(m->nv);
  impulses_.assign(6 * m->nv, 0);
  qvels_.resize(6 * m->nv);
  if (joint_ >= 0) {
    for (int k = 0; k < CountDofs(m, joint_); ++k)
      impulses_[k * nv + m->jnt_dofadr[joint_] + k] = 1;
    return;
  }
  // The COM's Jacobian, turned into the body's frame.
  mj_jacBodyCom(m, d, qvels_.data(), qvels_.data() + 3 * nv, body_);
  for (const int first : {0, 3 * nv}) {
    mju_mulMatTMat(impulses_.data() + first, d->xmat + 9 * body_,
                   qvels_.data() + first, 3, 3, nv);
  }
}

// Of the last rows.
void InverseWeights::AddWeight(double& entry, double sign, int num_rows) {
  weights_.push_back({&entry, entry, sign / num_rows,
                      static_cast<int>(rows_.size()) - num_rows, num_rows});
}

void InverseWeights::AddBodyWeights(mjModel* m, const mjData* d, int tree) {
  velocities_.resize(m->nbody);
  for (int body = 1; body < m->nbody; ++body) {
    if (m->body_treeid[body] != tree) continue;
    const int parent = m->body_parentid[body];
    velocities_[body] = m->body_treeid[parent] == tree
                            ? velocities_[parent]
                            : std::array<double, 36>{};
    const Vec3d arm = LoadVec3(d->xipos + 3 * body) -
                      LoadVec3(d->subtree_com + 3 * m->body_rootid[body]);
    std::array<Response, 6> rows;
    for (int impulse = 0; impulse < 6; ++impulse) {
      double* velocity = &velocities_[body][6 * impulse];
      for (int k = 0; k < m->body_dofnum[body]; ++k) {
        const int dof = m->body_dofadr[body] + k;
        mju_addToScl(velocity, d->cdof + 6 * dof, qvels_[impulse * m->nv + dof],
                     6);
      }
      const Vec3d angular = LoadVec3(velocity);
      const Vec3d linear = LoadVec3(velocity + 3) + Cross(angular, arm);
      for (int k = 0; k < 3; ++k) {
        rows[k][impulse] = linear[k];
        rows[3 + k][impulse] = angular[k];
      }
    }
    if (body == body_) own_rows_ = static_cast<int>(rows_.size());
    for (int half = 0; half < 2; ++half) {
      rows_.insert(rows_.end(), rows.begin() + 3 * half,
                   rows.begin() + 3 * half + 3);
      if (!OnlySlides(m, body))
        AddWeight(m->body_invweight0[2 * body + half], -1, 3);
    }
  }
}

void InverseWeights::AddDofWeights(mjModel* m, int tree) {
  const auto add_row = [&](std::span<const double> matrix, int dof) {
    Response& row = rows_.emplace_back();
    for (int k = 0; k < 6; ++k) row[k] = matrix[k * m->nv + dof];
  };
  const int end = m->tree_dofadr[tree] + m->tree_dofnum[tree];
  for (int first = m->tree_dofadr[tree]; first < end;) {
    // The three dofs of a translation or a rotation share their mean.
    const int count = std::min(CountDofs(m, m->dof_jntid[first]), 3);
    for (int k = 0; k < count; ++k) {
      add_row(impulses_, first + k);
      AddWeight(m->dof_M0[first + k], 1, 1);
    }
    for (int k = 0; k < count; ++k) add_row(qvels_, first + k);
    for (int k = 0; k < count && !OnlySlides(m, m->dof_bodyid[first]); ++k)
      AddWeight(m->dof_invweight0[first + k], -1, count);
    first += count;
  }
}

void InverseWeights::AddTendonWeights(mjModel* m, const mjData* d) {
  for (int tendon = 0; tendon < m->ntendon; ++tendon) {
    Response& row = rows_.emplace_back();
    const int first = m->ten_J_rowadr[tendon];
    for (int i = first; i < first + m->ten_J_rownnz[tendon]; ++i) {
      for (int k = 0; k < 6; ++k)
        row[k] += d->ten_J[i] * qvels_[k * m->nv + m->ten_J_colind[i]];
    }
    AddWeight(m->tendon_invweight0[tendon], -1, 1);
  }
}

void InverseWeights::Expand(mjModel* m, mjData* d, mjtObj type, int id) {
  joint_ = type == mjOBJ_JOINT ? id : -1;
  body_ = joint_ >= 0 ? m->jnt_bodyid[id] : id;
  armature_ = joint_ >= 0 ? m->dof_armature[m->jnt_dofadr[id]] : 0;
  inertial_ = Inertial::OfBody(m, body_);
  std::copy_n(d->xmat + 9 * body_, 9, rotation_.begin());
  FindImpulses(m, d);
  mj_solveM(m, d, qvels_.data(), impulses_.data(), 6);
  rows_.clear();
  weights_.clear();
  AddBodyWeights(m, d, m->body_treeid[body_]);
  AddDofWeights(m, m->body_treeid[body_]);
  AddTendonWeights(m, d);
}

void InverseWeights::Update(mjModel* m) const {
  Inertial now = Inertial::OfBody(m, body_);
  const double mass = now.mass - inertial_.mass;
  const Vec3d com = LoadVec3(now.com.data()) - LoadVec3(inertial_.com.data());
  mju_subFrom(now.tensor.data(), inertial_.tensor.data(), 6);
  const Mat3 tensor = Mat3::Load(ToMatrix(now.tensor).data());
  const auto added_energy = [&](const Response& row) {
    const Vec3d v = LoadVec3(row.data());
    const Vec3d omega = LoadVec3(&row[3]);
    if (joint_ >= 0) {
      return (m->dof_armature[m->jnt_dofadr[joint_]] - armature_) *
             (Dot(v, v) + Dot(omega, omega));
    }
    return mass * Dot(v, v) + 2 * inertial_.mass * Dot(v, Cross(omega, com)) +
           Dot(omega, tensor * omega);
  };
  for (const Weight& weight : weights_) {
    double sum = 0;
    for (int k = 0; k < weight.num_rows; ++k)
      sum += added_energy(rows_[weight.first_row + k]);
    *weight.entry = weight.value + weight.share * sum;
  }
  if (OnlySlides(m, body_)) {
    m->body_invweight0[2 * body_] = 1 / now.mass;
    std::fill_n(m->dof_invweight0 + m->body_dofadr[body_],
                m->body_dofnum[body_], 1 / now.mass);
    return;
  }
  // The body's own linear rows move with its COM.
  for (int k = 0; k < 3; ++k) {
    const Vec3d omega = LoadVec3(&rows_[own_rows_ + k][3]);
    m->body_invweight0[2 * body_] +=
        2 * Dot(LoadVec3(&rotation_[3 * k]), Cross(omega, com)) / 3;
  }
}

}  // namespace mjgrad::parameters
