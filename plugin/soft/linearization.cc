// With D = M/h², the elastic tangent e(δx) = −K δx + (∂f/∂θ) δθ, and each
// contact's drive u (the tangent of its penalty force at fixed x, or of its
// anchor):
//
//   x̂  = δy on pins, u on frozen vertices, and zero elsewhere
//   δx = x̂ + Q H⁻¹ Qᵀ (D δy + e(x̂) + u on penalty contacts)
//   δf = D (δx − δy) on free vertices, and e(δx) on pins
//
// A contact's force changes by u + (∂c/∂x) δx under the penalty, and by
// δf − e(δx) when frozen. ApplyTranspose runs these lines backward.

#include "plugin/soft/linearization.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/constant_matrix.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/elasticity.h"
#include "plugin/soft/field.h"
#include "plugin/soft/hessian.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

void Linearization::Reset(const Problem& problem,
                          std::span<const double> positions,
                          std::span<const Touch> touches,
                          const Unknowns& unknowns, Elasticity& elasticity,
                          const LinearSolver& linear_solver) {
  layout_ = Layout(unknowns.mesh(), problem);
  linear_solver_ = linear_solver;
  frozen_ = problem.contact.model == ContactModel::kComplementarity;
  hessian_.unknowns = unknowns;
  elasticity.FindStiffness(hessian_.stiffness);
  elasticity.FindSensitivities(sensitivities_);
  contacts_.clear();
  hessian_.contacts.clear();
  for (const Touch& touch : touches) {
    const ContactPair pair{problem.contact, problem.obstacles[touch.obstacle],
                           At(problem.start, touch.vertex),
                           At(positions, touch.vertex)};
    contacts_.push_back({touch, pair.start - pair.obstacle.start.position,
                         DifferentiateContact(pair)});
    if (frozen_) continue;
    hessian_.contacts.push_back(
        {touch.vertex, -1 * contacts_.back().slopes.by_end});
  }
  for (Field* field : {&motion_, &elastic_, &load_, &response_}) {
    field->resize(layout_.field_size());
  }
  contact_weights_.resize(contacts_.size());
  right_.resize(unknowns.size());
  solution_.resize(unknowns.size());
}

Vec3d Linearization::Drive(const Contact& contact,
                           std::span<const double> inputs) const {
  const auto obstacle =
      inputs.subspan(layout_.obstacle(contact.touch.obstacle));
  Vec3d drive = contact.slopes.by_start *
                At(inputs.subspan(layout_.start()), contact.touch.vertex);
  for (int k = 0; k < 4; ++k) {
    drive += contact.slopes.by_obstacle[k] * At(obstacle, k);
  }
  return drive;
}

void Linearization::DriveTranspose(const Contact& contact, const Vec3d& weight,
                                   std::span<double> inputs) const {
  const auto obstacle =
      inputs.subspan(layout_.obstacle(contact.touch.obstacle));
  Add(inputs.subspan(layout_.start()), contact.touch.vertex,
      contact.slopes.by_start.Transposed() * weight);
  for (int k = 0; k < 4; ++k) {
    Add(obstacle, k, contact.slopes.by_obstacle[k].Transposed() * weight);
  }
}

// elastic_ = e(motion_).
void Linearization::FindElasticForce(std::span<const double> inputs) {
  hessian_.stiffness.Multiply(hessian_.unknowns.mesh(), motion_, elastic_);
  for (double& entry : elastic_) entry = -entry;
  for (int k = 0; k < layout_.num_parameters(); ++k) {
    Accumulate(inputs[layout_.young() + k],
               Row(sensitivities_, k, elastic_.size()), elastic_);
  }
}

// response_ = Q H⁻¹ Qᵀ load_.
absl::Status Linearization::SolveForLoad() {
  hessian_.unknowns.Reduce(load_, right_);
  // The solve squares its vectors, so it gets one of size near 1. Scaling by a
  // power of two is exact.
  const double size = mju_L1(right_.data(), static_cast<int>(right_.size()));
  const int exponent = std::isnormal(size) ? std::ilogb(size) : 0;
  for (double& entry : right_) entry = std::ldexp(entry, -exponent);
  const LinearOutcome outcome =
      linear_solver_(hessian_, right_, {tolerance_, false}, solution_);
  if (!outcome.converged || !std::isfinite(size)) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "the derivative's solve failed after %d iterations: a vector is not "
        "finite, or the body is buckling; for the latter, lower the timestep",
        outcome.iterations));
  }
  for (double& entry : solution_) entry = std::ldexp(entry, exponent);
  hessian_.unknowns.Expand(solution_, response_);
  return absl::OkStatus();
}

