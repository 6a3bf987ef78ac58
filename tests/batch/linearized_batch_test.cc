// LinearizedBatch from C++. tests/python tries it through PyTorch and JAX.

#include "mjgrad/linearized_batch.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <mutex>
#include <random>
#include <set>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/hessian.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

class LinearizedBatchTest : public ::testing::Test {
 protected:
  static constexpr std::size_t kState = 12;
  static constexpr std::size_t kInputs = kState + 6;  // Two actions.

  LinearizedBatchTest() {
    Converge(scene.m());
    scene.Step(30);
    inputs = Random(3 * kInputs, 0.5);
    for (std::size_t i = 0; i < 3; ++i) {
      mj_getState(scene.m(), scene.d(), &inputs[i * kInputs],
                  mjSTATE_QPOS | mjSTATE_QVEL);
    }
  }

  std::vector<double> Random(std::size_t count, double size = 1) {
    std::vector<double> numbers(count);
    for (double& x : numbers)
      x = std::uniform_real_distribution(-size, size)(random);
    return numbers;
  }

  // The outputs at inputs + step × direction, by MuJoCo alone.
  std::vector<double> Stock(std::span<const double> direction,
                            double step) const {
    std::vector<double> moved = inputs;
    mju_addToScl(moved.data(), direction.data(), step, 3 * kInputs);
    std::vector<double> result(outputs.size());
    const Scene own = scene.Copy();
    for (std::size_t i = 0; i < 3; ++i) {
      mj_setState(own.m(), own.d(), &moved[i * kInputs],
                  mjSTATE_QPOS | mjSTATE_QVEL);
      for (std::size_t action = 0; action < 2; ++action) {
        mju_copy3(own.d()->ctrl, &moved[i * kInputs + kState + 3 * action]);
        own.Step(problem.substeps);
        mj_getState(own.m(), own.d(), &result[(2 * i + action) * kState],
                    mjSTATE_QPOS | mjSTATE_QVEL);
      }
    }
    return result;
  }

  Status Simulate(std::size_t threads = 2) {
    return batch.Run(scene.m(), scene.d(), problem, inputs, outputs,
                     std::span(workspaces).first(threads));
  }

  // The Jvp along `direction` is `expected`, and the Vjp, which fills
  // `gradient`, is its transpose.
  void ExpectProducts(const std::vector<double>& direction,
                      const std::vector<double>& expected,
                      const std::vector<double>& weights,
                      std::vector<double>& gradient) {
    std::vector<double> tangent(outputs.size());
    ASSERT_TRUE(batch.Jvp(direction, tangent, workspaces).ok());
    ASSERT_TRUE(batch.Vjp(weights, gradient, workspaces).ok());
    EXPECT_TRUE(workspaces[0].report().analytic());
    EXPECT_LT(RelativeError(tangent, expected), 1e-6);
    EXPECT_NEAR(mju_dot(weights.data(), tangent.data(), 6 * kState),
                mju_dot(gradient.data(), direction.data(), 3 * kInputs), 1e-9);
  }

  Scene scene = Scene::FromFile(SourcePath("models/driven_hopper.xml"));
  std::mt19937 random{1};
  BatchProblem problem = {.environments = 3, .actions = 2, .substeps = 3};
  std::vector<double> inputs;
  std::vector<double> outputs = std::vector<double>(6 * kState);
  std::vector<Workspace> workspaces = std::vector<Workspace>(3);
  LinearizedBatch batch;
};

