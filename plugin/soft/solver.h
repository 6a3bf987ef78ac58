// Solves one step of a soft body (problem.h) by projective dynamics, after Du
// et al., "DiffPD", arXiv:2101.05917. The result depends on the problem alone:
// nothing is warm-started from an earlier call.

#ifndef MJGRAD_PLUGIN_SOFT_SOLVER_H_
#define MJGRAD_PLUGIN_SOFT_SOLVER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/constant_matrix.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/elasticity.h"
#include "plugin/soft/field.h"
#include "plugin/soft/hessian.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/quasi_newton.h"
#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

enum class Method : std::uint8_t { kNewton, kLocalGlobal };

struct SolverOptions {
  Method method = Method::kNewton;
  double tolerance = 1e-8;    // On SolverSummary::residual.
  int max_iterations = 1000;  // For each contact set.
  LinearSolver linear_solver = &Hessian::Solve;
};

struct SolverSummary {
  bool converged = false;
  // The force imbalance, relative to the forces in it. Imbalance that rounding
  // of the positions explains counts as within the tolerance.
  double residual = 0;
  int iterations = 0;
};

class Solver {
 public:
  Solver(std::shared_ptr<const Mesh> mesh, int num_threads);

  // A solve that stops short is no error: see summary().
  absl::Status Solve(const Problem& problem, const SolverOptions& options);

  const Mesh& mesh() const { return *mesh_; }
  int num_factorizations() const { return num_factorizations_; }

  // The rest describe the last solve.
  const SolverSummary& summary() const { return summary_; }
  absl::Status CheckConverged() const;
  std::span<const double> positions() const { return positions_; }
  std::span<const Touch> touches() const { return touches_; }

  // The soft force on each vertex, then the wrench on each obstacle, laid out
  // as Layout says.
  std::span<const double> forces() const { return forces_; }

  // Reuses the storage of `linearization`. Fails if the solve did not converge.
  absl::Status Linearize(Linearization& linearization);

 private:
  enum class Hold : std::uint8_t { kFree, kFrozen, kReleased, kFrozenForGood };

  absl::Status FitMatrix();
  void StartSearch();
  ContactPair Pair(int vertex, int obstacle) const;

  void Evaluate();
  double AddPenalties();
  void Minimize(const SolverOptions& options);
  void FindNewtonStep(const SolverOptions& options);
  double SearchLine();

  void FreezeTouching();
  bool ReviseFrozen();
  void ApplyFrozen();

  void FindForces();

  std::shared_ptr<const Mesh> mesh_;
  Elasticity elasticity_;
  std::shared_ptr<const ConstantMatrix> matrix_;
  InverseColumns columns_;
  int num_factorizations_ = 0;
  Hessian hessian_;
  QuasiNewton quasi_newton_;
  LinearSolver linear_solver_;

  // Positions are taken from a point in the body, so that accuracy does not
  // depend on where the world's origin is.
  Vec3d origin_;
  Problem problem_;
  double extent_ = 0;
  double force_noise_ = 0;

  // The iterate, and what Evaluate finds there.
  Field x_;
  std::vector<double> z_;
  double objective_ = 0;
  double force_scale_ = 0;
  Field elastic_force_;
  Field imbalance_;
  std::vector<double> residual_;  // −∇objective, over the unknowns.
  std::vector<Touch> touches_;

  std::vector<double> step_;
  Field step_field_;
  std::vector<Hold> holds_;
  std::vector<Touch> penetrating_;
  std::vector<int> frozen_;
  Field anchors_;

  SolverSummary summary_;
  Field positions_;
  std::vector<double> forces_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_SOLVER_H_
