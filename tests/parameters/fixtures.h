// A model with parameters, and its derivatives by recompiling.

#ifndef MJGRAD_TESTS_PARAMETERS_FIXTURES_H_
#define MJGRAD_TESTS_PARAMETERS_FIXTURES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "plugin/parameters/spec_index.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

using Names = std::vector<std::string>;
using Vector = std::vector<double>;

// These throw on failure, which fails the test with the message.
void Require(const Status& status);
parameters::SpecPtr Parse(const std::string& xml);
Parameters Select(const std::string& xml, const Names& names);

// The message of a Select that fails.
std::string SelectError(const std::string& xml, const Names& names);

// A copy of the model, at its first keyframe if it has one.
Scene StartOf(const mjModel* m);

// Of every sensor reading and the final state, by the coordinates.
Vector MotionJacobian(const std::string& xml, const Names& names, int steps);

// Expects that the Jacobians of `steps` steps from StartOf, and a gradient, are
// within 1e-5 of central differences of stock mj_step on recompiled
// models, and that every coordinate has an effect. It does so with all
// coordinates near `offset`, and returns the rollout's report.
Report ExpectExact(const std::string& xml, const Names& names, int steps = 12,
                   double offset = 0, double eps = 2e-4);

// The same for any parameters, whether or not the slopes are analytic.
Report ExpectRight(Parameters parameters, int steps, double offset);

// The same where compiling is noisy, against the slope of a polynomial that is
// fitted to many models, up to `width` away.
void ExpectExactOnAverage(const std::string& xml, const Names& names, int steps,
                          double width);

// The same for steps that have no analytic form.
void ExpectDifferenced(const std::string& xml, const Names& names, int steps);

// Expects the same arrays of real numbers, to within rounding.
void ExpectSameModel(const mjModel* a, const mjModel* b,
                     double tolerance = 1e-9);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_PARAMETERS_FIXTURES_H_
