#include "plugin/parameters/model_constants.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/inverse_weights.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/weight_slopes.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

// Whether a tendon passes through a site, or wraps a geom.
bool GuidesTendon(const mjModel* m, mjtObj type, int id) {
  for (int i = 0; i < m->nwrap; ++i) {
    const bool wraps =
        m->wrap_type[i] == mjWRAP_SPHERE || m->wrap_type[i] == mjWRAP_CYLINDER;
    if (m->wrap_objid[i] == id &&
        (type == mjOBJ_GEOM ? wraps : m->wrap_type[i] == mjWRAP_SITE))
      return true;
  }
  return false;
}

void SortUnique(std::vector<Owner>& owners) {
  std::ranges::sort(owners);
  owners.erase(std::ranges::unique(owners).begin(), owners.end());
}

}  // namespace

void ModelConstants::FindAutomatic(const SpecIndex& spec,
                                   std::span<const Setting> settings) {
  for (int i = 0; i < m_->nactuator; ++i) {
    const double* bias = m_->actuator_biasprm + mjNBIAS * i;
    const double ratio = spec.actuator(i)->biasprm[2];
    const bool muscle =
        (m_->actuator_gaintype[i] == mjGAIN_MUSCLE &&
         m_->actuator_gainprm[mjNGAIN * i + 2] < 0) ||
        (m_->actuator_biastype[i] == mjBIAS_MUSCLE && bias[2] < 0);
    if (ratio != bias[2]) damp_ratios_[i] = ratio;
    if (muscle) muscles_.push_back(m_->actuator_outadr[i]);
    if (muscle || ratio != bias[2]) moment_readers_.push_back(i);
  }
  std::vector<bool> given_length(m_->ntendon);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kGains && setting.chosen[kKv])
      damp_ratios_.erase(setting.id);
    if (setting.group == Group::kTendon && setting.chosen[kSpringLength])
      given_length[setting.id] = true;
  }
  for (int i = 0; i < m_->ntendon; ++i) {
    const double* length =
        mjs_asTendon(spec.element(mjOBJ_TENDON, i))->springlength;
    if (!given_length[i] && length[0] == -1 && length[1] == -1)
      automatic_.spring_lengths.push_back(i);
  }
  for (int i = 0; i < m_->neq; ++i) {
    const double* data = mjs_asEquality(spec.element(mjOBJ_EQUALITY, i))->data;
    if (m_->eq_type[i] == mjEQ_WELD && m_->eq_objtype[i] == mjOBJ_BODY &&
        mju_norm(data + 6, 4) == 0)
      automatic_.welds.push_back(i);
  }
  for (int i = 0; i < m_->njnt; ++i) {
    const double* pair = spec.joint(i)->springdamper;
    if (pair[0] > 0 && pair[1] > 0) spring_dampers_[i] = pair;
  }
}

void ModelConstants::FindWhatFollowsPoses() {
  const auto on_tendon = [this](int actuator) {
    return m_->actuator_trntype[actuator] == mjTRN_TENDON;
  };
  follows_poses_ = !automatic_.welds.empty();
  for (int i = 0; i < m_->neq; ++i) {
    follows_poses_ |=
        m_->eq_type[i] == mjEQ_CONNECT && m_->eq_objtype[i] == mjOBJ_BODY;
  }
  for (int i = 0; i < m_->ntendon; ++i) {
    follows_poses_ |= m_->wrap_type[m_->tendon_adr[i]] != mjWRAP_JOINT;
    has_tendon_armature_ |= m_->tendon_armature[i] != 0;
  }
  for (const int i : moment_readers_)
    follows_poses_ |= DrivenJoint(m_, i) < 0 && !on_tendon(i);
  for (int i = 0; i < m_->nactuator; ++i)
    has_tendon_armature_ |= on_tendon(i) && m_->actuator_armature[i] != 0;
}

absl::Status ModelConstants::Reset(const SpecIndex& spec,
                                   std::span<const Setting> settings,
                                   mjModel* m) {
  m_ = m;
  FindAutomatic(spec, settings);
  FindWhatFollowsPoses();
  MJGRAD_RETURN_IF_ERROR(reference_.Reset(m, automatic_));
  return moved_.Reset(m, automatic_);
}

// With time constant τ, damping ratio ζ and the joint's mean inertia I:
// stiffness = I / (τ ζ)² and damping = 2 I / τ.
void ModelConstants::SetSpringDamper(int joint, const double* pair) {
  const int first = m_->jnt_dofadr[joint];
  const int count = CountDofs(m_, joint);
  const double inertia = count / mju_sum(m_->dof_invweight0 + first, count);
  m_->jnt_stiffness[joint] = inertia / std::pow(pair[0] * pair[1], 2);
  mju_fill(m_->dof_damping + first, 2 * inertia / pair[0], count);
}

