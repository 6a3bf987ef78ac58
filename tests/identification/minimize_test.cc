#include "tools/identification/minimize.h"

#include <gtest/gtest.h>

#include <cmath>
#include <optional>
#include <span>

#include "tools/identification/least_squares.h"

namespace mjgrad::tools {
namespace {

// The shortened step has the trust region's own length, and must stay short.
TEST(MinimizeTest, ALengthenedStepThatFailsIsNotRepeated) {
  LinearProblem problem(1);
  const std::span<double> row = problem.AddRow();
  row[0] = 1;
  row[1] = 1.0 / 1024;
  problem.AddRow()[1] = 10;
  int failures = 0;
  const Ending ending =
      Minimize({.linearize = [&](int) -> std::optional<Minimization::Model> {
                  return {{.problem = problem, .cost = 100, .slack = 1}};
                },
                .try_step = [&](std::span<const double> step) -> double {
                  if (std::abs(step[0]) < 0.2) return 100 - problem.Gain(step);
                  ++failures;
                  return INFINITY;
                },
                .accept = [] {},
                .cut_short = [&] { return failures > 10; },
                .radius = 0.3 / 3,
                .patience = 4,
                .absolute_tolerance = 0.01});
  EXPECT_EQ(ending, Ending::kStalled);
  EXPECT_EQ(failures, 1);
}

}  // namespace
}  // namespace mjgrad::tools
