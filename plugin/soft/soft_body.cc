#include "plugin/soft/soft_body.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/soft/config.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/field.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/solver.h"
#include "plugin/tree/point_jacobian.h"

namespace mjgrad::soft {
namespace {

// Derivatives, by differences too, are those of the converged step.
constexpr double kScratchTolerance = 1e-13;

Obstacle::Shape ShapeOf(int geom_type) {
  switch (geom_type) {
    case mjGEOM_SPHERE:
      return Obstacle::Shape::kSphere;
    case mjGEOM_CAPSULE:
      return Obstacle::Shape::kCapsule;
    case mjGEOM_BOX:
      return Obstacle::Shape::kBox;
    case mjGEOM_PLANE:
      return Obstacle::Shape::kPlane;
    default:
      RefuseUnknown("geom type", geom_type);
  }
}

// As MuJoCo mixes it: by priority, or else the larger.
double MixedFriction(const mjModel* m, int flex, int geom) {
  const double of_flex = m->flex_friction[3 * flex];
  const double of_geom = m->geom_friction[3 * geom];
  const int lead = m->flex_priority[flex] - m->geom_priority[geom];
  if (lead == 0) {
    return std::max(m->flex_condim[flex], m->geom_condim[geom]) == 1
               ? 0
               : std::max(of_flex, of_geom);
  }
  if (lead > 0) return m->flex_condim[flex] == 1 ? 0 : of_flex;
  return m->geom_condim[geom] == 1 ? 0 : of_geom;
}

}  // namespace

bool DampsJointsImplicitly(const mjModel* m) {
  return !Disabled(m, mjDSBL_DAMPER) &&
         !(m->opt.integrator == mjINT_EULER && Disabled(m, mjDSBL_EULERDAMP));
}

double ImplicitDamping(const mjModel* m, const mjData* d, int dof) {
  double passive = m->dof_damping[dof];
  double servo = 0;
  const int joint = m->dof_jntid[dof];
  for (int i = 0; i < m->nactuator; ++i) {
    if (m->actuator_trntype[i] != mjTRN_JOINT ||
        m->actuator_trnid[2 * i] != joint || m->jnt_type[joint] < mjJNT_SLIDE) {
      continue;
    }
    const int out = m->actuator_outadr[i];
    const double gear = m->actuator_gear[6 * out];
    passive += gear * gear * m->actuator_damping[i];
    const double* range = m->actuator_forcerange + 2 * i;
    const double force = d->actuator_force[out];
    if (m->actuator_biastype[i] != mjBIAS_AFFINE ||
        (m->actuator_group[i] >= 0 && m->actuator_group[i] <= 30 &&
         (m->opt.disableactuator >> m->actuator_group[i] & 1) != 0) ||
        (m->actuator_forcelimited[i] &&
         (force <= range[0] || force >= range[1]))) {
      continue;
    }
    servo -= gear * gear * m->actuator_biasprm[mjNBIAS * i + 2];
  }
  const bool damps_servos =
      m->opt.integrator != mjINT_EULER && !Disabled(m, mjDSBL_ACTUATION);
  return std::max(0.0, (DampsJointsImplicitly(m) ? passive : 0) +
                           (damps_servos ? servo : 0));
}

SoftBody* SoftBody::Find(const mjData* d, int instance) {
  if (instance < 0 || instance >= d->nplugin ||
      std::string_view(mjp_getPluginAtSlot(d->plugin[instance])->name) !=
          kPluginName) {
    return nullptr;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): MuJoCo keeps it as an integer.
  auto* body = reinterpret_cast<SoftBody*>(d->plugin_data[instance]);
  return body != nullptr && body->size_tag_ == sizeof(SoftBody) ? body
                                                                : nullptr;
}

void SoftBody::CopyOverride(const mjData* from, mjData* to, int instance) {
  const SoftBody* source = Find(from, instance);
  SoftBody* target = Find(to, instance);
  if (source != nullptr && target != nullptr)
    target->override_ = source->override_;
}

absl::Status SoftBody::AddForces(const mjModel* m, mjData* d, int instance) {
  solved_ = false;
  MJGRAD_RETURN_IF_ERROR(CheckOptions(m->opt));
  MJGRAD_RETURN_IF_ERROR(ReadConfig(m, instance, config_));
  MJGRAD_RETURN_IF_ERROR(binding_.Read(m, instance, config_));
  if (const absl::Status fitted = FitSolver(); !fitted.ok()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "in %v, %s", Element{m, mjOBJ_FLEX, binding_.flex}, fitted.message()));
  }

  problem_.timestep = m->opt.timestep;
  problem_.material = config_.material;
  problem_.material.young = override_.young.value_or(config_.material.young);
  problem_.material.poisson =
      override_.poisson.value_or(config_.material.poisson);
  problem_.activation.clear();
  for (const int act : binding_.muscle_acts) {
    problem_.activation.push_back(d->act[act]);
  }
  PredictAcceleration(m, d);
  PoseVertices(m, d);
  PoseCarrier(m, d);
  PoseObstacles(m, d);
  if (ScratchData::Owns(d)) {
    config_.solver.tolerance =
        std::min(config_.solver.tolerance, kScratchTolerance);
  }
  MJGRAD_RETURN_IF_ERROR(solver_->Solve(problem_, config_.solver));
  if (ScratchData::Owns(d)) MJGRAD_RETURN_IF_ERROR(solver_->CheckConverged());

  const std::span<const double> forces = solver_->forces();
  for (std::size_t v = 0; v < binding_.vertex_bodies.size(); ++v) {
    AddWrench(m, d, binding_.vertex_bodies[v], At(problem_.start, v), {},
              At(forces, v), d->qfrc_passive);
  }
  const Layout layout(solver_->mesh(), problem_);
  for (int o = 0; o < std::ssize(problem_.obstacles); ++o) {
    const auto wrench = forces.subspan(layout.wrench(o));
    AddWrench(m, d, m->geom_bodyid[binding_.obstacle_geoms[o]],
              problem_.obstacles[o].start.position, At(wrench, 0),
              At(wrench, 1), d->qfrc_passive);
  }
  solved_ = true;
  return absl::OkStatus();
}

