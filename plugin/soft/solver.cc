#include "plugin/soft/solver.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/constant_matrix.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/field.h"
#include "plugin/soft/hessian.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"

namespace mjgrad::soft {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// In mean edge lengths: the gap within which a vertex starts out frozen, and
// the spread of depths that are frozen together.
constexpr double kTouchingGap = 1e-3;
constexpr double kLayerThickness = 0.5;

}  // namespace

Solver::Solver(std::shared_ptr<const Mesh> mesh, int num_threads)
    : mesh_(std::move(mesh)), elasticity_(*mesh_, num_threads) {}

absl::Status Solver::Solve(const Problem& problem,
                           const SolverOptions& options) {
  summary_ = {};
  problem_ = problem;
  linear_solver_ = options.linear_solver;
  MJGRAD_RETURN_IF_ERROR(FitMatrix());
  StartSearch();
  const bool freezes = problem.contact.model == ContactModel::kComplementarity;
  if (freezes) FreezeTouching();
  do {
    ApplyFrozen();
    Minimize(options);
  } while (freezes && ReviseFrozen());
  FindForces();
  return absl::OkStatus();
}

absl::Status Solver::FitMatrix() {
  if (matrix_ != nullptr && matrix_->material() == problem_.material &&
      matrix_->timestep() == problem_.timestep) {
    return absl::OkStatus();
  }
  MJGRAD_RETURN_IF_ERROR(CheckMaterial(problem_.material));
  if (!(problem_.timestep > 0)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the timestep is %g; it must be positive", problem_.timestep));
  }
  auto matrix =
      ConstantMatrix::Factor(mesh_, problem_.material, problem_.timestep);
  MJGRAD_RETURN_IF_ERROR(matrix.status());
  matrix_ = *std::move(matrix);
  columns_.clear();
  ++num_factorizations_;
  return absl::OkStatus();
}

void Solver::StartSearch() {
  const int num_vertices = mesh_->num_vertices();
  origin_ = At(problem_.guess, num_vertices / 2);
  for (Field* field : {&problem_.start, &problem_.target, &problem_.guess}) {
    for (int v = 0; v < num_vertices; ++v) Add(*field, v, -origin_);
  }
  for (Obstacle& obstacle : problem_.obstacles) {
    obstacle.start.position -= origin_;
    obstacle.end.position -= origin_;
  }

  x_ = problem_.guess;
  z_ = problem_.carrier.guess;
  const std::size_t num_pins = mesh_->pins.size();
  for (std::size_t p = 0; p < num_pins; ++p) {
    Vec3d position = At(problem_.target, mesh_->pins[p]);
    for (std::size_t k = 0; k < z_.size(); ++k) {
      position += z_[k] * At(Row(problem_.carrier.modes, k, 3 * num_pins), p);
    }
    Set(x_, mesh_->pins[p], position);
  }
  elastic_force_.resize(x_.size());
  step_field_.resize(x_.size());
  residual_.resize(x_.size() + z_.size());
  step_.resize(residual_.size());
  touches_.clear();
}

ContactPair Solver::Pair(int vertex, int obstacle) const {
  return {problem_.contact, problem_.obstacles[obstacle],
          At(problem_.start, vertex), At(x_, vertex)};
}

void Solver::Evaluate() {
  objective_ = elasticity_.Evaluate(problem_.material, x_, problem_.activation,
                                    elastic_force_);
  imbalance_ = elastic_force_;
  double inertial_squared = 0;
  extent_ = mesh_->mean_edge_length;
  for (int v = 0; v < mesh_->num_vertices(); ++v) {
    const Vec3d lag = At(problem_.target, v) - At(x_, v);
    const Vec3d inertial = matrix_->inertia(v) * lag;
    objective_ += 0.5 * Dot(inertial, lag);
    inertial_squared += Dot(inertial, inertial);
    Add(imbalance_, v, inertial);
  }
  for (const double coordinate : x_) {
    extent_ = std::max(extent_, std::abs(coordinate));
  }
  force_scale_ = std::sqrt(inertial_squared) + Length(elastic_force_);
  force_noise_ = 2 * kEpsilon * extent_ * Length(matrix_->diagonal());
  if (problem_.contact.model == ContactModel::kPenalty) {
    objective_ += AddPenalties();
  }

  const Unknowns& unknowns = hessian_.unknowns;
  unknowns.Reduce(imbalance_, residual_);
  const double inertia = unknowns.carrier_inertia();
  Accumulate(-inertia, z_, std::span(residual_).subspan(x_.size()));
  objective_ += 0.5 * inertia * Inner(z_, z_);
}

