#include "plugin/parameters/model_patcher.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/geom_probe.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/mesh_solid.h"
#include "plugin/parameters/plain_attributes.h"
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

Transform MeshOffset(const mjModel* m, int mesh) {
  return Transform::Of(m->mesh_pos + 3 * mesh, m->mesh_quat + 4 * mesh);
}

Inertial InBody(const Inertial& local, const mjModel* m, int geom) {
  return local.At(m->geom_pos + 3 * geom, m->geom_quat + 4 * geom);
}

// The rotation of the geom or site that a setting places, if that is at its
// body's origin or COM. Otherwise null.
double* CentredFrame(const mjModel* m, const Setting& setting) {
  constexpr double kNear = 1e-4;  // m; beyond any nudge.
  const bool site = setting.group == Group::kSitePose;
  if (!site && setting.group != Group::kGeomShape) return nullptr;
  const int id = setting.id;
  const int body = (site ? m->site_bodyid : m->geom_bodyid)[id];
  const double* pos = (site ? m->site_pos : m->geom_pos) + 3 * id;
  if (mju_norm3(pos) > kNear && mju_dist3(pos, m->body_ipos + 3 * body) > kNear)
    return nullptr;
  return (site ? m->site_quat : m->geom_quat) + 4 * id;
}

constexpr Tensor kUnstretched = {1, 1, 1};

}  // namespace

absl::Status ModelPatcher::AddPart(const SpecIndex& spec,
                                   std::span<const Setting> settings,
                                   int geom) {
  const mjModel* m = model_.get();
  const int body = m->geom_bodyid[geom];
  const bool follows = body > 0 && FollowsGeoms(spec.body(body)) &&
                       !ChoosesInertial(settings, body);
  if (parts_.contains(geom) ||
      (!follows && spec.geom(geom)->fluid_ellipsoid == 0))
    return absl::OkStatus();
  Part& part = parts_[geom];
  MJGRAD_RETURN_IF_ERROR(part.probe.Reset(spec, geom));
  MJGRAD_RETURN_IF_ERROR(part.probe.Resize(m->geom_size + 3 * geom));
  part.local = part.probe.solid().inertial;
  part.original = InBody(part.local, m, geom);
  part.weighs = follows && part.original.mass > 0;
  if (!part.weighs) return absl::OkStatus();
  if (original_inertials_.emplace(body, Inertial::OfBody(m, body)).second)
    weighed_bodies_.push_back(body);
  return absl::OkStatus();
}

void ModelPatcher::AddScaledGeom(const SpecIndex& spec, int geom) {
  const mjModel* m = model_.get();
  const int mesh = m->geom_dataid[geom];
  ScaledGeom& scaled = scaled_geoms_[geom];
  scaled.pose = GeomPose(m, geom) * MeshOffset(m, mesh).Inverse();
  scaled.inertia = spec.mesh(mesh)->inertia;
  if (parts_.contains(geom) && std::isnan(spec.geom(geom)->mass)) {
    scaled.density = parts_.at(geom).original.mass /
                     WeighMesh(m, geom, scaled.inertia, kUnstretched).mass;
  }
}

absl::Status ModelPatcher::Reset(const SpecIndex& spec,
                                 std::span<const Setting> settings) {
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec.spec(), model_));
  mjModel* m = model_.get();
  MJGRAD_RETURN_IF_ERROR(constants_.Reset(spec, settings, m));
  total_mass_ = spec.spec()->compiler.settotalmass;
  masses_.assign(m->body_mass, m->body_mass + m->nbody);
  moments_.assign(m->body_inertia, m->body_inertia + 3 * m->nbody);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kInertial)
      weighed_bodies_.push_back(setting.id);
    for (const int geom : setting.ShapedGeoms(m)) {
      MJGRAD_RETURN_IF_ERROR(AddPart(spec, settings, geom));
      if (setting.group == Group::kMeshScale) AddScaledGeom(spec, geom);
    }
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
  ScaleMass(body, mass_factor_);
}

void ModelPatcher::ScaleMass(int body, double factor) {
  model_->body_mass[body] = factor * masses_[body];
  mju_scl3(model_->body_inertia + 3 * body, &moments_[3 * body], factor);
}

