#include "plugin/smoothing/boundary_law.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>

#include "plugin/laws/soft_constraint.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/contact_forces.h"

namespace mjgrad {
namespace {

// The sum of the two bodies' inverse weights for translation, in 1/kg.
double ContactInverseWeight(const mjModel* m, const mjContact& contact) {
  return m->body_invweight0[2 * m->geom_bodyid[contact.geom[0]]] +
         m->body_invweight0[2 * m->geom_bodyid[contact.geom[1]]];
}

}  // namespace

BoundaryLaw::BoundaryLaw(const mjModel* m, const double* solref,
                         const double* solimp, double inverse_weight)
    : solref_(LoadConstants<mjNREF>(solref)),
      solimp_(LoadConstants<mjNIMP>(solimp)),
      min_time_constant_(MinTimeConstant(m)),
      inverse_weight_(inverse_weight),
      damping_(
          Softness::Of(solref_, solimp_, 0, min_time_constant_).damping.value),
      friction_damping_(damping_) {}

BoundaryLaw::BoundaryLaw(const mjModel* m, const mjContact& contact)
    : BoundaryLaw(m, contact.solref, contact.solimp,
                  ContactInverseWeight(m, contact)) {
  size_ = contact.dim;
  pyramidal_ = size_ > 1 && m->opt.cone == mjCONE_PYRAMIDAL;
  std::copy_n(contact.friction, size_ - 1, friction_.begin() + 1);
  mu_squared_ =
      friction_[1] * friction_[1] / std::max(m->opt.impratio, mjMINVAL);
  if (!pyramidal_ &&
      (contact.solreffriction[0] != 0 || contact.solreffriction[1] != 0)) {
    friction_damping_ =
        Softness::Of(LoadConstants<mjNREF>(contact.solreffriction), solimp_, 0,
                     min_time_constant_)
            .damping.value;
  }
}

BoundaryLaw::Depth BoundaryLaw::At(double gap) const {
  // A function of one variable only rescales its tangent, and needs no tape.
  const Var violation = Var::Input(gap, 0);
  const Softness softness =
      Softness::Of(solref_, solimp_, violation, min_time_constant_);
  const double edge_factor =
      pyramidal_ ? 2 * mu_squared_ * (1 + friction_[1] * friction_[1]) : 1;
  const Var spring = softness.stiffness * violation;
  const Var regularizer = softness.Regularizer(edge_factor * inverse_weight_);
  return {spring.value, spring.scale, softness.stiffness.value,
          regularizer.value, regularizer.scale};
}

double BoundaryLaw::Slip(const FrameVector& residual) const {
  double squared = 0;
  for (int k = 1; k < size_; ++k) {
    squared += friction_[k] * residual[k] * friction_[k] * residual[k];
  }
  return std::sqrt(squared);
}

double BoundaryLaw::Violation(const FrameVector& residual) const {
  return std::max(Slip(residual) - residual[0], 0.0);
}

// Each edge r₀ ± μₖ rₖ that is negative costs weight × edge² / 2.
void BoundaryLaw::AddPyramid(const FrameVector& residual, double weight,
                             BoundaryForce& result) const {
  for (int k = 1; k < size_; ++k) {
    for (const double mu : {friction_[k], -friction_[k]}) {
      const double edge = residual[0] + mu * residual[k];
      if (edge >= 0) continue;
      result.cost += weight * edge * edge / 2;
      result.force[0] -= weight * edge;
      result.force[k] -= weight * edge * mu;
      result.curvature[0][0] += weight;
      result.curvature[k][0] = result.curvature[0][k] += weight * mu;
      result.curvature[k][k] += weight * mu * mu;
    }
  }
}

void BoundaryLaw::AddCone(const FrameVector& residual, double weight,
                          BoundaryForce& result) const {
  const double slip = Slip(residual);
  if (residual[0] >= slip) return;
  if (mu_squared_ * residual[0] + slip <= 0) {  // It sticks.
    for (int k = 0; k < size_; ++k) {
      const double stiffness =
          k == 0 ? weight : weight * friction_[k] * friction_[k] / mu_squared_;
      result.cost += stiffness * residual[k] * residual[k] / 2;
      result.force[k] = -stiffness * residual[k];
      result.curvature[k][k] = stiffness;
    }
    return;
  }
  // It slips, at the cost stiffness × excess² / 2.
  const double stiffness = weight / (1 + mu_squared_);
  const double excess = slip - residual[0];
  FrameVector gradient = {-1};  // Of the excess.
  for (int k = 1; k < size_; ++k) {
    gradient[k] = friction_[k] * friction_[k] * residual[k] / slip;
  }
  result.cost = stiffness * excess * excess / 2;
  for (int i = 0; i < size_; ++i) {
    result.force[i] = -stiffness * excess * gradient[i];
    for (int j = 0; j < size_; ++j) {
      const double product = gradient[i] * gradient[j];
      const double diagonal = i == j ? friction_[i] * friction_[i] : 0;
      const double bend = i > 0 && j > 0 ? (diagonal - product) / slip : 0;
      result.curvature[i][j] = stiffness * (product + excess * bend);
    }
  }
}

BoundaryForce BoundaryLaw::Force(FrameVector residual,
                                 const Depth& depth) const {
  residual[0] += depth.spring;
  BoundaryForce result;
  if (pyramidal_) {
    AddPyramid(residual, 1 / depth.regularizer, result);
  } else {
    AddCone(residual, 1 / depth.regularizer, result);
  }
  return result;
}

}  // namespace mjgrad
