#include "plugin/traced_step/contact_forces.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "plugin/laws/soft_constraint.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// Along the normal and the two tangents, then about them.
using Components = std::array<Var, 6>;

Components Resolve(const TracedContact& contact, int dim,
                   const Spatialv& twist) {
  Components components;
  for (int k = 0; k < dim; ++k) {
    components[k] =
        Dot(contact.frame[k % 3], k < 3 ? twist.linear : twist.angular);
  }
  return components;
}

// J w, for the field of w.
Components RelativeMotion(const TracedContact& contact, int dim,
                          MotionField& field) {
  const auto [first, second] = contact.body;
  Spatialv twist;
  twist.linear = field.AtPoint(second, contact.position) -
                 field.AtPoint(first, contact.position);
  if (dim > 3)
    twist.angular = field.OfBody(second).angular - field.OfBody(first).angular;
  return Resolve(contact, dim, twist);
}

// J a − aref in the contact's frame, without adhesion.
Components Residuals(Stage& stage, const mjContact& engine,
                     const TracedContact& contact, const Softness& softness,
                     const Var& friction_damping, const Var& violation,
                     ContactMotion& motion) {
  const int dim = engine.dim;
  const bool has_surface = stage.m()->flg_surfacevel;
  const bool one_damping = friction_damping.value == softness.damping.value &&
                           !friction_damping.active();
  MotionField* damped =
      one_damping && !has_surface ? motion.Damped(softness.damping) : nullptr;
  Components residuals = RelativeMotion(
      contact, dim, damped != nullptr ? *damped : motion.acceleration());
  residuals[0] = MultiplyAdd(residuals[0], softness.stiffness, violation);
  if (damped != nullptr) return residuals;

  Components velocity = RelativeMotion(contact, dim, stage.velocity());
  if (has_surface) {
    // It drives sliding and spinning only.
    const Components surface =
        Resolve(contact, dim, SurfaceVelocity(stage, engine, contact));
    for (int k = 1; k < 4; ++k) velocity[k] += surface[k];
  }
  for (int k = 0; k < dim; ++k) {
    residuals[k] =
        MultiplyAdd(residuals[k], k == 0 ? softness.damping : friction_damping,
                    velocity[k]);
  }
  return residuals;
}

bool HasOwnFrictionDamping(const mjModel* m, const mjContact& engine) {
  return m->opt.cone == mjCONE_ELLIPTIC &&
         (engine.solreffriction[0] != 0 || engine.solreffriction[1] != 0);
}

}  // namespace

Var FrictionDamping(const mjModel* m, const mjContact& engine,
                    const ContactParameters& parameters) {
  return Softness::Of(HasOwnFrictionDamping(m, engine)
                          ? LoadConstants<mjNREF>(engine.solreffriction)
                          : parameters.solref,
                      parameters.solimp, 0, MinTimeConstant(m))
      .damping;
}

void ContactMotion::Reset(Stage& stage, std::span<const Var> qacc) {
  stage_ = &stage;
  acceleration_.Reset(stage.kinematics(), qacc);
  damping_.reset();
}

MotionField* ContactMotion::Damped(const Var& damping) {
  if (damping.active()) return nullptr;
  if (!damping_.has_value()) {
    damping_ = damping.value;
    const std::span<const Var> qacc = acceleration_.rates();
    rates_.resize(qacc.size());
    for (std::size_t i = 0; i < qacc.size(); ++i) {
      rates_[i] = qacc[i] + damping.value * stage_->qvel()[i];
    }
    damped_.Reset(stage_->kinematics(), rates_);
  }
  return damping_ == damping.value ? &damped_ : nullptr;
}

Spatialv SurfaceVelocity(Stage& stage, const mjContact& engine,
                         const TracedContact& contact) {
  Spatialv relative;
  for (int side = 0; side < 2; ++side) {
    const double* local = stage.m()->geom_surfacevel + 6 * engine.geom[side];
    const double sign = side == 0 ? -1 : 1;
    const Pose<Var>& pose = stage.kinematics().GeomPose(engine.geom[side]);
    const Vec3v spin = pose.rotation * (sign * LoadVec3(local + 3));
    relative += {spin, AddCross(pose.rotation * (sign * LoadVec3(local)), spin,
                                contact.position - pose.position)};
  }
  return relative;
}

