#include "plugin/parameters/model_patcher.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/status/status.h"
#include "plugin/parameters/geom_probe.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/spec_writer.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

Transform GeomPose(const mjModel* m, int geom) {
  return Transform::Of(m->geom_pos + 3 * geom, m->geom_quat + 4 * geom);
}

void Store(const Transform& pose, double* pos, double* quat) {
  mju_copy3(pos, pose.pos.data());
  mju_copy4(quat, pose.quat.data());
}

// quat = quat (0, sign, 0, 0), which is exact.
void TurnAboutX(double sign, double* quat) {
  const Quat turned = {-quat[1], quat[0], quat[3], -quat[2]};
  mju_scl(quat, turned.data(), sign, 4);
}

bool ReachesConstants(Group group) {
  return group == Group::kInertial || group == Group::kBodyPose ||
         group == Group::kGeomShape || group == Group::kJoint ||
         group == Group::kGear || group == Group::kGains;
}

}  // namespace

absl::Status ModelPatcher::AddPart(const SpecIndex& spec,
                                   std::span<const Setting> settings,
                                   const Setting& setting) {
  const mjModel* m = model_.get();
  const int body = m->geom_bodyid[setting.id];
  const bool follows =
      body > 0 && FollowsGeoms(spec.body(body)) &&
      std::ranges::none_of(settings, [&](const Setting& other) {
        return other.group == Group::kInertial && other.id == body;
      });
  if (!follows && spec.geom(setting.id)->fluid_ellipsoid == 0)
    return absl::OkStatus();
  Part& part = parts_[setting.id];
  MJGRAD_RETURN_IF_ERROR(part.probe.Reset(spec, setting.id));
  MJGRAD_RETURN_IF_ERROR(part.probe.Resize(&setting.original[kSize]));
  part.original = part.probe.solid().At(GeomPose(m, setting.id));
  part.weighs = follows && part.original.mass > 0;
  if (!part.weighs) return absl::OkStatus();
  if (original_inertials_.emplace(body, Inertial::OfBody(m, body)).second)
    weighed_bodies_.push_back(body);
  return absl::OkStatus();
}

// A dampratio, an automatic springlength and an automatic weld pose.
void ModelPatcher::KeepWritten(const SpecIndex& spec) {
  mjModel* m = model_.get();
  for (int i = 0; i < m->nactuator; ++i) {
    const double ratio = spec.actuator(i)->biasprm[2];
    forces_follow_inertia_ |= ratio > 0 ||
                              m->actuator_gaintype[i] == mjGAIN_MUSCLE ||
                              m->actuator_biastype[i] == mjBIAS_MUSCLE;
    if (ratio > 0)
      written_.push_back({m->actuator_biasprm + mjNBIAS * i + 2, ratio});
  }
  for (int i = 0; i < m->ntendon; ++i) {
    const mjsTendon* tendon = mjs_asTendon(spec.element(mjOBJ_TENDON, i));
    for (int k = 0; k < 2 && tendon->springlength[0] == -1; ++k)
      written_.push_back({m->tendon_lengthspring + 2 * i + k, -1});
  }
  for (int i = 0; i < m->neq; ++i) {
    const double* data = mjs_asEquality(spec.element(mjOBJ_EQUALITY, i))->data;
    if (m->eq_type[i] != mjEQ_WELD || mju_norm(data + 6, 4) > 0) continue;
    for (int k = 6; k < 10; ++k)
      written_.push_back({m->eq_data + mjNEQDATA * i + k, 0});
  }
  for (int i = 0; i < m->njnt; ++i) {
    const double* pair = spec.joint(i)->springdamper;
    if (pair[0] > 0 && pair[1] > 0) spring_dampers_[i] = pair;
  }
}

absl::Status ModelPatcher::Reset(const SpecIndex& spec,
                                 std::span<const Setting> settings) {
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec.spec(), model_));
  mjModel* m = model_.get();
  MJGRAD_RETURN_IF_ERROR(data_.Fit(m));
  m->nmeshvert = m->nmeshpoly = 0;  // mj_setConst would visit each.
  total_mass_ = spec.spec()->compiler.settotalmass;
  masses_.assign(m->body_mass, m->body_mass + m->nbody);
  moments_.assign(m->body_inertia, m->body_inertia + 3 * m->nbody);
  KeepWritten(spec);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kInertial)
      weighed_bodies_.push_back(setting.id);
    if (setting.group == Group::kGeomShape)
      MJGRAD_RETURN_IF_ERROR(AddPart(spec, settings, setting));
  }
  return absl::OkStatus();
}

