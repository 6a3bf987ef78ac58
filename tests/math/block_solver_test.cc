#include "plugin/math/block_solver.h"

#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/var.h"
#include "tests/support/exact_slopes.h"

namespace mjgrad::testing {
namespace {

constexpr int kUnknowns = 11;

// Three interleaved groups, with zeros inside them. Returns the whole matrix.
std::vector<double> FillSolver(bool symmetric, BlockSolver& solver) {
  solver.Reset(kUnknowns);
  for (int i = 3; i < kUnknowns; ++i) solver.Couple(i, i - 3);
  solver.Allocate();
  if (!symmetric) solver.EndSymmetry();
  std::mt19937 random(1);
  std::uniform_real_distribution uniform(-1.0, 1.0);
  std::vector<double> matrix(kUnknowns * kUnknowns);
  for (int i = 0; i < kUnknowns; ++i) {
    solver.At(i, i) = matrix[i * kUnknowns + i] = 4 + uniform(random);
    for (int j = i % 3; j < i; j += 3) {
      if (i + j == 9) continue;
      const double lower = uniform(random);
      const double upper = symmetric ? lower : uniform(random);
      solver.At(i, j) = matrix[i * kUnknowns + j] = lower;
      matrix[j * kUnknowns + i] = upper;
      if (!symmetric) solver.At(j, i) = upper;
    }
  }
  return matrix;
}

TEST(BlockSolver, UndoesItsMatrixForNumbersAndOnTheTape) {
  for (const bool symmetric : {true, false}) {
    BlockSolver solver;
    const std::vector<double> matrix = FillSolver(symmetric, solver);
    ASSERT_TRUE(solver.Factor());
    std::vector<double> x(kUnknowns);
    std::vector<double> identity(kUnknowns * kUnknowns);
    for (int i = 0; i < kUnknowns; ++i) {
      x[i] = std::sin(1 + i);
      identity[i * kUnknowns + i] = 1;
    }
    std::vector<double> numbers;
    const Slopes slopes = TapeSlopes(x, [&](const Vars& v) {
      std::vector<Sum> b(kUnknowns);
      for (int i = 0; i < kUnknowns; ++i) {
        for (int j = 0; j < kUnknowns; ++j)
          b[i].AddScaled(matrix[i * kUnknowns + j], v[j]);
        numbers.push_back(b[i].value());
      }
      Vars solution(kUnknowns);
      solver.Solve(b, solution);
      return solution;
    });
    solver.Solve(numbers);
    EXPECT_LT(Epsilons(numbers, x), 4);
    EXPECT_LT(Epsilons(slopes.values, x), 4);
    EXPECT_LT(Epsilons(slopes.jacobian, identity), 4);
  }
}

TEST(BlockSolver, RefusesASingularMatrix) {
  BlockSolver solver;
  solver.Reset(2);
  solver.Couple(0, 1);
  solver.Allocate();
  solver.At(0, 0) = solver.At(1, 0) = solver.At(1, 1) = 2;
  EXPECT_FALSE(solver.Factor());
}

}  // namespace
}  // namespace mjgrad::testing