void TraceContactRows(Stage& stage, int index,
                      const ContactParameters& parameters,
                      ContactMotion& motion, std::span<Var> forces) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const mjContact& engine = d->contact[index];
  const TracedContact& contact = stage.Contact(index);
  const int first_row = engine.efc_address;
  const int num_rows = RowCount(m, engine);
  const bool pyramidal = engine.dim > 1 && m->opt.cone == mjCONE_PYRAMIDAL;
  const std::array<Var, 5>& friction = parameters.friction;

  const Var violation = contact.distance - engine.includemargin;
  const Softness softness = Softness::Of(parameters.solref, parameters.solimp,
                                         violation, MinTimeConstant(m));
  const Var friction_damping = HasOwnFrictionDamping(m, engine)
                                   ? FrictionDamping(m, engine, parameters)
                                   : softness.damping;
  const Components components = Residuals(stage, engine, contact, softness,
                                          friction_damping, violation, motion);

  const Var weight =
      stage.model().Get(ModelField::kBodyInvWeight, 2 * contact.body[0]) +
      stage.model().Get(ModelField::kBodyInvWeight, 2 * contact.body[1]);
  const Var mu = friction[0] / std::sqrt(std::max(m->opt.impratio, mjMINVAL));
  const Var regularizer =
      pyramidal
          ? softness.Regularizer(weight * (1 + friction[0] * friction[0])) *
                (2 * mu * mu)
          : softness.Regularizer(weight);
  stage.Expect(regularizer, d->efc_R[first_row], 0, mjOBJ_GEOM, engine.geom[1],
               "contact R");

  // Adhesion shifts the normal row, or all edges of a pyramid equally.
  const Var normal = components[0] - regularizer * (engine.adhesion /
                                                    (pyramidal ? num_rows : 1));
  std::array<Var, 10> residuals;
  for (int row = 0; row < num_rows; ++row) {
    Var residual = row == 0 ? normal : components[row % 6];
    if (pyramidal) {
      if (d->efc_state[first_row + row] == mjCNSTRSTATE_SATISFIED) continue;
      const Var& coefficient = friction[row / 2];
      residual = MultiplyAdd(normal, row % 2 == 0 ? coefficient : -coefficient,
                             components[1 + row / 2]);
    }
    const double engines = stage.simulator().row_residuals()[first_row + row];
    stage.Expect(residual, engines,
                 1 + std::abs(d->efc_aref[first_row + row]) +
                     1e-3 * softness.stiffness.value,
                 mjOBJ_GEOM, engine.geom[1], "contact acceleration");
    residuals[row] = WithValue(engines, residual);
  }

  if (d->efc_state[first_row] == mjCNSTRSTATE_CONE) {
    SlippingConeForces(std::span(residuals).first(num_rows), regularizer,
                       friction, mu, forces);
    return;
  }
  for (int row = 0; row < num_rows; ++row) {
    // An elliptic cone's friction rows have R₀ μ² / frictionₖ².
    const Var ratio = pyramidal || row == 0 ? Var(1) : friction[row - 1] / mu;
    forces[row] = -residuals[row] * (ratio * ratio) / regularizer;
  }
}

std::array<Var, 6> ResolveRowForces(int dim,
                                    const ContactParameters& parameters,
                                    std::span<const Var> forces) {
  Components local;
  if (std::ssize(forces) == dim) {
    std::ranges::copy(forces, local.begin());
  } else {
    Sum normal;
    for (const Var& force : forces) normal.Add(force);
    local[0] = normal.Total();
    for (int k = 1; k < dim; ++k) {
      local[k] =
          parameters.friction[k - 1] * (forces[2 * k - 2] - forces[2 * k - 1]);
    }
  }
  return local;
}

Spatialv ContactWrench(Stage& stage, int index,
                       const ContactParameters& parameters,
                       std::span<const Var> forces) {
  const int dim = stage.d()->contact[index].dim;
  const Components local = ResolveRowForces(dim, parameters, forces);
  const std::array<Vec3v, 3>& frame = stage.Contact(index).frame;
  Spatialv wrench;
  for (int i = 0; i < 3; ++i) {
    const Vec3v column = {frame[0][i], frame[1][i], frame[2][i]};
    wrench.linear[i] = Dot(column, Vec3v(local[0], local[1], local[2]));
    if (dim > 3)
      wrench.angular[i] = Dot(column, Vec3v(local[3], local[4], local[5]));
  }
  return wrench;
}

}  // namespace mjgrad