absl::Status SoftBody::Linearize(Linearization& linearization) {
  if (!solved_) {
    return absl::FailedPreconditionError(
        "the soft body has not been solved; run the passive stage first");
  }
  return solver_->Linearize(linearization);
}

bool SoftBody::TakeWarning() {
  return solved_ && !solver_->summary().converged &&
         !std::exchange(warned_, true);
}

absl::Status SoftBody::FitSolver() {
  if (solver_ != nullptr && num_threads_ == config_.threads &&
      solver_->mesh().spec == binding_.mesh) {
    return absl::OkStatus();
  }
  auto mesh = Mesh::Create(binding_.mesh);
  MJGRAD_RETURN_IF_ERROR(mesh.status());
  num_threads_ = config_.threads;
  solver_ = std::make_unique<Solver>(std::make_shared<Mesh>(*std::move(mesh)),
                                     num_threads_);
  return absl::OkStatus();
}

void SoftBody::PredictAcceleration(const mjModel* m, mjData* d) {
  const int nv = static_cast<int>(m->nv);
  force_.resize(nv);
  acceleration_.resize(nv);
  mj_rne(m, d, 0, force_.data());
  for (int i = 0; i < nv; ++i) {
    force_[i] = d->qfrc_passive[i] + d->qfrc_applied[i] - force_[i];
  }
  for (int body = 1; body < m->nbody; ++body) {
    const double* wrench = d->xfrc_applied + 6 * body;
    AddWrench(m, d, body, LoadVec3(d->xipos + 3 * body), LoadVec3(wrench + 3),
              LoadVec3(wrench), force_.data());
  }
  // The engine finds these after the passive stage. Left out, a motor that
  // holds the carrier still would seem to let it fall, and the flex would sag.
  if (m->nactuator > std::ssize(binding_.muscle_acts)) {
    mj_fwdActuation(m, d);
    mju_addTo(force_.data(), d->qfrc_actuator, nv);
  }
  mj_solveM(m, d, acceleration_.data(), force_.data(), 1);
  if (!binding_.carrier_dofs.empty()) DampCarrier(m, d);
}

// Factors the carrier's inertia N = W⁻¹ + h D, where W is the block of M⁻¹ on
// its dofs, and corrects the acceleration for D.
void SoftBody::DampCarrier(const mjModel* m, mjData* d) {
  const std::vector<int>& dofs = binding_.carrier_dofs;
  const int count = static_cast<int>(dofs.size());
  mobility_.clear();
  for (const int dof : dofs) {
    unit_.assign(m->nv, 0);
    unit_[dof] = 1;
    mj_solveM(m, d, unit_.data(), unit_.data(), 1);
    for (const int other : dofs) mobility_.push_back(unit_[other]);
  }
  mju_cholFactor(mobility_.data(), count, kMinPivot);

  inertia_.assign(mobility_.size(), 0);
  unit_.assign(count, 0);
  const double h = m->opt.timestep;
  for (int k = 0; k < count; ++k) {
    const auto row = Row(inertia_, k, count);
    row[k] = 1;
    mju_cholSolve(row.data(), mobility_.data(), row.data(), count);
    Accumulate(acceleration_[dofs[k]], row, unit_);
    row[k] += h * ImplicitDamping(m, d, dofs[k]);
  }
  mju_cholFactor(inertia_.data(), count, kMinPivot);
  mju_cholSolve(unit_.data(), inertia_.data(), unit_.data(), count);
  for (int k = 0; k < count; ++k) {
    force_[dofs[k]] -= h * ImplicitDamping(m, d, dofs[k]) * unit_[k];
  }
  mj_solveM(m, d, acceleration_.data(), force_.data(), 1);
}