void ModelPatcher::WriteInertial(int body, const Inertial& inertial,
                                 const double* axes) {
  mjModel* m = model_.get();
  masses_[body] = inertial.mass;
  mju_copy3(m->body_ipos + 3 * body, inertial.com.data());
  mju_copy4(m->body_iquat + 4 * body, axes);
  inertial.Diagonalize(&moments_[3 * body], m->body_iquat + 4 * body);
}

// The original inertia, with each changed geom exchanged for its new self.
void ModelPatcher::SumGeoms(int body, const mjModel* compiled) {
  const mjModel* m = model_.get();
  const Inertial& original = original_inertials_.at(body);
  Inertial sum = original;
  for (const auto& [geom, part] : parts_) {
    if (!part.weighs || m->geom_bodyid[geom] != body) continue;
    const Inertial changed = part.probe.solid().At(GeomPose(m, geom));
    if (part.original.mass == original.mass) {  // It alone gives the axes.
      WriteInertial(body, changed, m->geom_quat + 4 * geom);
      return;
    }
    sum.Add(1, changed);
    sum.Add(-1, part.original);
  }
  WriteInertial(body, sum, compiled->body_iquat + 4 * body);
}

void ModelPatcher::WriteJoint(const Setting& setting) {
  mjModel* m = model_.get();
  const int first = m->jnt_dofadr[setting.id];
  const int count = CountDofs(m, setting.id);
  m->jnt_stiffness[setting.id] = setting.numbers[kStiffness];
  mju_fill(m->dof_armature + first, setting.numbers[kArmature], count);
  mju_fill(m->dof_damping + first, setting.numbers[kDamping], count);
  mju_fill(m->dof_frictionloss + first, setting.numbers[kLoss], count);
}

absl::Status ModelPatcher::Write(std::span<const Setting> settings, int index,
                                 const mjModel* compiled) {
  mjModel* m = model_.get();
  const Setting& setting = settings[index];
  const Numbers& numbers = setting.numbers;
  const int id = setting.id;
  switch (setting.group) {
    case Group::kInertial:
      WriteInertial(id, setting.ToInertial(), compiled->body_iquat + 4 * id);
      break;
    case Group::kBodyPose:
      Store(setting.CompiledPose(), m->body_pos + 3 * id,
            m->body_quat + 4 * id);
      if (setting.massless) {
        Store(Transform::Of(numbers.data(), &numbers[kQuat]),
              m->body_ipos + 3 * id, m->body_iquat + 4 * id);
      }
      break;
    case Group::kGeomShape:
      Store(setting.CompiledPose(), m->geom_pos + 3 * id,
            m->geom_quat + 4 * id);
      mju_copy3(m->geom_size + 3 * id, &numbers[kSize]);
      if (const auto found = parts_.find(id); found != parts_.end()) {
        Part& part = found->second;
        MJGRAD_RETURN_IF_ERROR(part.probe.Resize(&numbers[kSize]));
        std::ranges::copy(part.probe.solid().fluid,
                          m->geom_fluid + mjNFLUID * id);
        if (part.weighs) SumGeoms(m->geom_bodyid[id], compiled);
      }
      break;
    case Group::kContact:
      if (setting.type == mjOBJ_GEOM) {
        setting.WriteContact(m->geom_friction + 3 * id,
                             m->geom_solref + mjNREF * id,
                             m->geom_solimp + mjNIMP * id);
      } else {
        setting.WriteContact(m->pair_friction + 5 * id,
                             m->pair_solref + mjNREF * id,
                             m->pair_solimp + mjNIMP * id);
      }
      break;
    case Group::kJoint:
      WriteJoint(setting);
      break;
    case Group::kGear:
      mju_copy(m->actuator_gear + 6 * m->actuator_outadr[id], numbers.data(),
               6);
      break;
    case Group::kRestitution:
      m->tuple_objprm[FindRestitution(m, setting.type, id)] = numbers[0];
      break;
    case Group::kGravity:
      mju_copy3(m->opt.gravity, numbers.data());
      break;
    case Group::kGains:  // Derive writes these, after any dampratio.
    case Group::kImpact:
    case Group::kSoft:
      break;
  }
  return absl::OkStatus();
}

