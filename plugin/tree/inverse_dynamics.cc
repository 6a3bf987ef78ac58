#include "plugin/tree/inverse_dynamics.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <ranges>
#include <span>
#include <vector>

#include "plugin/math/lanes.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/body_inertia.h"
#include "plugin/tree/composite_bodies.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

const double* CopyValues(std::span<const Var> from, std::vector<double>& to) {
  to.clear();
  for (const Var& x : from) to.push_back(x.value);
  return from.empty() ? nullptr : to.data();
}

// factor × δ(f, τ), where f = mass × the COM's acceleration and
// τ = I α + ω × I ω + com × f, a column for each parameter.
Spatialv WrenchTangent(const TracedModel& model, const mjData* d, int body,
                       const Spatiald& velocity, const Spatiald& acceleration,
                       const Vec3v& gravity, double factor) {
  const mjModel* m = model.m();
  const double mass = m->body_mass[body];
  const Mat3 rotation = Mat3::Load(d->xmat + 9 * body);
  const Vec3d com = LoadVec3(d->xipos + 3 * body) - Origin(m, d, body);
  const Vec3d& omega = velocity.angular;
  const Vec3d& alpha = acceleration.angular;
  const Vec3d com_acceleration =
      acceleration.linear + Cross(alpha, com) +
      Cross(omega, velocity.linear + Cross(omega, com));

  struct Column {
    Term input;
    std::array<double, 6> wrench;
  };
  std::array<Column, 13> columns;
  Column* end = columns.data();
  const auto add = [&](const Var& input, const Vec3d& force,
                       const Vec3d& torque) {
    if (!input.active()) return;
    end->input = Partial(factor, input);
    Store(torque + Cross(com, force), end->wrench.data());
    Store(force, &end++->wrench[3]);
  };
  add(model.Tangent(ModelField::kBodyMass, body), com_acceleration, {});
  std::array<Vec3d, 3> axes;
  for (int i = 0; i < 3; ++i) {
    Vec3d unit;
    unit[i] = 1;
    axes[i] = rotation * unit;
    add(model.Tangent(ModelField::kBodyCom, 3 * body + i),
        mass * (Cross(alpha, axes[i]) + Cross(omega, Cross(omega, axes[i]))),
        mass * Cross(axes[i], com_acceleration));
    add(gravity[i], -mass * unit, {});
  }
  // The torque of the tensor eᵢ eⱼᵀ.
  const auto torque = [&](int i, int j) {
    return Dot(axes[j], alpha) * axes[i] +
           Dot(axes[j], omega) * Cross(omega, axes[i]);
  };
  for (int i = 0; i < 3; ++i) {
    add(model.Tangent(ModelField::kBodyInertia, 6 * body + i), {},
        torque(i, i));
    for (int j = i + 1; j < 3; ++j) {
      add(model.Tangent(ModelField::kBodyInertia, 6 * body + 2 + i + j), {},
          torque(i, j) + torque(j, i));
    }
  }
  Tape& tape = Tape::Current();
  Spatialv wrench;
  for (int k = 0; k < 6; ++k) {
    Term* out = tape.Open(columns.size());
    for (const Column& column : std::span(columns.data(), end)) {
      out = Append(out, {column.wrench[k] * column.input.coefficient,
                         column.input.slot});
    }
    wrench[k] = {0, {1, tape.Close(out)}};
  }
  return wrench;
}

}  // namespace

void InverseDynamics::FindResponses(const AxisTree& tree) {
  for (int i = 1; i < tree.size(); ++i) {
    const Spatiald by_chi = subtrees_[i].inertia * tree[i].motion;
    const Vec3d by_psi = subtrees_[i].coriolis.TransposeTimes(tree[i].motion);
    for (int k = 0; k < 6; ++k) RowOf(kByChi + k)[i] = by_chi[k];
    for (int k = 0; k < 3; ++k) RowOf(kByPsi + k)[i] = by_psi[k];
  }
}

void InverseDynamics::SetNudge(int axis, const Nudge& nudge,
                               const Spatiald& wrench) {
  Nudge& kept = nudges_[axis];
  kept.input.coefficient = nudge.input.coefficient;
  kept.input.slot = nudge.input.slot;
  for (int k = 0; k < 3; ++k) kept.psi[k] = nudge.psi[k];
  for (int k = 0; k < 6; ++k) {
    kept.chi[k] = nudge.chi[k];
    RowOf(kWrench + k)[axis] = wrench[k];
  }
}

void InverseDynamics::FindPositionNudges(const Kinematics& kinematics) {
  const AxisTree& tree = kinematics.tree();
  for (int j = 1; j < tree.size(); ++j) {
    const Axis& axis = tree[j];
    const CompositeBodies::Composite& subtree = subtrees_[j];
    Nudge nudge = {Partial(1, kinematics.Coordinate(j)),
                   {},
                   CrossMotion(sweep_[axis.base].acceleration, axis.motion)};
    // The axes before j do not turn with the subtree, so they see its wrench
    // turn.
    Spatiald wrench = CrossForce(axis.motion, subtree.wrench);
    if (sweep_.moving()) {
      const Spatiald& base = sweep_[axis.base].velocity;
      const Spatiald psi = CrossMotion(base, axis.motion);
      nudge.psi = psi.angular;
      nudge.chi += CrossMotion(base, psi);
      wrench += subtree.coriolis * psi;
    }
    SetNudge(j, nudge, wrench + subtree.inertia * nudge.chi);
  }
}