// kv = 2 ζ √(kp I), where I = Σ dof_M0 / moment² over the dofs that it drives.
void ModelConstants::SetDamping(int actuator, double ratio) {
  const mjData* d = moved_.d();
  const int row = m_->actuator_outadr[actuator];
  double inertia = 0;
  for (int k = 0; k < d->moment_rownnz[row]; ++k) {
    const int i = d->moment_rowadr[row] + k;
    const double squared = d->actuator_moment[i] * d->actuator_moment[i];
    if (squared > mjMINVAL)
      inertia += m_->dof_M0[d->moment_colind[i]] / squared;
  }
  double* bias = m_->actuator_biasprm + mjNBIAS * actuator;
  bias[2] = -2 * ratio * std::sqrt(-bias[1] * inertia);
}

absl::Status ModelConstants::Derive() {
  prepared_ = false;
  // mj_setConst fills in an entry only while it holds the MJCF's marker.
  for (const auto& [i, ratio] : damp_ratios_)
    m_->actuator_biasprm[mjNBIAS * i + 2] = ratio;
  for (const int i : automatic_.spring_lengths)
    mju_fill(m_->tendon_lengthspring + 2 * i, -1, 2);
  for (const int i : automatic_.welds)
    mju_zero4(m_->eq_data + mjNEQDATA * i + 6);
  // A view without meshes, whose every vertex mj_setConst would visit. What it
  // writes outside the arrays stays as the compiler left it.
  mjModel view = *m_;
  view.nmeshvert = view.nmeshpoly = 0;
  mjData* d = moved_.d();
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] { mj_setConst(&view, d); }));
  for (const auto& [joint, pair] : spring_dampers_)
    SetSpringDamper(joint, pair);
  return absl::OkStatus();
}

absl::Status ModelConstants::Prepare() {
  MJGRAD_RETURN_IF_ERROR(moved_.Place());
  MJGRAD_RETURN_IF_ERROR(reference_.Place());
  MJGRAD_RETURN_IF_ERROR(reference_.Factor());
  weights_.Reset(m_, reference_.d(), muscles_);
  prepared_ = true;
  return absl::OkStatus();
}

absl::Status ModelConstants::Adopt(const mjModel* compiled) {
  const auto take = [&](mjtNum* mjModel::* array, mjtSize count) {
    std::copy_n(compiled->*array, count, m_->*array);
  };
  take(&mjModel::body_subtreemass, m_->nbody);
  take(&mjModel::body_invweight0, 2 * m_->nbody);
  take(&mjModel::dof_M0, m_->nv);
  take(&mjModel::dof_invweight0, m_->nv);
  take(&mjModel::tendon_invweight0, m_->ntendon);
  take(&mjModel::actuator_acc0, m_->nout);
  MJGRAD_RETURN_IF_ERROR(Prepare());
  for (const auto& [joint, pair] : spring_dampers_)
    SetSpringDamper(joint, pair);
  for (const auto& [actuator, ratio] : damp_ratios_)
    SetDamping(actuator, ratio);
  return absl::OkStatus();
}

ModelConstants::Moves ModelConstants::WhatMoves(const Setting& setting) const {
  const int id = setting.id;
  const auto poses_if = [](bool moved) {
    return moved ? Moves::kPoses : Moves::kNothing;
  };
  switch (setting.group) {
    case Group::kBodyPose:
      return poses_if(follows_poses_);
    case Group::kGeomShape:
      return poses_if(GuidesTendon(m_, mjOBJ_GEOM, id));
    case Group::kSitePose:
      return poses_if(GuidesTendon(m_, mjOBJ_SITE, id) ||
                      (!moment_readers_.empty() && DrivesActuator(m_, id)));
    case Group::kReference:
      return poses_if(m_->ntendon > 0);
    case Group::kGear:
      return std::ranges::binary_search(moment_readers_, id) ? Moves::kMoments
                                                             : Moves::kNothing;
    default:
      return Moves::kNothing;
  }
}

// A tendon's armature changes M with the tendon's path or gear.
bool ModelConstants::NeedsDerive(const Setting& setting) const {
  if (setting.group == Group::kGear) {
    return m_->actuator_armature[setting.id] != 0 &&
           DrivenJoint(m_, setting.id) < 0;
  }
  return has_tendon_armature_ && moves_ == Moves::kPoses &&
         setting.group != Group::kReference;
}

