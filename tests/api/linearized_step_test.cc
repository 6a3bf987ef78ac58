// LinearizedStep, and the Hessian-vector products.

#include "mjgrad/linearized_step.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <numbers>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/hessian.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;
using Numbers = std::vector<double>;

// A ball that slides on the floor and swings an arm, so with both kinds of
// quaternion.
Scene SlidingArm() {
  Scene scene = Scene::FromXml(R"(
    <mujoco><option timestep="0.005" cone="elliptic"/><worldbody>
      <geom type="plane" size="2 2 .1" solimp=".9 .9 .001"/>
      <body pos="0 0 0.095"><freejoint/><geom size="0.1" mass="1" solimp=".9 .9 .001"/>
        <body pos="0 0 0.15"><joint name="swing" type="ball" damping="0.02"/>
          <geom size="0.05" pos="0.1 0 0" mass="0.2" contype="0" conaffinity="0"/>
          <site name="tip" pos="0.1 0 0"/></body></body></worldbody>
      <actuator><motor joint="swing" gear="0 0.05 0"/>
        <general joint="swing" dyntype="filter" dynprm="0.05" gear="0.05 0 0"/></actuator>
      <sensor><framepos objtype="site" objname="tip"/></sensor></mujoco>)");
  mju_copy(scene.d()->qvel, Numbers{2, 1, 0, 0.3, -0.2, 0.1, 4, 3, -5}.data(),
           9);
  scene.d()->ctrl[0] = 0.3;
  Converge(scene.m());
  return scene;
}

Numbers RandomNumbers(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  Numbers numbers(size);
  for (double& x : numbers)
    x = std::uniform_real_distribution(-1.0, 1.0)(random);
  return numbers;
}

double Inner(std::span<const double> a, std::span<const double> b) {
  return mju_dot(a.data(), b.data(), static_cast<int>(a.size()));
}

// Adds the state's part of `change`, and returns the rest.
std::span<const double> MoveState(const Scene& scene,
                                  std::span<const double> change) {
  const int nv = static_cast<int>(scene.m()->nv);
  const int na = static_cast<int>(scene.m()->na);
  mj_integratePos(scene.m(), scene.d()->qpos, change.data(), 1);
  mju_addTo(scene.d()->qvel, &change[nv], nv);
  mju_addTo(scene.d()->act, &change[2L * nv], na);
  return change.subspan(2 * nv + na);
}

// aᵀ (∇²f) b at zero, from values alone.
double SecondDifference(const std::function<double(const Numbers&)>& f,
                        const Numbers& a, const Numbers& b) {
  constexpr double kStep = 1e-4;
  double sum = 0;
  for (const double s : {-kStep, kStep}) {
    for (const double t : {-kStep, kStep}) {
      Numbers x(a.size());
      for (std::size_t i = 0; i < x.size(); ++i) x[i] = s * a[i] + t * b[i];
      sum += f(x) / (4 * s * t);
    }
  }
  return sum;
}

