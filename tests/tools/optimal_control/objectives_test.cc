#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/shooting.h"
#include "tools/cli/optimal_control/two_ball_simulator.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr int kUnknowns = 960;

Task SingleCollision() {
  return {.name = "single_collision",
          .steps = kUnknowns / 2,
          .effort = 0.01,
          .stiffness = 1e4};
}

// Rough controls that strike off centre.
std::vector<double> RandomControls(int seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<double> noise(-2, 2);
  std::vector<double> controls(kUnknowns);
  for (int i = 0; i < kUnknowns; ++i) {
    controls[i] = (i % 2 == 0 ? -0.6 : 3) + noise(engine);
  }
  return controls;
}

void ExpectMatchesDifferences(const Objective& objective, double tolerance) {
  constexpr double kStep = 1e-7;
  const std::vector<double> x = RandomControls(0);
  const std::vector<double> direction = RandomControls(1);
  std::vector<double> gradient(kUnknowns), moved(kUnknowns);
  const auto along = [&](double step) {
    mju_addScl(moved.data(), x.data(), direction.data(), step, kUnknowns);
    return objective(moved, gradient);
  };
  const double slope = (along(kStep) - along(-kStep)) / (2 * kStep);
  objective(x, gradient);
  EXPECT_NEAR(mju_dot(gradient.data(), direction.data(), kUnknowns), slope,
              tolerance * std::abs(slope));
}

TEST(TwoBallSimulator, WithBothCorrectionsIsTheLibrary) {
  const Task task = SingleCollision();
  const ModelPtr m = RigidModel(task);
  for (int seed = 0; seed < 5; ++seed) {
    const std::vector<double> controls = RandomControls(seed);
    ASSERT_EQ(Replay(m.get(), task, controls).impacts.size(), 1);
    std::vector<double> small(kUnknowns), library(kUnknowns);
    EXPECT_NEAR(
        TwoBallObjective(m.get(), task, Correction::kBoth)(controls, small),
        CorrectedObjective(m.get(), task)(controls, library), 1e-9);
    EXPECT_THAT(small, Pointwise(DoubleNear(1e-11), library));
  }
}

TEST(TwoBallSimulator, EachGradientIsExactForItsOwnSimulator) {
  const Task task = SingleCollision();
  const ModelPtr m = RigidModel(task);
  for (const Correction correction :
       {Correction::kNone, Correction::kPosition, Correction::kBoth}) {
    ExpectMatchesDifferences(TwoBallObjective(m.get(), task, correction), 1e-6);
  }
}

TEST(StockObjective, HasTheGradientOfItsOwnSimulator) {
  const Task task = SingleCollision();
  const ModelPtr m = SpringModel(task);
  ASSERT_EQ(m->nplugin, 0);
  // Its forward differences limit the agreement.
  ExpectMatchesDifferences(StockObjective(m.get(), task), 1e-4);
}

TEST(CorrectedObjective, GroundWallHasThePublishedGradient) {
  const Task task = {.name = "ground_wall", .steps = 288, .target = {-2, 1.5}};
  const ModelPtr m = RigidModel(task);
  std::vector<double> gradient(2);
  CorrectedObjective(m.get(), task)(std::vector<double>{5, -5}, gradient);
  // Those are for continuous time, and g h is 0.02 m/s.
  EXPECT_THAT(gradient, ElementsAre(DoubleNear(-3.166272, 0.005),
                                    DoubleNear(-0.212230, 0.005)));
}

// 1 + |x − 1| + 10 (y − x²)², whose minimum is on its kink.
double KinkedValley(std::span<const double> x, std::span<double> gradient) {
  const double valley = x[1] - x[0] * x[0];
  gradient[0] = std::copysign(1, x[0] - 1) - 40 * valley * x[0];
  gradient[1] = 20 * valley;
  return 1 + std::abs(x[0] - 1) + 10 * valley * valley;
}

TEST(Minimize, FindsAMinimumOnAKink) {
  EXPECT_THAT(Minimize(KinkedValley, std::vector<double>{-1, 2}, {}).x,
              ElementsAre(DoubleNear(1, 1e-3), DoubleNear(1, 1e-3)));
}

TEST(Minimize, KeepsToItsBudgetAndReturnsTheBestPoint) {
  const Minimum minimum = Minimize(KinkedValley, std::vector<double>{-1, 2},
                                   {.max_evaluations = 7});
  std::vector<double> gradient(2);
  EXPECT_EQ(minimum.losses.size(), 7);
  EXPECT_EQ(KinkedValley(minimum.x, gradient), minimum.losses.back());
}

TEST(Minimize, PassesOnTheObjectivesError) {
  const Objective fails = [](auto, auto) -> double { throw Error("diverged"); };
  EXPECT_THROW(Minimize(fails, std::vector<double>{0}, {}), Error);
}

}  // namespace
}  // namespace mjgrad::tools
