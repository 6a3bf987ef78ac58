#include "tests/support/random_model.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Forces of 1e5 N drown a small nudge of a control in rounding, and a large
// nudge of a position crosses kinks. So each block takes its best nudge.
double ErrorAtBestNudge(const Scene& scene, const Jacobians& ours) {
  std::array errors = {1.0, 1.0, 1.0, 1.0};
  for (const double eps : {2e-6, 1e-4, 5e-3, 1e-7}) {
    const Jacobians oracle = CentralDifferences(scene, mj_step, eps);
    errors = {std::min(errors[0], RelativeError(ours.A, oracle.A)),
              std::min(errors[1], RelativeError(ours.B, oracle.B)),
              std::min(errors[2], RelativeError(ours.C, oracle.C)),
              std::min(errors[3], RelativeError(ours.D, oracle.D))};
    if (std::ranges::max(errors) < 1e-6) break;
  }
  return std::ranges::max(errors);
}

TEST(RandomModels, AreAnalyticAndMatchDifferences) {
  constexpr int kModels = 80;

  int in_contact = 0;
  for (int seed = 0; seed < kModels; ++seed) {
    std::mt19937 random(seed);
    const std::string xml = RandomModel(random);
    SCOPED_TRACE(seed);
    const Scene scene = Scene::FromXml(xml);
    Randomize(scene, random, 0.2);
    scene.Step(5);
    in_contact += scene.d()->ncon > 0;
    const Jacobians ours = Differentiate(scene);
    EXPECT_TRUE(ours.report.analytic()) << ours.report.ToString();
    EXPECT_LT(ErrorAtBestNudge(scene, ours), 1e-6) << xml;
  }
  EXPECT_GE(in_contact, kModels / 2);
}

TEST(RandomModels, ProductsAreTransposesOfEachOtherAndOfTheMatrices) {
  Workspace workspace;
  std::size_t events = 0;
  for (int seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const Scene scene = Scene::FromXml(RandomModel(random));
    Randomize(scene, random, 0.2);
    scene.Step(25);
    const mjModel* m = scene.m();
    const StepOptions options = {.time_of_impact = seed % 3 != 0};
    const Jacobians full = Differentiate(scene, options.time_of_impact);
    events += full.report.events().size();
    const auto vector = [&](mjtSize size) {
      std::vector<double> values(size);
      std::ranges::generate(values, [&] {
        return std::uniform_real_distribution<double>(-1, 1)(random);
      });
      return values;
    };
    const auto dx = vector(full.nx), du = vector(m->nu), wx = vector(full.nx),
               ws = vector(m->nsensordata);
    auto next = wx, sensors = ws, by_x = dx, by_u = du;
    ASSERT_TRUE(TransitionJvp(m, scene.d(), options, {dx, du}, {next, sensors},
                              workspace)
                    .ok());
    ASSERT_TRUE(
        TransitionVjp(m, scene.d(), options, {wx, ws}, {by_x, by_u}, workspace)
            .ok());
    const auto dot = [](const auto& a, const auto& b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const double scale = std::sqrt((dot(wx, wx) + dot(ws, ws)) *
                                   (dot(next, next) + dot(sensors, sensors)));
    EXPECT_NEAR(dot(wx, next) + dot(ws, sensors), dot(by_x, dx) + dot(by_u, du),
                1e-12 * scale)
        << seed;

    std::vector<double> product(full.nx);
    for (int i = 0; i < full.nx; ++i) {
      product[i] = mju_dot(&full.A[i * full.nx], dx.data(), full.nx) +
                   mju_dot(&full.B[i * full.nu], du.data(), full.nu);
    }
    EXPECT_LT(RelativeError(next, product), 1e-11) << seed;
  }
  EXPECT_GT(events, 0);
}

}  // namespace
}  // namespace mjgrad::testing