void ModelConstants::Watch(Cause cause, int id) {
  const int tree =
      m_->body_treeid[cause == Cause::kArmature ? m_->jnt_bodyid[id] : id];
  if (tree < 0) return;
  weights_.Watch(cause, id);
  const int first = m_->tree_bodyadr[tree];
  for (int body = first; body < first + m_->tree_bodynum[tree]; ++body) {
    reach_.followers.emplace_back(mjOBJ_BODY, body);
    for (int k = 0; k < m_->body_jntnum[body]; ++k) {
      const int joint = m_->body_jntadr[body] + k;
      (spring_dampers_.contains(joint) ? reach_.owners : reach_.followers)
          .emplace_back(mjOBJ_JOINT, joint);
    }
  }
  const auto in_tree = [&](const int* dofs, int count) {
    return std::any_of(dofs, dofs + count,
                       [&](int dof) { return m_->dof_treeid[dof] == tree; });
  };
  for (int i = 0; i < m_->ntendon; ++i) {
    if (in_tree(m_->ten_J_colind + m_->ten_J_rowadr[i], m_->ten_J_rownnz[i]))
      reach_.followers.emplace_back(mjOBJ_TENDON, i);
  }
  const mjData* d = reference_.d();
  for (const int i : moment_readers_) {
    const int row = m_->actuator_outadr[i];
    if (in_tree(d->moment_colind + d->moment_rowadr[row],
                d->moment_rownnz[row]))
      reach_.owners.emplace_back(mjOBJ_ACTUATOR, i);
  }
}

void ModelConstants::ReachPaths() {
  for (int i = 0; i < m_->ntendon; ++i)
    reach_.followers.emplace_back(mjOBJ_TENDON, i);
  for (int i = 0; i < m_->neq; ++i)
    reach_.followers.emplace_back(mjOBJ_EQUALITY, i);
  for (const int i : moment_readers_) {
    if (DrivenJoint(m_, i) < 0) reach_.owners.emplace_back(mjOBJ_ACTUATOR, i);
  }
}

absl::Status ModelConstants::Focus(const Setting& setting,
                                   std::span<const int> bodies) {
  reach_.owners.clear();
  reach_.followers.clear();
  moves_ = WhatMoves(setting);
  if (NeedsDerive(setting)) return absl::OkStatus();
  if (!prepared_) MJGRAD_RETURN_IF_ERROR(Prepare());
  weights_.Clear();

  const int id = setting.id;
  reach_.owners.emplace_back(setting.type, id);
  for (const int geom : setting.ShapedGeoms(m_))
    reach_.owners.emplace_back(mjOBJ_GEOM, geom);
  for (const int body : bodies) {
    reach_.owners.emplace_back(mjOBJ_BODY, body);
    Watch(Cause::kInertia, body);
  }
  if (setting.group == Group::kBodyPose) {
    Watch(Cause::kPose, id);
    if (setting.massless) Watch(Cause::kInertia, id);
  } else if (setting.group == Group::kJoint && setting.chosen[kArmature]) {
    Watch(Cause::kArmature, id);
  } else if (setting.group == Group::kGear && m_->actuator_armature[id] != 0) {
    Watch(Cause::kArmature, DrivenJoint(m_, id));
  }
  if (moves_ == Moves::kPoses) ReachPaths();
  SortUnique(reach_.owners);
  SortUnique(reach_.followers);
  return absl::OkStatus();
}

void ModelConstants::FocusOnAllMasses() {
  reach_ = {};
  moves_ = Moves::kNothing;
  weights_.Clear();
  for (int body = 1; body < m_->nbody; ++body) {
    if (m_->body_treeid[body] >= 0) weights_.Watch(Cause::kInertia, body);
  }
  for (const auto& [joint, pair] : spring_dampers_)
    reach_.owners.emplace_back(mjOBJ_JOINT, joint);
  for (const int i : moment_readers_)
    reach_.owners.emplace_back(mjOBJ_ACTUATOR, i);
}

absl::Status ModelConstants::Update() {
  if (moves_ == Moves::kPoses) MJGRAD_RETURN_IF_ERROR(moved_.Place());
  if (moves_ == Moves::kMoments) MJGRAD_RETURN_IF_ERROR(moved_.Transmit());
  weights_.Update(moves_ != Moves::kNothing ? moved_.d() : nullptr);
  for (const auto& [type, id] : reach_.owners) {
    if (type == mjOBJ_JOINT && spring_dampers_.contains(id))
      SetSpringDamper(id, spring_dampers_.at(id));
    if (type == mjOBJ_ACTUATOR && damp_ratios_.contains(id))
      SetDamping(id, damp_ratios_.at(id));
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