// The original inertia, with each changed geom exchanged for its new self.
void ModelPatcher::SumGeoms(int body, const mjModel* compiled) {
  const mjModel* m = model_.get();
  const Inertial& original = original_inertials_.at(body);
  Inertial sum = original;
  const int first = m->body_geomadr[body];
  for (const auto& [geom, part] : std::ranges::subrange(
           parts_.lower_bound(first),
           parts_.lower_bound(first + m->body_geomnum[body]))) {
    if (!part.weighs) continue;
    const Inertial changed = InBody(part.local, m, geom);
    if (part.original.mass == original.mass) {  // It alone gives the axes.
      WriteInertial(body, changed, m->geom_quat + 4 * geom);
      return;
    }
    sum.Add(1, changed);
    sum.Add(-1, part.original);
  }
  WriteInertial(body, sum, compiled->body_iquat + 4 * body);
}

// The geom keeps the axes that it has in `compiled`, and the vertices stretch
// in that frame, because principal axes can jump.
void ModelPatcher::PlaceScaledGeom(int geom, const mjModel* compiled) {
  mjModel* m = model_.get();
  const ScaledGeom& scaled = scaled_geoms_.at(geom);
  const int mesh = m->geom_dataid[geom];
  Transform offset = MeshOffset(compiled, mesh);
  std::array<double, 3> factors;
  for (int k = 0; k < 3; ++k) {
    factors[k] =
        m->mesh_scale[3 * mesh + k] / compiled->mesh_scale[3 * mesh + k];
    offset.pos[k] *= factors[k];
  }
  Store(offset, m->mesh_pos + 3 * mesh, m->mesh_quat + 4 * mesh);
  Store(scaled.pose * offset, m->geom_pos + 3 * geom, m->geom_quat + 4 * geom);
  mju_copy3(m->geom_size + 3 * geom, compiled->geom_size + 3 * geom);
  const auto found = parts_.find(geom);
  if (found == parts_.end() || !found->second.weighs) return;

  Inertial& local = found->second.local;
  local = WeighMesh(compiled, geom, scaled.inertia,
                    InMeshFrame(compiled, mesh, factors.data()));
  // The compiled vertices are centred, except that they are floats.
  mju_subFrom3(
      local.com.data(),
      WeighMesh(compiled, geom, scaled.inertia, kUnstretched).com.data());
  const double density = scaled.density > 0
                             ? scaled.density
                             : found->second.original.mass / local.mass;
  local.mass *= density;
  mju_scl(local.tensor.data(), local.tensor.data(), density, 6);
  SumGeoms(m->geom_bodyid[geom], compiled);
}

absl::Status ModelPatcher::WriteGeom(const Setting& setting,
                                     const mjModel* compiled) {
  mjModel* m = model_.get();
  const int id = setting.id;
  if (const auto found = scaled_geoms_.find(id); found != scaled_geoms_.end()) {
    found->second.pose = setting.CompiledPose() * setting.mesh.Inverse();
    PlaceScaledGeom(id, compiled);
    return absl::OkStatus();
  }
  Store(setting.CompiledPose(), m->geom_pos + 3 * id, m->geom_quat + 4 * id);
  mju_copy3(m->geom_size + 3 * id, &setting.numbers[kSize]);
  if (const auto found = parts_.find(id); found != parts_.end()) {
    Part& part = found->second;
    MJGRAD_RETURN_IF_ERROR(part.probe.Resize(&setting.numbers[kSize]));
    part.local = part.probe.solid().inertial;
    std::ranges::copy(part.probe.solid().fluid, m->geom_fluid + mjNFLUID * id);
    if (part.weighs) SumGeoms(m->geom_bodyid[id], compiled);
  }
  return absl::OkStatus();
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

absl::Status ModelPatcher::Write(const Setting& setting,
                                 const mjModel* compiled) {
  mjModel* m = model_.get();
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
      return WriteGeom(setting, compiled);
    case Group::kSitePose:
      Store(setting.CompiledPose(), m->site_pos + 3 * id,
            m->site_quat + 4 * id);
      break;
    case Group::kMeshScale:
      mju_copy3(m->mesh_scale + 3 * id, numbers.data());
      for (const int geom : setting.ShapedGeoms(m))
        PlaceScaledGeom(geom, compiled);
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
    case Group::kGains:
      setting.WriteGains(m->actuator_gainprm + mjNGAIN * id,
                         m->actuator_biasprm + mjNBIAS * id);
      break;
    case Group::kImpact:  // The raw fields take these from the settings.
    case Group::kSoft:
    case Group::kSensorGain:
    case Group::kSensorBias:
      break;
    default:
      WritePlain(setting, m);
  }
  return absl::OkStatus();
}