void SoftBody::PoseVertices(const mjModel* m, const mjData* d) {
  const double h = m->opt.timestep;
  const std::size_t count = binding_.vertex_bodies.size();
  const double* first = d->flexvert_xpos + 3 * m->flex_vertadr[binding_.flex];
  problem_.start.assign(first, first + 3 * count);
  problem_.guess.resize(3 * count);
  problem_.target.resize(3 * count);
  rates_.assign(d->qvel, d->qvel + m->nv);
  Accumulate(h, acceleration_, rates_);
  for (std::size_t v = 0; v < count; ++v) {
    const int body = binding_.vertex_bodies[v];
    const Vec3d start = At(problem_.start, v);
    Set(problem_.guess, v,
        start + h * PointMotion(m, d, body, start, d->qvel).linear);
    Set(problem_.target, v,
        start + h * PointMotion(m, d, body, start, rates_.data()).linear);
  }
}

// The pins' compliance is J N⁻¹ Jᵀ. With N = L Lᵀ, the modes are the columns of
// J L⁻ᵀ = J N⁻¹ L.
void SoftBody::PoseCarrier(const mjModel* m, const mjData* d) {
  const std::vector<int>& dofs = binding_.carrier_dofs;
  const std::vector<int>& pins = solver_->mesh().pins;
  const int count = static_cast<int>(dofs.size());
  const double h = m->opt.timestep;
  Carrier& carrier = problem_.carrier;
  carrier.modes.resize(3 * pins.size() * count);
  carrier.guess.assign(count, 0);
  std::ranges::fill(rates_, 0);
  for (int k = 0; k < count; ++k) {
    unit_.assign(count, 0);
    for (int j = k; j < count; ++j) {
      unit_[j] = inertia_[j * count + k];
      // The guess undoes the carrier's acceleration: z = −h² Lᵀ a.
      carrier.guess[k] -= h * h * unit_[j] * acceleration_[dofs[j]];
    }
    mju_cholSolve(unit_.data(), inertia_.data(), unit_.data(), count);
    for (int j = 0; j < count; ++j) rates_[dofs[j]] = unit_[j];
    for (std::size_t p = 0; p < pins.size(); ++p) {
      Set(Row(carrier.modes, k, 3 * pins.size()), p,
          PointMotion(m, d, binding_.vertex_bodies[pins[p]],
                      At(problem_.start, pins[p]), rates_.data())
              .linear);
    }
  }

  // Scaled so that z is in metres, and its residual in newtons.
  double largest = 0;
  for (const double entry : carrier.modes) {
    largest = std::max(largest, std::abs(entry));
  }
  if (largest < mjMINVAL) largest = 1;
  carrier.mass = 1 / (largest * largest);
  for (double& entry : carrier.modes) entry /= largest;
  for (double& entry : carrier.guess) entry *= largest;
}

void SoftBody::PoseObstacles(const mjModel* m, const mjData* d) {
  const double h = m->opt.timestep;
  problem_.contact = config_.contact;
  problem_.contact.radius = m->flex_radius[binding_.flex];
  problem_.obstacles.clear();
  for (const int geom : binding_.obstacle_geoms) {
    const Pose<double> start{LoadVec3(d->geom_xpos + 3 * geom),
                             {Mat3::Load(d->geom_xmat + 9 * geom), {}}};
    const Spatiald motion =
        PointMotion(m, d, m->geom_bodyid[geom], start.position, d->qvel);
    problem_.obstacles.push_back(
        {.shape = ShapeOf(m->geom_type[geom]),
         .size = LoadVec3(m->geom_size + 3 * geom),
         .friction = MixedFriction(m, binding_.flex, geom),
         .start = start,
         .end = {start.position + h * motion.linear,
                 RotationExp(h * motion.angular) * start.rotation}});
  }
}

}  // namespace mjgrad::soft
