// The Coulomb solver against closed forms, and against the law itself.

#include "plugin/laws/coulomb_solver.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <span>
#include <vector>

#include "gtest/gtest.h"

namespace mjgrad::testing {
namespace {

using CoulombBlock = CoulombSolver::Block;
constexpr double kFewRoundings = 16 * std::numeric_limits<double>::epsilon();

// One contact with W = diag(2, 4, 4).
std::array<double, 3> OneContactImpulse(CoulombSolver& solver,
                                        const std::array<double, 3>& b) {
  static constexpr std::array<CoulombBlock, 1> kBlocks = {{{0, 3, false}}};
  static constexpr std::array<double, 9> kW = {2, 0, 0, 0, 4, 0, 0, 0, 4};
  std::array<double, 3> p = {};
  EXPECT_TRUE(solver.Solve(kBlocks, kW, b, p));
  return p;
}

void ExpectToRounding(std::span<const double> ours,
                      const std::vector<double>& exact) {
  ASSERT_EQ(ours.size(), exact.size());
  for (std::size_t i = 0; i < exact.size(); ++i)
    EXPECT_NEAR(ours[i], exact[i], kFewRoundings) << i;
}

TEST(CoulombSolver, OneContactSeparatesSticksOrSlipsAsInTheClosedForm) {
  CoulombSolver solver;
  const std::array<double, 3> separating = {1, 3, 4};
  ExpectToRounding(OneContactImpulse(solver, separating), {0, 0, 0});
  ExpectToRounding(solver.Sensitivity(), std::vector<double>(9));

  const std::array<double, 3> sticking = {-4, 3, 4};
  ExpectToRounding(OneContactImpulse(solver, sticking), {2, -0.75, -1});
  ExpectToRounding(solver.Sensitivity(),
                   {-0.5, 0, 0, 0, -0.25, 0, 0, 0, -0.25});

  // pₜ = −pₙ t with t = bₜ / |bₜ|, so ∂pₜ/∂bₜ = −pₙ (I − t tᵀ) / |bₜ|.
  const std::array<double, 3> slipping = {-1, 3, 4};
  ExpectToRounding(OneContactImpulse(solver, slipping), {0.5, -0.3, -0.4});
  ExpectToRounding(solver.Sensitivity(),
                   {-0.5, 0, 0, 0.3, -0.064, 0.048, 0.4, 0.048, -0.036});
}

TEST(CoulombSolver, CoupledBlocksObeyTheLawAndHaveTheRightSensitivity) {
  constexpr int kRows = 8;
  const std::vector<CoulombBlock> blocks = {
      {0, 3, false}, {3, 3, false}, {6, 1, false}, {7, 1, true}};
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  CoulombSolver solver;
  std::array<int, 3> modes = {};  // Separating, sticking and slipping.
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    std::vector<double> root(kRows * kRows);
    std::vector<double> w(kRows * kRows);
    std::vector<double> b(kRows);
    for (double& entry : root) entry = 0.4 * uniform(random);
    for (double& entry : b) entry = uniform(random);
    b[0] -= 1;
    mju_mulMatMatT(w.data(), root.data(), root.data(), kRows, kRows, kRows);
    for (int i = 0; i < kRows; ++i) w[i * (kRows + 1)] += 1;
    const auto solve = [&] {
      std::vector<double> p(kRows);
      EXPECT_TRUE(solver.Solve(blocks, w, b, p));
      return p;
    };
    const std::vector<double> p = solve();
    const std::span<const double> found = solver.Sensitivity();
    const std::vector<double> sensitivity(found.begin(), found.end());

    std::vector<double> u(kRows);
    mju_mulMatVec(u.data(), w.data(), p.data(), kRows, kRows);
    mju_addTo(u.data(), b.data(), kRows);
    EXPECT_NEAR(u[7], 0, kFewRoundings);
    for (const int i : {0, 3, 6})
      EXPECT_NEAR(std::min(p[i], u[i]), 0, kFewRoundings);
    for (const int i : {0, 3}) {
      const double slip = std::hypot(u[i + 1], u[i + 2]);
      EXPECT_LE(std::hypot(p[i + 1], p[i + 2]), p[i] + kFewRoundings);
      for (const int k : {1, 2})
        EXPECT_NEAR(slip * p[i + k], -p[i] * u[i + k], kFewRoundings);
      ++modes[u[i] > 1e-9 ? 0 : slip < 1e-9 ? 1 : 2];
    }

    constexpr double kEps = 1e-6;
    const int column = trial % kRows;
    b[column] += kEps;
    const std::vector<double> above = solve();
    b[column] -= 2 * kEps;
    const std::vector<double> below = solve();
    for (int i = 0; i < kRows; ++i) {
      EXPECT_NEAR(sensitivity[i * kRows + column],
                  (above[i] - below[i]) / (2 * kEps), 1e-8);
    }
  }
  for (const int count : modes) EXPECT_GT(count, 10);
}

TEST(CoulombSolver, EqualitiesThatConflictFail) {
  const std::vector<CoulombBlock> blocks = {{0, 1, true}, {1, 1, true}};
  const std::vector<double> w = {1, 1, 1, 1};
  const std::vector<double> b = {1, -1};
  std::vector<double> p(2);
  EXPECT_FALSE(CoulombSolver().Solve(blocks, w, b, p));
}

}  // namespace
}  // namespace mjgrad::testing