absl::Status ModelPatcher::Derive() {
  mjModel* m = model_.get();
  // MuJoCo ignores an offset below 1e-6 between frames that it finds aligned.
  // Half a turn prevents that for an inertia, and a slight one for a geom or a
  // site.
  constexpr Quat kHalfTurn = {0, 1, 0, 0};
  constexpr Quat kSlightTurn = {1, 0, 0, 1e-5};
  std::vector<std::pair<double*, Quat>> turned;
  const auto turn = [&](double* quat, const Quat& by) {
    turned.emplace_back(quat, Quat{quat[0], quat[1], quat[2], quat[3]});
    mju_mulQuat(quat, turned.back().second.data(), by.data());
  };
  for (const int body : weighed_bodies_) {
    double* axes = m->body_iquat + 4 * body;
    if (m->body_simple[body] == 0 && std::abs(axes[0]) > 0.9)
      turn(axes, kHalfTurn);
  }
  for (double* quat : centred_frames_) turn(quat, kSlightTurn);
  absl::Status status = constants_.Derive();
  for (const auto& [quat, value] : turned) mju_copy4(quat, value.data());
  return status;
}

absl::Status ModelPatcher::WriteEach(std::span<const Setting> settings,
                                     const mjModel* compiled) {
  for (const Setting& setting : settings)
    MJGRAD_RETURN_IF_ERROR(Write(setting, compiled));
  if (total_mass_ > 0) {
    mass_factor_ =
        total_mass_ /
        std::max(std::reduce(masses_.begin() + 1, masses_.end()), mjMINVAL);
    for (int body = 1; body < model_->nbody; ++body)
      ScaleMass(body, mass_factor_);
  }
  centred_frames_.clear();
  for (const Setting& setting : settings) {
    if (double* quat = CentredFrame(model_.get(), setting))
      centred_frames_.push_back(quat);
  }
  return absl::OkStatus();
}

absl::Status ModelPatcher::WriteAll(std::span<const Setting> settings,
                                    const mjModel* compiled) {
  MJGRAD_RETURN_IF_ERROR(WriteEach(settings, compiled));
  return Derive();
}

absl::Status ModelPatcher::Match(std::span<const Setting> settings,
                                 const mjModel* compiled) {
  MJGRAD_RETURN_IF_ERROR(WriteEach(settings, compiled));
  return constants_.Adopt(compiled);
}

absl::Status ModelPatcher::Focus(const Setting& setting) {
  focused_bodies_.clear();
  if (setting.group == Group::kInertial) focused_bodies_.push_back(setting.id);
  for (const int geom : setting.ShapedGeoms(model_.get())) {
    const int body = model_->geom_bodyid[geom];
    if (parts_.contains(geom) && parts_.at(geom).weighs &&
        std::ranges::count(focused_bodies_, body) == 0)
      focused_bodies_.push_back(body);
  }
  return constants_.Focus(setting, focused_bodies_);
}

absl::Status ModelPatcher::Rewrite(const Setting& setting,
                                   const mjModel* compiled) {
  MJGRAD_RETURN_IF_ERROR(Write(setting, compiled));
  return reach().empty() ? Derive() : constants_.Update();
}

double ModelPatcher::FocusedShare() const {
  if (total_mass_ <= 0) return 0;
  double mass = 0;
  for (const int body : focused_bodies_) mass += model_->body_mass[body];
  return mass / total_mass_;
}

absl::Status ModelPatcher::Rescale(double scale) {
  for (int body = 1; body < model_->nbody; ++body)
    ScaleMass(body, scale * mass_factor_);
  return constants_.Update();
}

}  // namespace mjgrad::parameters