TEST_F(LinearizedBatchTest, ProductsMatchMujocoAtAnyBudgetAndThreadCount) {
  ASSERT_GT(scene.d()->ncon, 0);
  ASSERT_EQ(LinearizedBatch::InputSize(scene.m(), problem), kInputs);
  ASSERT_EQ(LinearizedBatch::OutputSize(scene.m(), problem), 2 * kState);
  const std::vector<double> direction = Random(inputs.size());
  const std::vector<double> weights = Random(outputs.size());
  std::vector<double> expected = Stock(direction, 1e-7);
  const std::vector<double> behind = Stock(direction, -1e-7);
  for (std::size_t i = 0; i < expected.size(); ++i)
    expected[i] = (expected[i] - behind[i]) / 2e-7;

  std::set<std::vector<double>> gradients;
  for (const std::size_t budget : {0, 30'000, 1 << 30}) {
    problem.memory_budget = budget;
    ASSERT_TRUE(Simulate(budget == 0 ? 1 : 3).ok());
    EXPECT_LT(RelativeError(outputs, Stock(direction, 0)), 1e-9);
    std::vector<double> gradient(inputs.size());
    ASSERT_NO_FATAL_FAILURE(
        ExpectProducts(direction, expected, weights, gradient));
    gradients.insert(gradient);
  }
  EXPECT_EQ(gradients.size(), 1);
}

// Such a step's record has impulses too, which are no part of a row.
TEST_F(LinearizedBatchTest, TimeOfImpactProductsMatchDifferences) {
  problem.options.time_of_impact = true;
  const std::vector<double> direction = Random(inputs.size());
  const std::vector<double> weights = Random(outputs.size());
  const auto move = [&](double step) {
    mju_addToScl(inputs.data(), direction.data(), step, 3 * kInputs);
    EXPECT_TRUE(Simulate().ok());
    return outputs;
  };
  std::vector<double> expected = move(1e-7);
  const std::vector<double> behind = move(-2e-7);
  for (std::size_t i = 0; i < expected.size(); ++i)
    expected[i] = (expected[i] - behind[i]) / 2e-7;
  move(1e-7);

  std::vector<double> gradient(inputs.size());
  ASSERT_NO_FATAL_FAILURE(
      ExpectProducts(direction, expected, weights, gradient));
}

TEST_F(LinearizedBatchTest, BadCallsFailAndLeaveNaN) {
  using ::testing::HasSubstr;
  std::vector<double> gradient(inputs.size());
  EXPECT_THAT(batch.Vjp(outputs, gradient, workspaces).message(),
              HasSubstr("call Run first"));
  ASSERT_TRUE(Simulate().ok());
  EXPECT_THAT(batch.Vjp(inputs, gradient, workspaces).message(),
              HasSubstr("weights has 54 entries"));
  EXPECT_THAT(batch.Vjp(outputs, gradient, {}).message(),
              HasSubstr("one Workspace"));
  EXPECT_TRUE(std::isnan(gradient[0]));

  batch.Release();
  scene.m()->opt.gravity[0] = 1;
  EXPECT_THAT(batch.Vjp(outputs, gradient, workspaces).message(),
              HasSubstr("not that of the forward pass"));

  inputs[kInputs] = NAN;
  EXPECT_THAT(Simulate().message(), HasSubstr("rollout 1: at step 0: qpos[0]"));
  EXPECT_TRUE(std::isnan(outputs[0]));
  EXPECT_FALSE(batch.Vjp(outputs, gradient, workspaces).ok());
  problem.masks_divergence = true;
  ASSERT_TRUE(Simulate().ok());
  EXPECT_TRUE(batch.diverged(1) && !batch.diverged(2) && !batch.diverged(3));
}

TEST_F(LinearizedBatchTest, RefusesACallbackThatActsOnlyOnTheCallersData) {
  static const mjData* own = nullptr;
  own = scene.d();
  mjcb_passive = [](const mjModel*, mjData* d) {
    if (d == own) d->qfrc_passive[0] += 1;
  };
  const Status simulated = Simulate();
  const Status multiplied =
      RolloutHvp(scene.m(), scene.d(), {.steps = 1}, {}, {}, workspaces[0]);
  mjcb_passive = nullptr;
  EXPECT_THAT(simulated.message(),
              ::testing::HasSubstr("only on your own mjData"));
  EXPECT_THAT(multiplied.message(),
              ::testing::HasSubstr("only on your own mjData"));
}

TEST(ForEachInBatch, RunsEachItemOnceOnThreadsThatLast) {
  std::vector<Workspace> workspaces(3);
  std::vector<int> runs(30);
  std::mutex mutex;
  int threads_seen = 0;
  for (const std::size_t threads : {3, 2, 3, 3}) {
    const Status status =
        ForEachInBatch(runs.size(), std::span(workspaces).first(threads),
                       [&](std::size_t item, std::size_t thread) {
                         thread_local bool seen = false;
                         std::this_thread::yield();
                         const std::scoped_lock lock(mutex);
                         threads_seen += std::exchange(seen, true) ? 0 : 1;
                         runs[item] += thread < threads ? 1 : 100;
                       });
    ASSERT_TRUE(status.ok());
  }
  EXPECT_EQ(std::ranges::count(runs, 4), 30);
  EXPECT_LE(threads_seen, 3);
}

}  // namespace
}  // namespace mjgrad::testing
