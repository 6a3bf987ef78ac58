#include "plugin/parameters/model_constants.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/status/status.h"
#include "plugin/parameters/inverse_weights.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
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

}  // namespace

void ModelConstants::FindAutomatic(const SpecIndex& spec,
                                   std::span<const Setting> settings) {
  for (int i = 0; i < m_->nactuator; ++i) {
    const double* bias = m_->actuator_biasprm + mjNBIAS * i;
    if (const double ratio = spec.actuator(i)->biasprm[2]; ratio != bias[2])
      damp_ratios_[i] = ratio;
    scales_muscles_ |=
        (m_->actuator_gaintype[i] == mjGAIN_MUSCLE &&
         m_->actuator_gainprm[mjNGAIN * i + 2] < 0) ||
        (m_->actuator_biastype[i] == mjBIAS_MUSCLE && bias[2] < 0);
  }
  std::vector<bool> given_length(m_->ntendon);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kGains && setting.chosen[kKv])
      damp_ratios_.erase(setting.id);
    if (setting.group == Group::kTendon && setting.chosen[kSpringLength])
      given_length[setting.id] = true;
  }
  for (const auto [i, ratio] : damp_ratios_)
    written_.push_back({m_->actuator_biasprm + mjNBIAS * i + 2, ratio});
  for (int i = 0; i < m_->ntendon; ++i) {
    const double* length =
        mjs_asTendon(spec.element(mjOBJ_TENDON, i))->springlength;
    if (given_length[i] || length[0] != -1 || length[1] != -1) continue;
    for (int k = 0; k < 2; ++k)
      written_.push_back({m_->tendon_lengthspring + 2 * i + k, -1});
  }
  for (int i = 0; i < m_->neq; ++i) {
    const double* data = mjs_asEquality(spec.element(mjOBJ_EQUALITY, i))->data;
    if (m_->eq_type[i] != mjEQ_WELD || mju_norm(data + 6, 4) > 0) continue;
    for (int k = 6; k < 10; ++k)
      written_.push_back({m_->eq_data + mjNEQDATA * i + k, 0});
  }
  for (int i = 0; i < m_->njnt; ++i) {
    const double* pair = spec.joint(i)->springdamper;
    if (pair[0] > 0 && pair[1] > 0) spring_dampers_[i] = pair;
  }
}

absl::Status ModelConstants::Reset(const SpecIndex& spec,
                                   std::span<const Setting> settings,
                                   mjModel* m) {
  m_ = m;
  scales_masses_ = spec.spec()->compiler.settotalmass > 0;
  FindAutomatic(spec, settings);
  return data_.Fit(m);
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
  const mjData* d = data_.get();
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
  at_reference_ = false;
  for (const auto [entry, value] : written_) *entry = value;
  // A view without meshes, whose every vertex mj_setConst would visit. What it
  // writes outside the arrays stays as the compiler left it.
  mjModel view = *m_;
  view.nmeshvert = view.nmeshpoly = 0;
  mjData* d = data_.get();
  MJGRAD_RETURN_IF_ERROR(TrapErrors(d, [&] { mj_setConst(&view, d); }));
  for (const auto [joint, pair] : spring_dampers_) SetSpringDamper(joint, pair);
  return absl::OkStatus();
}

bool ModelConstants::NeedsDerive(const Setting& setting, int body) const {
  const int id = setting.id;
  if (body > 0 && (scales_masses_ || scales_muscles_)) return true;
  switch (setting.group) {
    case Group::kBodyPose:
    case Group::kMeshScale:
      return true;
    case Group::kGeomShape:
      return GuidesTendon(m_, mjOBJ_GEOM, id);
    case Group::kSitePose:
      return GuidesTendon(m_, mjOBJ_SITE, id) ||
             (DrivesActuator(m_, id) &&
              (scales_muscles_ || !damp_ratios_.empty()));
    case Group::kJoint:
      return setting.chosen[kArmature] && scales_muscles_;
    case Group::kGear:
      return m_->actuator_armature[id] != 0 || damp_ratios_.contains(id) ||
             scales_muscles_;
    case Group::kReference:
      return m_->ntendon > 0;
    default:
      return false;
  }
}

void ModelConstants::ReachTree(int tree) {
  for (int body = 1; body < m_->nbody; ++body) {
    if (m_->body_treeid[body] != tree) continue;
    reach_.emplace_back(mjOBJ_BODY, body);
    for (int k = 0; k < m_->body_jntnum[body]; ++k)
      reach_.emplace_back(mjOBJ_JOINT, m_->body_jntadr[body] + k);
  }
  for (int id = 0; id < m_->ntendon; ++id)
    reach_.emplace_back(mjOBJ_TENDON, id);
  const mjData* d = data_.get();
  for (const auto [id, ratio] : damp_ratios_) {
    const int row = m_->actuator_outadr[id];
    const std::span dofs(d->moment_colind + d->moment_rowadr[row],
                         d->moment_rownnz[row]);
    if (std::ranges::any_of(dofs,
                            [&](int i) { return m_->dof_treeid[i] == tree; }))
      reach_.emplace_back(mjOBJ_ACTUATOR, id);
  }
}

absl::Status ModelConstants::Focus(const Setting& setting, int body) {
  reach_.clear();
  if (NeedsDerive(setting, body)) return absl::OkStatus();
  if (!at_reference_)
    MJGRAD_RETURN_IF_ERROR(EvaluateAtReference(m_, data_.get()));
  at_reference_ = true;
  reach_.emplace_back(setting.type, setting.id);
  if (body > 0) reach_.emplace_back(mjOBJ_BODY, body);

  const bool armature =
      setting.group == Group::kJoint && setting.chosen[kArmature];
  const int tree =
      m_->body_treeid[armature ? m_->jnt_bodyid[setting.id] : body];
  moves_weights_ = tree >= 0;
  if (moves_weights_) {
    weights_.Expand(m_, data_.get(), armature ? mjOBJ_JOINT : mjOBJ_BODY,
                    armature ? setting.id : body);
    ReachTree(tree);
  }
  std::ranges::sort(reach_);
  reach_.erase(std::ranges::unique(reach_).begin(), reach_.end());
  return absl::OkStatus();
}

void ModelConstants::Update() {
  if (moves_weights_) weights_.Update(m_);
  for (const auto& [type, id] : reach_) {
    if (type == mjOBJ_JOINT && spring_dampers_.contains(id))
      SetSpringDamper(id, spring_dampers_.at(id));
    if (type == mjOBJ_ACTUATOR && damp_ratios_.contains(id))
      SetDamping(id, damp_ratios_.at(id));
  }
}

}  // namespace mjgrad::parameters