// With time constant τ, damping ratio ζ and the joint's mean inertia I:
// stiffness = I / (τ ζ)² and damping = 2 I / τ.
void ModelPatcher::SetSpringDampers() {
  mjModel* m = model_.get();
  for (const auto& [joint, pair] : spring_dampers_) {
    const int first = m->jnt_dofadr[joint];
    const int count = CountDofs(m, joint);
    const double inertia = count / mju_sum(m->dof_invweight0 + first, count);
    m->jnt_stiffness[joint] = inertia / std::pow(pair[0] * pair[1], 2);
    mju_fill(m->dof_damping + first, 2 * inertia / pair[0], count);
  }
}

absl::Status ModelPatcher::Derive(std::span<const Setting> settings) {
  mjModel* m = model_.get();
  std::ranges::copy(masses_, m->body_mass);
  std::ranges::copy(moments_, m->body_inertia);
  if (total_mass_ > 0) mj_setTotalmass(m, total_mass_);
  for (const auto [entry, value] : written_) *entry = value;
  for (const Setting& setting : settings) {
    if (setting.group != Group::kGains) continue;
    setting.WriteGains(m->actuator_gainprm + mjNGAIN * setting.id,
                       m->actuator_biasprm + mjNBIAS * setting.id);
  }

  // MuJoCo ignores an offset below 1e-6 in a frame that is not rotated. Half a
  // turn prevents that, and changes neither an inertia nor a wrapping geom.
  turned_.clear();
  const auto keep_offset = [this](double* quat) {
    if (std::abs(quat[0]) > 0.9) turned_.push_back(quat);
  };
  for (const int body : weighed_bodies_) {
    if (m->body_simple[body] == 0) keep_offset(m->body_iquat + 4 * body);
  }
  for (const Setting& setting : settings) {
    if (setting.group == Group::kGeomShape)
      keep_offset(m->geom_quat + 4 * setting.id);
  }
  for (double* quat : turned_) TurnAboutX(1, quat);
  mjData* d = data_.get();
  absl::Status status = TrapErrors(d, [=] { mj_setConst(m, d); });
  for (double* quat : turned_) TurnAboutX(-1, quat);
  SetSpringDampers();
  return status;
}

absl::Status ModelPatcher::WriteAll(std::span<const Setting> settings,
                                    const mjModel* compiled) {
  weights_.Clear();
  for (int i = 0; i < std::ssize(settings); ++i)
    MJGRAD_RETURN_IF_ERROR(Write(settings, i, compiled));
  return Derive(settings);
}

// If so, a closed form replaces mj_setConst, which costs a hundred times more.
// A body that only slides has weights of its own kind.
bool ModelPatcher::ReachesOnlyWeights(const Setting& setting) const {
  return setting.group == Group::kInertial && total_mass_ <= 0 &&
         !forces_follow_inertia_ && spring_dampers_.empty() &&
         model_->body_simple[setting.id] != 2;
}

absl::Status ModelPatcher::Rewrite(std::span<const Setting> settings, int index,
                                   const mjModel* compiled) {
  if (ReachesOnlyWeights(settings[index])) {
    mjModel* m = model_.get();
    const int body = settings[index].id;
    if (weights_.body() != body)
      MJGRAD_RETURN_IF_ERROR(weights_.Expand(m, data_.get(), body));
    MJGRAD_RETURN_IF_ERROR(Write(settings, index, compiled));
    m->body_mass[body] = masses_[body];
    mju_copy3(m->body_inertia + 3 * body, &moments_[3 * body]);
    weights_.Update(m);
    return absl::OkStatus();
  }
  MJGRAD_RETURN_IF_ERROR(Write(settings, index, compiled));
  return ReachesConstants(settings[index].group) ? Derive(settings)
                                                 : absl::OkStatus();
}

}  // namespace mjgrad::parameters