TEST(LinearizedStep, GivesTheStepItsMatricesAndProductsAfterAllElseIsGone) {
  const Scene scene = SlidingArm();
  LinearizedStep step;
  {
    const Scene gone = scene.Copy();
    Workspace used;
    ASSERT_TRUE(step.Linearize(gone.m(), gone.d(), {}, {}, used).ok());
  }
  const Scene after = scene.Copy();
  after.Step();
  ASSERT_GT(after.d()->nefc, 0);
  Numbers next(21);
  mj_getState(after.m(), after.d(), next.data(),
              mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
  EXPECT_LT(RelativeError(step.next_state(), next), 1e-10);
  EXPECT_LT(RelativeError(step.sensors(), {after.d()->sensordata, 3}), 1e-12);

  Workspace workspace;
  Jacobians found(scene.m());
  ASSERT_TRUE(step.Jacobians(found.spans(), workspace).ok());
  EXPECT_TRUE(workspace.report().analytic());
  EXPECT_LT(RelativeError(found, CentralDifferences(scene)), 1e-6);

  for (unsigned seed = 0; seed < 3; ++seed) {
    const Numbers v = RandomNumbers(found.nx, seed);
    Numbers expected(found.nx);
    Numbers product(found.nx);
    mju_mulMatVec(expected.data(), found.A.data(), v.data(), found.nx,
                  found.nx);
    ASSERT_TRUE(step.Jvp({v}, {product}, workspace).ok());
    EXPECT_LT(RelativeError(product, expected), 1e-12);
    mju_mulMatTVec(expected.data(), found.A.data(), v.data(), found.nx,
                   found.nx);
    ASSERT_TRUE(step.Vjp({v}, {product}, workspace).ok());
    EXPECT_LT(RelativeError(product, expected), 1e-12);
  }
}

TEST(LinearizedStep, RefusesWhatItDidNotLinearise) {
  const Scene scene = SlidingArm();
  Workspace workspace;
  LinearizedStep step;
  Jacobians out(scene.m());
  Numbers by_force(19L * 9);
  const TransitionJacobians forces = {
      .next_state_by = {.qfrc_applied = by_force}};
  EXPECT_THAT(step.Jacobians(out.spans(), workspace).message(),
              HasSubstr("is empty"));

  ASSERT_TRUE(
      step.Linearize(scene.m(), scene.d(), {}, {.sensors = false}, workspace)
          .ok());
  EXPECT_THAT(step.Jacobians(out.spans(), workspace).message(),
              HasSubstr("StepScope::sensors"));
  EXPECT_TRUE(std::isnan(out.A[0]));
  EXPECT_THAT(step.Jacobians(forces, workspace).message(),
              HasSubstr("StepScope::external"));
  EXPECT_THAT(step.Vjp({by_force}, {}, workspace).message(),
              HasSubstr("needs 19"));

  ASSERT_TRUE(
      step.Linearize(scene.m(), scene.d(), {}, {.external = true}, workspace)
          .ok());
  ASSERT_TRUE(step.Jacobians(forces, workspace).ok());
  const Numbers kept = by_force;
  ASSERT_TRUE(Transition(scene.m(), scene.d(), {}, forces, workspace).ok());
  EXPECT_LT(RelativeError(kept, by_force), 1e-12);

  scene.d()->qvel[0] = NAN;
  EXPECT_FALSE(step.Linearize(scene.m(), scene.d(), {}, {}, workspace).ok());
  EXPECT_TRUE(step.next_state().empty());
  EXPECT_FALSE(step.Jacobians(forces, workspace).ok());
}

TEST(LinearizedStep, RepeatsItsReportWithEachProduct) {
  const Scene scene = Scene::FromFile(SourcePath("models/bounce.xml"));
  scene.d()->qpos[2] = 0.102;
  scene.d()->qvel[2] = -2;
  LinearizedStep step;
  Workspace first;
  ASSERT_TRUE(step.Linearize(scene.m(), scene.d(), {}, {}, first).ok());
  ASSERT_FALSE(first.report().events().empty());
  Workspace second;
  Numbers product(12);
  ASSERT_TRUE(step.Jvp({Numbers(12, 1)}, {product}, second).ok());
  EXPECT_EQ(second.report().ToString(), first.report().ToString());
}

TEST(Hessian, OfAStepMatchesSecondDifferencesOfMujocosStep) {
  const Scene scene = SlidingArm();
  const Scene nominal = scene.Copy();
  nominal.Step();
  const Numbers weights = RandomNumbers(19 + 3, 1);
  const auto weighted = [&](const Numbers& change) {
    const Scene moved = scene.Copy();
    mjData* d = moved.d();
    mju_addTo(d->ctrl, MoveState(moved, change).data(), 2);
    moved.Step();
    Numbers outputs(9);
    mj_differentiatePos(moved.m(), outputs.data(), 1, nominal.d()->qpos,
                        d->qpos);
    outputs.insert(outputs.end(), d->qvel, d->qvel + 9);
    outputs.push_back(d->act[0]);
    outputs.insert(outputs.end(), d->sensordata, d->sensordata + 3);
    return Inner(weights, outputs);
  };
  Workspace workspace;
  for (unsigned seed = 2; seed < 8; seed += 2) {
    const Numbers a = RandomNumbers(21, seed);
    const Numbers b = RandomNumbers(21, seed + 1);
    Numbers product(21);
    ASSERT_TRUE(TransitionHvp(
                    scene.m(), scene.d(), {},
                    {std::span(weights).first(19), std::span(weights).last(3)},
                    {std::span(b).first(19), std::span(b).last(2)},
                    {std::span(product).first(19), std::span(product).last(2)},
                    workspace)
                    .ok());
    const double expected = SecondDifference(weighted, a, b);
    EXPECT_NEAR(Inner(a, product), expected, 1e-4 * std::abs(expected));
    EXPECT_THAT(workspace.report().ToString(),
                HasSubstr("second derivatives are central differences"));
    EXPECT_FALSE(workspace.report().Has(Note::Kind::kKink));
  }
}

TEST(Hessian, OfARolloutMatchesSecondDifferencesOfMujocosSteps) {
  const Scene scene = SlidingArm();
  scene.d()->qpos[2] = 1;
  constexpr int kSteps = 10;
  const Numbers controls = RandomNumbers(2L * kSteps, 1);
  const Numbers weights = RandomNumbers(11, 2);
  const RolloutProblem problem = {
      .steps = kSteps,
      .controls = controls,
      .final_loss = [&](const RolloutPoint& point, const PointGradient& by) {
        EXPECT_TRUE(
            AddQposGradient(scene.m(), point.qpos, weights, by.state).ok());
        return Inner(weights, point.qpos);
      }};
  const auto loss = [&](const Numbers& change) {
    const Scene moved = scene.Copy();
    const std::span<const double> pushes = MoveState(moved, change);
    for (std::size_t i = 0; i < controls.size(); i += 2) {
      mju_add(moved.d()->ctrl, &controls[i], &pushes[i], 2);
      moved.Step();
    }
    return Inner(weights, {moved.d()->qpos, 11});
  };
  const Numbers a = RandomNumbers(39, 3);
  const Numbers b = RandomNumbers(39, 4);
  Numbers product(39);
  Workspace workspace;
  const auto multiply = [&](const RolloutProblem& chosen) {
    return RolloutHvp(
        scene.m(), scene.d(), chosen,
        {std::span(b).first(19), std::span(b).last(20)},
        {std::span(product).first(19), std::span(product).last(20)}, workspace);
  };
  ASSERT_TRUE(multiply(problem).ok());
  EXPECT_NEAR(Inner(a, product), SecondDifference(loss, a, b), 1e-6);
  EXPECT_FALSE(workspace.report().analytic());

  RolloutProblem refused = problem;
  refused.options.smooth = true;
  EXPECT_THAT(multiply(refused).message(), HasSubstr("turn smooth off"));
  refused.policy.control = [](const RolloutPoint&, std::span<double>) {};
  EXPECT_THAT(multiply(refused).message(), HasSubstr("no policy"));
  EXPECT_TRUE(std::isnan(product[0]));
}

TEST(Hessian, NotesAKinkWithinItsStep) {
  const Scene scene = Scene::FromXml(R"(
    <mujoco><worldbody><body><joint axis="0 1 0" range="-30 30"/>
      <geom size="0.1" pos="0 0 -1"/></body></worldbody></mujoco>)");
  scene.d()->qvel[0] = 1;
  Workspace workspace;
  for (const double gap : {1e-3, 5e-7}) {
    scene.d()->qpos[0] = std::numbers::pi / 6 - gap;
    Numbers product(2);
    ASSERT_TRUE(TransitionHvp(scene.m(), scene.d(), {}, {Numbers{0, 1}},
                              {Numbers{1, 0}}, {product}, workspace)
                    .ok());
    EXPECT_EQ(workspace.report().ToString().find("jumps or bends") !=
                  std::string::npos,
              gap < 1e-6);
  }
}

}  // namespace
}  // namespace mjgrad::testing