absl::Status Linearization::Apply(std::span<const double> inputs,
                                  std::span<double> outputs) {
  const ConstantMatrix& matrix = hessian_.unknowns.matrix();
  const Mesh& mesh = matrix.mesh();
  const auto target = inputs.subspan(Layout::target());

  std::ranges::fill(motion_, 0);
  std::ranges::fill(load_, 0);
  for (const int pin : mesh.pins) Set(motion_, pin, At(target, pin));
  for (const Contact& contact : contacts_) {
    Add(frozen_ ? motion_ : load_, contact.touch.vertex,
        Drive(contact, inputs));
  }
  FindElasticForce(inputs);
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    Add(load_, v, At(elastic_, v) + matrix.inertia(v) * At(target, v));
  }
  MJGRAD_RETURN_IF_ERROR(SolveForLoad());
  Accumulate(1, response_, motion_);

  FindElasticForce(inputs);
  std::ranges::fill(outputs, 0);
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    Set(outputs, v,
        mesh.pinned(v) ? At(elastic_, v)
                       : matrix.inertia(v) * (At(motion_, v) - At(target, v)));
  }
  for (const Contact& contact : contacts_) {
    const auto& [v, obstacle, force] = contact.touch;
    const Vec3d change = frozen_ ? At(outputs, v) - At(elastic_, v)
                                 : Drive(contact, inputs) +
                                       contact.slopes.by_end * At(motion_, v);
    const Vec3d arm_change = At(inputs.subspan(layout_.start()), v) -
                             At(inputs.subspan(layout_.obstacle(obstacle)), 0);
    const auto wrench = outputs.subspan(layout_.wrench(obstacle));
    Add(wrench, 0, -Cross(contact.arm, change) - Cross(arm_change, force));
    Add(wrench, 1, -change);
  }
  return absl::OkStatus();
}

// Here each buffer holds the adjoint of what it holds in Apply.
absl::Status Linearization::ApplyTranspose(std::span<const double> outputs,
                                           std::span<double> inputs) {
  const ConstantMatrix& matrix = hessian_.unknowns.matrix();
  const Mesh& mesh = matrix.mesh();
  const auto target = inputs.subspan(Layout::target());
  std::ranges::fill(inputs, 0);
  std::ranges::fill(elastic_, 0);
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    if (mesh.pinned(v)) Set(elastic_, v, At(outputs, v));
    Set(motion_, v, matrix.inertia(v) * At(outputs, v));
    Set(target, v, -At(motion_, v));
  }
  for (std::size_t c = 0; c < contacts_.size(); ++c) {
    const Contact& contact = contacts_[c];
    const auto& [v, obstacle, force] = contact.touch;
    const auto wrench = outputs.subspan(layout_.wrench(obstacle));
    const Vec3d arm_weight = Cross(At(wrench, 0), force);
    Add(inputs.subspan(layout_.start()), v, arm_weight);
    Add(inputs.subspan(layout_.obstacle(obstacle)), 0, -arm_weight);
    const Vec3d weight = Cross(contact.arm, At(wrench, 0)) - At(wrench, 1);
    contact_weights_[c] = weight;
    if (frozen_) {
      Add(motion_, v, matrix.inertia(v) * weight);
      Add(target, v, -matrix.inertia(v) * weight);
      Add(elastic_, v, -weight);
    } else {
      Add(motion_, v, contact.slopes.by_end.Transposed() * weight);
    }
  }

  hessian_.stiffness.Multiply(mesh, elastic_, load_);
  for (std::size_t i = 0; i < load_.size(); ++i) {
    load_[i] = motion_[i] - load_[i];
  }
  MJGRAD_RETURN_IF_ERROR(SolveForLoad());

  // Both uses of e, before and after the solve, are undone at once.
  Accumulate(1, response_, elastic_);
  hessian_.stiffness.Multiply(mesh, elastic_, load_);
  Accumulate(-1, load_, motion_);
  for (int k = 0; k < layout_.num_parameters(); ++k) {
    inputs[layout_.young() + k] =
        Inner(elastic_, Row(sensitivities_, k, elastic_.size()));
  }
  for (int v = 0; v < mesh.num_vertices(); ++v) {
    Add(target, v,
        mesh.pinned(v) ? At(motion_, v) : matrix.inertia(v) * At(response_, v));
  }
  for (std::size_t c = 0; c < contacts_.size(); ++c) {
    const int v = contacts_[c].touch.vertex;
    DriveTranspose(
        contacts_[c],
        frozen_ ? At(motion_, v) : contact_weights_[c] + At(response_, v),
        inputs);
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::soft