double Solver::AddPenalties() {
  touches_.clear();
  double energy = 0;
  double noise_squared = 0;
  for (int o = 0; o < std::ssize(problem_.obstacles); ++o) {
    // A depth is rounded at the distance from the obstacle's centre.
    const double noise = 2 * kEpsilon * problem_.contact.stiffness *
                         (extent_ + Norm(problem_.obstacles[o].end.position));
    for (int v = 0; v < mesh_->num_vertices(); ++v) {
      if (mesh_->pinned(v)) continue;
      const Penalty penalty = EvaluatePenalty(Pair(v, o));
      if (!penalty.touching) continue;
      energy += penalty.energy;
      noise_squared += noise * noise;
      Add(imbalance_, v, penalty.force);
      touches_.push_back({v, o, penalty.force});
    }
  }
  force_noise_ += std::sqrt(noise_squared);
  return energy;
}

void Solver::Minimize(const SolverOptions& options) {
  quasi_newton_.Forget();
  Evaluate();
  bool stalled = false;
  for (int iteration = 0;; ++iteration) {
    summary_.residual =
        Length(residual_) / (force_scale_ + force_noise_ / options.tolerance);
    summary_.converged = summary_.residual <= options.tolerance;
    if (summary_.converged || stalled || !std::isfinite(summary_.residual) ||
        iteration == options.max_iterations) {
      return;
    }
    ++summary_.iterations;
    if (options.method == Method::kNewton) {
      FindNewtonStep(options);
    } else {
      quasi_newton_.FindStep(hessian_.unknowns, residual_, step_);
    }
    double length = SearchLine();
    if (length == 0) {
      // The plain global step descends wherever the energy is smooth.
      hessian_.unknowns.Precondition(residual_, step_);
      length = SearchLine();
      stalled = length == 0;
    }
    if (options.method == Method::kLocalGlobal) {
      quasi_newton_.Learn(length, step_, residual_);
    }
  }
}

void Solver::FindNewtonStep(const SolverOptions& options) {
  elasticity_.FindStiffness(hessian_.stiffness);
  hessian_.contacts.clear();
  if (problem_.contact.model == ContactModel::kPenalty) {
    for (const Touch& touch : touches_) {
      hessian_.contacts.push_back(
          {touch.vertex,
           -1 * DifferentiateContact(Pair(touch.vertex, touch.obstacle))
                    .by_end});
    }
  }
  // Solve loosely while far off, and never far beyond the final tolerance.
  const double relative = Length(residual_) / (force_scale_ + force_noise_);
  const double tolerance =
      std::max(std::min(0.05, std::sqrt(relative)),
               0.3 * options.tolerance / summary_.residual);
  linear_solver_(hessian_, residual_, {tolerance, true}, step_);
}

// Moves along step_, and returns by what multiple of it: zero if none helps.
double Solver::SearchLine() {
  const double initial = objective_;
  const double descent = Inner(residual_, step_);
  if (!(descent > 0)) return 0;
  const double energy_noise = force_noise_ * extent_ + 1e-12 * initial;
  hessian_.unknowns.Expand(step_, step_field_);
  double length = 0;
  const auto move_to = [&](double next) {
    Accumulate(next - length, step_field_, x_);
    Accumulate(next - length, std::span(step_).subspan(x_.size()), z_);
    length = next;
    Evaluate();
  };

  move_to(1);
  for (int trial = 0; trial < 40; ++trial) {
    // A change lost in the objective's rounding is found from its slopes.
    double change = objective_ - initial;
    if (std::abs(change) < energy_noise) {
      change = -0.5 * length * (descent + Inner(residual_, step_));
    }
    if (change <= -1e-4 * length * descent) return length;
    const double parabola =
        0.5 * length * descent / (change + length * descent);
    move_to(length * (parabola > 0.1 ? std::min(parabola, 0.5) : 0.1));
  }
  move_to(0);
  return 0;
}

