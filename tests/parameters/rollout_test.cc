// How rollouts take parameters.

#include "mjgrad/rollout.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "mjgrad/parameters.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tests/parameters/fixtures.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kCart = R"(<mujoco><option timestep="0.01"/><worldbody>
  <body name="cart"><joint name="x" type="slide" axis="1 0 0"/>
    <geom name="cart" size="0.1" mass="2"/><site name="nose"/></body></worldbody>
  <actuator><motor name="push" joint="x" gear="3"/></actuator>
  <sensor><jointpos joint="x"/></sensor>
  <keyframe><key ctrl="1"/></keyframe></mujoco>)";

double FinalPosition(const RolloutPoint& point, const PointGradient& by) {
  by.state[0] = 1;
  return point.qpos[0];
}

std::string GradientError(const std::string& xml, const Names& names) {
  const Parameters parameters = Select(xml, names);
  const Scene start = StartOf(parameters.model());
  Vector gradient(parameters.size());
  RolloutResult result = {.by_parameters = gradient};
  Workspace workspace;
  const Status status = Rollout(parameters.model(), start.d(),
                                {.steps = 2,
                                 .final_loss = FinalPosition,
                                 .uses_sensors = true,
                                 .parameters = &parameters},
                                result, workspace);
  EXPECT_EQ(std::isnan(gradient[0]), !status.ok());
  return status.message();
}

// x = gear / mass × h² n (n + 1) / 2.
TEST(ParameterRolloutTest, ClosedFormInABatchAndUnderAnyMemoryBudget) {
  const Parameters parameters =
      Select(kCart, {"body/cart/mass", "actuator/push/gear"});
  const Scene start = StartOf(parameters.model());
  const RolloutProblem kept = {
      .steps = 100, .final_loss = FinalPosition, .parameters = &parameters};
  std::array problems = {kept, kept};
  problems[1].memory_budget = 0;
  std::array gradients = {Vector(2), Vector(2)};
  std::array<RolloutResult, 2> results = {
      {{.by_parameters = gradients[0]}, {.by_parameters = gradients[1]}}};
  const std::array<const mjData*, 2> starts = {start.d(), start.d()};
  std::array<Workspace, 2> workspaces;
  Require(
      RolloutBatch(parameters.model(), starts, problems, results, workspaces));
  constexpr double kEnd = 1.5 * 1e-4 * 5050;
  for (const Vector& gradient : gradients) {
    EXPECT_NEAR(gradient[0], -kEnd, 1e-9);
    EXPECT_NEAR(gradient[1], kEnd, 1e-9);
  }
}

TEST(ParameterRolloutTest, JacobiansByTheStartNeedNoParameters) {
  const Scene cart = Scene::FromXml(kCart);
  Vector sensors(11 * 2);
  Vector states(11 * 4);
  RolloutResult result = {
      .jacobians = {.sensors_by_start = sensors, .states_by_start = states}};
  Workspace workspace;
  Require(Rollout(cart.m(), cart.d(), {.steps = 10}, result, workspace));
  for (int k = 0; k <= 10; ++k) {
    EXPECT_LT(RelativeError({&sensors[2 * k], 2}, Vector{1, 0.01 * k}), 1e-12);
    EXPECT_LT(RelativeError({&states[4 * k], 4}, Vector{1, 0.01 * k, 0, 1}),
              1e-12);
  }
}

// There are more columns than one pass over a tape carries.
TEST(ParameterRolloutTest, BothModesAgreeOnTheHumanoid) {
  const parameters::SpecPtr spec(mj_parseXML(
      SampleModelPath("humanoid/humanoid.xml").c_str(), nullptr, nullptr, 0));
  Parameters parameters;
  Require(parameters.Select(spec.get(), Names{"body/*/inertial"}));
  const mjModel* m = parameters.model();
  const Scene start = StartOf(m);
  start.Step(20);
  ASSERT_GT(start.d()->ncon, 0);
  const int np = parameters.size();
  const int nx = 2 * m->nv;
  Vector gradient(np), by_start(nx), matrix(6 * nx * np), square(6 * nx * nx);
  RolloutResult result = {
      .by_start = by_start,
      .by_parameters = gradient,
      .jacobians = {.states_by_parameters = matrix, .states_by_start = square}};
  Workspace workspace;
  Require(Rollout(
      m, start.d(),
      {.steps = 5, .final_loss = FinalPosition, .parameters = &parameters},
      result, workspace));
  EXPECT_GT(mju_norm(gradient.data(), np), 1e-4);
  EXPECT_LT(RelativeError(gradient, std::span(matrix).subspan(5 * nx * np, np)),
            1e-10);
  EXPECT_LT(RelativeError(by_start, std::span(square).subspan(5 * nx * nx, nx)),
            1e-10);
}

TEST(ParameterRolloutTest, RefusesMisuse) {
  const Parameters parameters = Select(kCart, {"body/cart/mass"});
  const Scene copy = StartOf(parameters.model());
  Workspace workspace;
  const auto error = [&](const mjModel* m, const RolloutProblem& problem,
                         RolloutResult result) {
    return Rollout(m, copy.d(), problem, result, workspace).message();
  };
  Vector one(1), two(2);
  const mjModel* m = parameters.model();
  EXPECT_THAT(error(m, {}, {.by_parameters = one}),
              HasSubstr("problem.parameters"));
  EXPECT_THAT(
      error(copy.m(), {.parameters = &parameters}, {.by_parameters = one}),
      HasSubstr("parameters->model()"));
  EXPECT_THAT(error(m, {.parameters = &parameters}, {.by_parameters = two}),
              HasSubstr("by_parameters has 2 entries"));
  EXPECT_THAT(error(m, {.policy = {.control = [](auto&&...) {}}},
                    {.jacobians = {.sensors_by_start = two}}),
              HasSubstr("no policy"));
}

TEST(ParameterRolloutTest, NotesTheKinkOfEqualSemiAxesInAFluid) {
  for (const std::string shape : {"sphere", "ellipsoid"}) {
    const Parameters parameters =
        Select(absl::StrReplaceAll(
                   kCart, {{"<option", "<option density='1000'"},
                           {"size=\"0.1\"",
                            "size='0.1 0.1 0.2' fluidshape='ellipsoid' "
                            "type='" +
                                shape + "'"}}),
               {"geom/cart/size"});
    const Scene start = StartOf(parameters.model());
    Vector gradient(parameters.size());
    RolloutResult result = {.by_parameters = gradient};
    Workspace workspace;
    Require(Rollout(parameters.model(), start.d(),
                    {.steps = 2, .parameters = &parameters}, result,
                    workspace));
    EXPECT_EQ(workspace.report().Has(Note::Kind::kKink), shape == "ellipsoid");
  }
}

TEST(ParameterRolloutTest, RefusesPrincipalAxesThatJump) {
  EXPECT_EQ(GradientError(kCart, {"body/cart/inertia"}), "");
  const std::string sensed = absl::StrReplaceAll(
      kCart,
      {{"</sensor>", "<framequat objtype='body' objname='cart'/></sensor>"}});
  EXPECT_EQ(GradientError(sensed, {"body/cart/mass", "geom/cart/quat"}), "");
  EXPECT_THAT(GradientError(sensed, {"body/cart/inertia"}),
              HasSubstr("body 'cart' has equal principal moments"));
}

}  // namespace
}  // namespace mjgrad::testing
