#include "plugin/parameters/weight_slopes.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/parameters/setting.h"
#include "plugin/tree/inertia_solve.h"

namespace mjgrad::parameters {
namespace {

// MuJoCo gives a simple body that only slides the weight 1 / mass, whatever
// else it has.
bool OnlySlides(const mjModel* m, int body) {
  return m->body_simple[body] == 2;
}

// The last of the dofs that move a body, or −1.
int LastDof(const mjModel* m, int body) {
  const int weld = m->body_weldid[body];
  const int count = m->body_dofnum[weld];
  return count > 0 ? m->body_dofadr[weld] + count - 1 : -1;
}

// From the reference point of the body's tree to its COM.
Vec3d ComArm(const mjModel* m, const mjData* d, int body) {
  return LoadVec3(d->xipos + 3 * body) -
         LoadVec3(d->subtree_com + 3 * m->body_rootid[body]);
}

}  // namespace

void WeightSlopes::FindColumns(int id) {
  const auto axis = [this](int dof) { return LoadSpatial(d_->cdof + 6 * dof); };
  const auto composite = [this](int body) {
    return SpatialInertia::Load(d_->crb + 10 * body);
  };
  for (const int dof : dofs_) columns_[dof] = {};
  used_dofs_.clear();
  const auto column = [this](int dof) -> Response& {
    return columns_[used_dofs_.emplace_back(dof)];
  };
  if (cause_ == Cause::kArmature) {
    for (int k = 0; k < CountDofs(m_, id); ++k)
      column(m_->jnt_dofadr[id] + k).motion[k] = 1;
  } else if (cause_ == Cause::kInertia) {
    const Mat3 to_body = Mat3::Load(d_->xmat + 9 * body_).Transposed();
    const Vec3d arm = ComArm(m_, d_, body_);
    for (int dof = LastDof(m_, body_); dof >= 0; dof = m_->dof_parentid[dof]) {
      const auto [angular, linear] = axis(dof);
      column(dof).motion = {to_body * angular,
                            to_body * AddCross(linear, angular, arm)};
    }
  } else {
    for (int dof = LastDof(m_, m_->body_parentid[body_]); dof >= 0;
         dof = m_->dof_parentid[dof])
      column(dof) = {axis(dof), composite(body_) * axis(dof)};
    for (const int dof : dofs_) {
      const int body = m_->dof_bodyid[dof];
      if (body >= body_ && body < subtree_end_)
        column(dof).momentum = composite(body) * axis(dof);
    }
  }
}

// The slopes of xᵀ δM x.
CauseNumbers WeightSlopes::Energy(const Response& row) const {
  if (cause_ == Cause::kArmature) return {Dot(row.motion, row.motion)};
  if (cause_ == Cause::kPose) {
    const Spatiald by = -2 * CrossForce(row.motion, row.momentum);
    return {by[0], by[1], by[2], by[3], by[4], by[5]};
  }
  const auto& [w, v] = row.motion;
  const Vec3d by_com = 2 * m_->body_mass[body_] * Cross(v, w);
  return {Dot(v, v),       by_com[0],      by_com[1],   by_com[2],
          w[0] * w[0],     w[1] * w[1],    w[2] * w[2], 2 * w[0] * w[1],
          2 * w[0] * w[2], 2 * w[1] * w[2]};
}

void WeightSlopes::Add(double& weight, double share,
                       std::span<const Response> rows) {
  CauseNumbers sum{};
  for (const Response& row : rows) {
    const CauseNumbers energy = Energy(row);
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += share * energy[k];
  }
  slopes_.push_back({&weight, sum});
}

void WeightSlopes::AddBody(int body) {
  const int parent = m_->body_parentid[body];
  std::array<Response, 6>& velocity = velocities_[body];
  velocity = m_->body_treeid[parent] >= 0 ? velocities_[parent]
                                          : std::array<Response, 6>{};
  for (int k = 0; k < m_->body_dofnum[body]; ++k) {
    const int dof = m_->body_dofadr[body] + k;
    for (int i = 0; i < 6; ++i)
      velocity[i] += d_->cdof[6 * dof + i] * solved_[dof];
  }
  if (OnlySlides(m_, body)) return;

  const Vec3d arm = ComArm(m_, d_, body);
  std::array<Response, 3> linear;
  std::array<Response, 3> angular;
  for (int k = 0; k < 3; ++k) {
    const int i = (k + 1) % 3;
    const int j = (k + 2) % 3;
    angular[k] = velocity[k];
    linear[k] = velocity[3 + k];
    linear[k] += arm[j] * velocity[i];
    linear[k] -= arm[i] * velocity[j];
    // A row that moves with the subtree brings some of its momentum itself.
    if (cause_ != Cause::kPose || body < body_ || body >= subtree_end_)
      continue;
    const Vec3d unit = UnitVector(k);
    linear[k] -= {.momentum = {Cross(arm, unit), unit}};
    angular[k] -= {.momentum = {unit, {}}};
  }
  Add(m_->body_invweight0[2 * body + 1], -1.0 / 3, angular);
  Add(m_->body_invweight0[2 * body], -1.0 / 3, linear);
  // The body's own linear rows move with its COM.
  for (int k = 0; cause_ == Cause::kInertia && body == body_ && k < 3; ++k) {
    const Vec3d by_com =
        Cross(LoadVec3(d_->xmat + 9 * body + 3 * k), linear[k].motion.angular);
    mju_addToScl3(&slopes_.back().slopes[kCom], by_com.entries.data(), 2.0 / 3);
  }
}

void WeightSlopes::AddDofs() {
  for (int first = dofs_.front(); first <= dofs_.back();) {
    // The three dofs of a translation or a rotation share their mean.
    const int count = std::min(CountDofs(m_, m_->dof_jntid[first]), 3);
    for (int dof = first; dof < first + count; ++dof) {
      Add(m_->dof_M0[dof], 1, {&columns_[dof], 1});
      if (OnlySlides(m_, m_->dof_bodyid[dof])) continue;
      Add(m_->dof_invweight0[dof], -1.0 / count,
          std::span(solved_).subspan(first, count));
    }
    first += count;
  }
}

// 4 aᵀ δM b = (a + b)ᵀ δM (a + b) − (a − b)ᵀ δM (a − b).
void WeightSlopes::AddPath(const PathWeight& path) {
  if (std::ranges::all_of(used_dofs_,
                          [&](int dof) { return path.left[dof] == 0; }))
    return;
  Response sum;
  Response difference;
  for (const int dof : used_dofs_) {
    sum += (path.left[dof] + path.right[dof]) * columns_[dof];
    difference += (path.left[dof] - path.right[dof]) * columns_[dof];
  }
  Add(*path.weight, -0.25, {&sum, 1});
  Add(*path.weight, 0.25, {&difference, 1});
}

void WeightSlopes::AddSlider() {
  const double mass = m_->body_mass[body_];
  const CauseNumbers slopes = {-1 / (mass * mass)};
  slopes_.push_back({m_->body_invweight0 + 2 * body_, slopes});
  for (int k = 0; k < m_->body_dofnum[body_]; ++k)
    slopes_.push_back(
        {m_->dof_invweight0 + m_->body_dofadr[body_] + k, slopes});
}

std::span<const WeightSlope> WeightSlopes::Find(
    mjModel* m, const mjData* d, std::span<const PathWeight> paths, Cause cause,
    int id) {
  m_ = m;
  d_ = d;
  cause_ = cause;
  body_ = cause == Cause::kArmature ? m->jnt_bodyid[id] : id;
  subtree_end_ = body_ + 1;
  while (subtree_end_ < m->nbody && m->body_parentid[subtree_end_] >= body_)
    ++subtree_end_;
  const int tree = m->body_treeid[body_];
  dofs_ = DofsOfTree(m, tree);
  columns_.resize(m->nv);
  solved_.resize(m->nv);
  velocities_.resize(m->nbody);
  FindColumns(id);
  for (const int dof : dofs_) solved_[dof] = columns_[dof];
  SolveInertia(m, d, dofs_, std::span(solved_));

  slopes_.clear();
  for (int k = 0; k < m->tree_bodynum[tree]; ++k)
    AddBody(m->tree_bodyadr[tree] + k);
  AddDofs();
  for (const PathWeight& path : paths) AddPath(path);
  if (cause == Cause::kInertia && OnlySlides(m, body_)) AddSlider();
  return slopes_;
}

}  // namespace mjgrad::parameters
