// Step derivatives for tests: mjgrad's, and an oracle that shares no code with
// it.

#ifndef MJGRAD_TESTS_SUPPORT_DERIVATIVES_H_
#define MJGRAD_TESTS_SUPPORT_DERIVATIVES_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

struct Jacobians {
  explicit Jacobians(const mjModel* m);

  TransitionJacobians spans() { return {A, B, C, D}; }
  double a(int row, int column) const { return A[row * nx + column]; }
  double b(int row, int column) const { return B[row * nu + column]; }

  int nx;
  int nu;
  std::vector<double> A, B, C, D;
  Report report;

  // Where the blocks of [A B; C D] start, and where the last ends: positions,
  // velocities, activations, and then each sensor or the controls.
  std::vector<int> row_edges;
  std::vector<int> column_edges;

  // For differences: how far each entry of [A B; C D] may be from a slope.
  std::vector<double> noise;
};

// Transition. A failure throws, which fails the test.
Jacobians Differentiate(const Scene& scene, bool time_of_impact = false);

using StepFunction = std::function<void(const mjModel*, mjData*)>;

// mjgrad_stepTOI. A failure throws.
void StepToiOrThrow(const mjModel* m, mjData* d);

// Makes the model's solver run to its optimum.
void Converge(mjModel* m);

// Central differences of whole steps on a converged copy, extrapolated from
// `eps` and half of it.
Jacobians CentralDifferences(const Scene& scene,
                             const StepFunction& step = mj_step,
                             double eps = 1e-6);

// max |a − b| over max(0.01, max |b|); infinite if anything is not finite.
double RelativeError(std::span<const double> a, std::span<const double> b);

// The worst over the blocks, each relative to its own largest entry in `b`. If
// `b` is too noisy to show 1e-6 of that, or its noise is unknown, the scale
// rises as far as it must, but not beyond that of the whole matrix.
double RelativeError(const Jacobians& a, const Jacobians& b);

// The error against central differences, at the step size that suits the state.
// Nothing if at every size they are too rough to show an error of 1e-6.
std::optional<double> ErrorIfSmooth(const Scene& scene, const Jacobians& ours,
                                    const StepFunction& step = mj_step);

// Succeeds if the derivative is analytic and within 1e-6 of the oracle.
::testing::AssertionResult MatchesDifferences(const Scene& scene,
                                              bool time_of_impact = false,
                                              double eps = 2e-6);

// How many of the rows in mj_forward have this type and state.
int CountRows(const Scene& scene, mjtConstraint type, mjtConstraintState state);

// Sets velocities, controls and activations, and moves the positions, by
// uniform random amounts up to `size`.
void Randomize(const Scene& scene, std::mt19937& random, double size);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SUPPORT_DERIVATIVES_H_
