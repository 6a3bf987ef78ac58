#include "plugin/parameters/inverse_weights.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <ranges>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/weight_slopes.h"

namespace mjgrad::parameters {
namespace {

// A tendon's Jacobian or an actuator's moment.
struct PathRow {
  static PathRow OfTendon(const mjModel* m, const mjData* d, int id) {
    const int first = m->ten_J_rowadr[id];
    return {d->ten_J + first, m->ten_J_colind + first, m->ten_J_rownnz[id]};
  }
  static PathRow OfActuator(const mjData* d, int output) {
    const int first = d->moment_rowadr[output];
    return {d->actuator_moment + first, d->moment_colind + first,
            d->moment_rownnz[output]};
  }

  std::vector<double> Dense(mjtSize nv) const {
    std::vector<double> dense(nv);
    for (int i = 0; i < size; ++i) dense[dofs[i]] = values[i];
    return dense;
  }
  double Times(std::span<const double> x) const {
    double sum = 0;
    for (int i = 0; i < size; ++i) sum += values[i] * x[dofs[i]];
    return sum;
  }

  const double* values;
  const int* dofs;
  int size;
};

// With what its actuators add.
double ArmatureOf(const mjModel* m, int joint) {
  double armature = m->dof_armature[m->jnt_dofadr[joint]];
  for (int id = 0; m->jnt_actuatorid[joint] != -1 && id < m->nactuator; ++id) {
    if (DrivenJoint(m, id) != joint) continue;
    const double gear = m->actuator_gear[6 * m->actuator_outadr[id]];
    armature += m->actuator_armature[id] * gear * gear;
  }
  return armature;
}

CauseNumbers NumbersOf(const Inertial& inertial) {
  CauseNumbers numbers = {inertial.mass};
  std::ranges::copy(inertial.com, &numbers[kCom]);
  std::ranges::copy(inertial.tensor, &numbers[kInertia]);
  return numbers;
}

double Along(const WeightSlope& slope, const CauseNumbers& change) {
  return std::inner_product(change.begin(), change.end(), slope.slopes.begin(),
                            0.0);
}

}  // namespace

// With x = M⁻¹ Jᵀ, a tendon's weight is J x and a muscle's is |x|.
void InverseWeights::Reset(mjModel* m, mjData* d,
                           std::span<const int> muscles) {
  m_ = m;
  d_ = d;
  muscles_ = muscles;
  Clear();
  paths_.clear();
  const int nv = static_cast<int>(m->nv);
  const auto solve = [&](std::vector<double> x) {
    mj_solveM(m, d, x.data(), x.data(), 1);
    return x;
  };
  for (int id = 0; id < m->ntendon; ++id) {
    const std::vector x = solve(PathRow::OfTendon(m, d, id).Dense(nv));
    paths_.push_back({m->tendon_invweight0 + id, x, x});
  }
  for (const int output : muscles) {
    const std::vector x = solve(PathRow::OfActuator(d, output).Dense(nv));
    std::vector<double> unit = x;
    mju_scl(unit.data(), x.data(),
            1 / std::max(mju_norm(x.data(), nv), mjMINVAL), nv);
    paths_.push_back({m->actuator_acc0 + output, x, solve(unit)});
  }
}

void InverseWeights::Clear() {
  watched_.clear();
  overwritten_.clear();
}

void InverseWeights::Watch(Cause cause, int id) {
  const std::span slopes = slopes_.Find(m_, d_, paths_, cause, id);
  Watched& watched = watched_.emplace_back(Watched{
      .cause = cause, .id = id, .slopes = {slopes.begin(), slopes.end()}});
  if (cause == Cause::kArmature) {
    watched.armature = ArmatureOf(m_, id);
  } else {
    watched.inertial = Inertial::OfBody(m_, id);
    watched.pose = Transform::Of(m_->body_pos + 3 * id, m_->body_quat + 4 * id);
  }
}

CauseNumbers InverseWeights::ChangeOf(const Watched& watched) const {
  const int id = watched.id;
  if (watched.cause == Cause::kArmature)
    return {ArmatureOf(m_, id) - watched.armature};
  if (watched.cause == Cause::kInertia) {
    CauseNumbers change = NumbersOf(Inertial::OfBody(m_, id));
    mju_subFrom(change.data(), NumbersOf(watched.inertial).data(),
                change.size());
    return change;
  }
  Vec3d local_turn;
  mju_subQuat(local_turn.entries.data(), m_->body_quat + 4 * id,
              watched.pose.quat.data());
  const Vec3d turn = Mat3::Load(d_->xmat + 9 * id) * local_turn;
  const Vec3d shift = AddCross(
      Mat3::Load(d_->xmat + 9 * m_->body_parentid[id]) *
          (LoadVec3(m_->body_pos + 3 * id) - LoadVec3(watched.pose.pos.data())),
      turn,
      LoadVec3(d_->subtree_com + 3 * m_->body_rootid[id]) -
          LoadVec3(d_->xpos + 3 * id));
  return {turn[0], turn[1], turn[2], shift[0], shift[1], shift[2]};
}

void InverseWeights::Add(double* weight, double change) {
  overwritten_.emplace_back(weight, *weight);
  *weight += change;
}

void InverseWeights::FollowPaths(const mjData* moved) {
  auto path = paths_.begin();
  for (int id = 0; id < m_->ntendon; ++id, ++path) {
    Add(path->weight, 2 * (PathRow::OfTendon(m_, moved, id).Times(path->right) -
                           PathRow::OfTendon(m_, d_, id).Times(path->right)));
  }
  for (const int output : muscles_) {
    Add(path->weight, PathRow::OfActuator(moved, output).Times(path->right) -
                          PathRow::OfActuator(d_, output).Times(path->right));
    ++path;
  }
}

void InverseWeights::Update(const mjData* moved) {
  for (const auto& [weight, value] : std::views::reverse(overwritten_))
    *weight = value;
  overwritten_.clear();
  for (const Watched& watched : watched_) {
    const CauseNumbers change = ChangeOf(watched);
    for (const WeightSlope& slope : watched.slopes)
      Add(slope.weight, Along(slope, change));
  }
  if (moved != nullptr) FollowPaths(moved);
}

}  // namespace mjgrad::parameters