void Solver::FreezeTouching() {
  holds_.assign(mesh_->num_vertices(), Hold::kFree);
  const double gap = kTouchingGap * mesh_->mean_edge_length;
  for (int o = 0; o < std::ssize(problem_.obstacles); ++o) {
    for (int v = 0; v < mesh_->num_vertices(); ++v) {
      if (mesh_->pinned(v) || holds_[v] != Hold::kFree ||
          !(OverlapAtStart(Pair(v, o)).depth > -gap)) {
        continue;
      }
      holds_[v] = Hold::kFrozen;
      touches_.push_back({v, o, {}});
    }
  }
}

// Releases the vertices whose reaction pulls and freezes those that penetrate,
// and returns true if there were any. A vertex that penetrates once released
// stays frozen, so the revisions end.
bool Solver::ReviseFrozen() {
  penetrating_.clear();
  const double slack = 1e-9 * mesh_->mean_edge_length;
  double deepest = 0;
  for (int o = 0; o < std::ssize(problem_.obstacles); ++o) {
    for (int v = 0; v < mesh_->num_vertices(); ++v) {
      if (mesh_->pinned(v) || holds_[v] == Hold::kFrozen ||
          holds_[v] == Hold::kFrozenForGood) {
        continue;
      }
      const double depth = OverlapAtEnd(Pair(v, o)).depth;
      if (!(depth > slack)) continue;
      deepest = std::max(deepest, depth);
      penetrating_.push_back({v, o, {}});
    }
  }

  for (Touch& touch : touches_) {
    touch.force = -At(imbalance_, touch.vertex);
    const Vec3d normal =
        OverlapAtEnd(Pair(touch.vertex, touch.obstacle)).normal;
    if (holds_[touch.vertex] == Hold::kFrozen &&
        Dot(touch.force, normal) < -force_noise_) {
      holds_[touch.vertex] = Hold::kReleased;
    }
  }
  const std::size_t released = std::erase_if(touches_, [this](const Touch& t) {
    return holds_[t.vertex] == Hold::kReleased;
  });

  // The deepest layer goes first, as holding it lifts those behind it.
  const double layer = deepest - kLayerThickness * mesh_->mean_edge_length;
  for (const Touch& touch : penetrating_) {
    Hold& hold = holds_[touch.vertex];
    if (hold == Hold::kFrozen || hold == Hold::kFrozenForGood ||
        OverlapAtEnd(Pair(touch.vertex, touch.obstacle)).depth < layer) {
      continue;
    }
    hold = hold == Hold::kFree ? Hold::kFrozen : Hold::kFrozenForGood;
    touches_.push_back(touch);
  }
  return released > 0 || !penetrating_.empty();
}

void Solver::ApplyFrozen() {
  frozen_.clear();
  anchors_.resize(3 * touches_.size());
  for (const Touch& touch : touches_) {
    Set(anchors_, frozen_.size(), Anchor(Pair(touch.vertex, touch.obstacle)));
    frozen_.push_back(touch.vertex);
  }
  hessian_.unknowns.Reset(matrix_, problem_.carrier, frozen_, columns_);
  hessian_.unknowns.MoveFrozen(anchors_, x_);
}

void Solver::FindForces() {
  const Layout layout(*mesh_, problem_);
  forces_.assign(layout.num_outputs(), 0);
  positions_ = x_;
  for (int v = 0; v < mesh_->num_vertices(); ++v) {
    Add(positions_, v, origin_);
    // A free vertex gets the force that takes it to x, converged or not.
    Set(forces_, v,
        mesh_->pinned(v)
            ? At(elastic_force_, v)
            : matrix_->inertia(v) * (At(x_, v) - At(problem_.target, v)));
  }
  for (const Touch& touch : touches_) {
    const auto wrench =
        std::span(forces_).subspan(layout.wrench(touch.obstacle));
    const Vec3d arm = At(problem_.start, touch.vertex) -
                      problem_.obstacles[touch.obstacle].start.position;
    Add(wrench, 0, -Cross(arm, touch.force));
    Add(wrench, 1, -touch.force);
  }
}

absl::Status Solver::CheckConverged() const {
  if (summary_.converged) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the solve stopped at residual %.2g after %d iterations, so it has no "
      "derivative; raise iterations or lower the timestep",
      summary_.residual, summary_.iterations));
}

absl::Status Solver::Linearize(Linearization& linearization) {
  MJGRAD_RETURN_IF_ERROR(CheckConverged());
  linearization.Reset(problem_, x_, touches_, hessian_.unknowns, elasticity_,
                      linear_solver_);
  return absl::OkStatus();
}

}  // namespace mjgrad::soft