void InverseDynamics::FindRateNudges(const AxisTree& tree,
                                     std::span<const Var> rates,
                                     bool velocities) {
  for (int j = 1; j < tree.size(); ++j) {
    const Axis& axis = tree[j];
    const CompositeBodies::Composite& subtree = subtrees_[j];
    const Term input = axis.dof >= 0 ? Partial(1, rates[axis.dof]) : Term{};
    if (!velocities) {
      SetNudge(j, {input, {}, axis.motion}, subtree.inertia * axis.motion);
      continue;
    }
    const Spatiald chi = CrossMotion(
        sweep_[axis.base].velocity + sweep_[axis.tip].velocity, axis.motion);
    SetNudge(j, {input, axis.motion.angular, chi},
             subtree.inertia * chi + subtree.coriolis * axis.motion);
  }
}

// Sᵢᵀ (I χⱼ + B ψⱼ), for the axes i of j's group and those that it carries.
// What spills beyond them is overwritten by the next axis at j's depth, or not
// read.
void InverseDynamics::FindSlopesByCarriers(const AxisTree& tree) {
  for (int j = 1; j < tree.size(); ++j) {
    const Axis& axis = tree[j];
    const Nudge& nudge = nudges_[j];
    const int first = j + 1 - (axis.depth - tree[axis.base].depth);
    for (int i = first; i < axis.end; i += kLanes) {
      Lanes sum = {};
      for (int k = 0; k < 3; ++k) {
        sum += nudge.chi[k] * *AsLanes(RowOf(kByChi + k) + i) +
               nudge.chi[3 + k] * *AsLanes(RowOf(kByChi + 3 + k) + i) +
               nudge.psi[k] * *AsLanes(RowOf(kByPsi + k) + i);
      }
      *AsLanes(RowOf(kSlopes + axis.depth) + i) = sum;
    }
  }
}

// Each kind of input gets slots of its own, which a Jacobian's other columns
// skip.
void InverseDynamics::AddNudges(double factor, const AxisTree& tree,
                                std::span<Sum> forces) {
  FindSlopesByCarriers(tree);
  Tape& tape = Tape::Current();
  const Nudge* const nudges = nudges_.data();
  Term* const carriers = carriers_.data();
  double* const carried = RowOf(kSlopes);  // No axis has depth 0.
  const std::ptrdiff_t stride = stride_;
  for (int i = 1; i < tree.size(); ++i) {
    const Axis& axis = tree[i];
    const int tip = axis.tip;
    const int end = axis.end;
    const int depth = tree[tip].depth;
    for (int j = i; j <= tip; ++j) carriers[tree[j].depth] = nudges[j].input;
    if (axis.dof < 0) continue;
    for (int j = tip + 1; j < end; j += kLanes) {
      Lanes sum = {};
      for (int k = 0; k < 6; ++k)
        sum += axis.motion[k] * *AsLanes(RowOf(kWrench + k) + j);
      *AsLanes(carried + j) = sum;
    }
    Term* out = tape.Open(depth + end - tip);
    const auto add = [&out](double slope, const Term& input) {
      out = Append(out, {slope * input.coefficient, input.slot});
    };
    for (int k = 1; k <= depth; ++k) add(carried[k * stride + i], carriers[k]);
    for (int j = tip + 1; j < end; ++j) add(carried[j], nudges[j].input);
    forces[axis.dof].AddTangent(factor, {0, {1, tape.Close(out)}});
  }
}

// The change of each body's wrench by its inertial parameters and by gravity,
// at fixed motion.
void InverseDynamics::AddParameterWrenches(double factor,
                                           const Kinematics& kinematics,
                                           const Vec3v& gravity,
                                           ForceSum& forces) const {
  const mjModel* m = kinematics.m();
  const mjData* d = kinematics.d();
  for (int body = 1; body < m->nbody; ++body) {
    if (!IsActive(gravity) &&
        !BodyInertia::IsActive(kinematics.model(), body)) {
      continue;
    }
    const int axis = kinematics.tree().OfBody(body);
    forces.AddWrench(
        body, WrenchTangent(kinematics.model(), d, body, sweep_[axis].velocity,
                            sweep_[axis].acceleration, gravity, factor));
  }
}

void InverseDynamics::Add(double factor, Kinematics& kinematics,
                          std::span<const Var> qvel, std::span<const Var> qacc,
                          const Vec3v& gravity, ForceSum& forces) {
  const AxisTree& tree = kinematics.tree();
  sweep_.Run(tree, CopyValues(qvel, qvel_), CopyValues(qacc, qacc_),
             Value(gravity));
  subtrees_.Sum(kinematics.d(), tree, sweep_, 1,
                static_cast<int>(kinematics.m()->nbody));
  for (int i = 1; i < tree.size(); ++i) {
    if (tree[i].dof < 0) continue;
    forces.dofs()[tree[i].dof].Add(factor *
                                   Dot(tree[i].motion, subtrees_[i].wrench));
  }
  const int depth =
      std::ranges::max(tree.axes() | std::views::transform(&Axis::depth));
  nudges_.resize(tree.size());
  carriers_.resize(depth + 1);
  stride_ = tree.size() + kLanes;
  table_.resize((kSlopes + depth + 1) * stride_);
  RunWide([&] { FindResponses(tree); });
  const auto add_nudges = [&] {
    RunWide([&] { AddNudges(factor, tree, forces.dofs()); });
  };
  if (kinematics.displaced()) {
    RunWide([&] { FindPositionNudges(kinematics); });
    add_nudges();
  }
  for (const bool velocities : {true, false}) {
    const std::span<const Var> rates = velocities ? qvel : qacc;
    if (std::ranges::none_of(rates, &Var::active)) continue;
    RunWide([&] { FindRateNudges(tree, rates, velocities); });
    add_nudges();
  }
  if (kinematics.model().has_inputs()) {
    AddParameterWrenches(factor, kinematics, gravity, forces);
  }
}

}  // namespace mjgrad
