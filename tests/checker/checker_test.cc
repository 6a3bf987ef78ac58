// CheckTransition and the tests' own oracle judge each block on its own scale.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Stiff contact makes ∂v′/∂q some 1e4 times ∂q′/∂v, and the sensors' sizes lie
// further apart still.
Scene StiffHopper() {
  Scene scene = Scene::FromXml(
      R"(<mujoco><default><geom solref="0.005 1"/></default><worldbody><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.099"><freejoint/><geom size="0.1"/>
        <body pos="0 0 0.2"><joint name="j" axis="0 1 0.3" damping="0.1"/><geom size="0.03" pos="0.1 0 0"/>
          <site name="imu"/></body>
      </body></worldbody>
      <actuator><position joint="j" timeconst="0.1"/><motor joint="j"/></actuator>
      <sensor><force site="imu"/><magnetometer site="imu"/><jointvel joint="j"/></sensor></mujoco>)");
  std::mt19937 random(1);
  Randomize(scene, random, 1e-4);
  scene.d()->qvel[6] = 1;
  return scene;
}

double CheckedError(const Scene& scene, Jacobians& candidate) {
  static Workspace workspace;
  TransitionCheck check;
  EXPECT_TRUE(CheckTransition(scene.m(), scene.d(), {}, candidate.spans(),
                              check, workspace)
                  .ok());
  EXPECT_TRUE(check.smooth);
  return std::max({check.A.error, check.B.error, check.C.error, check.D.error});
}

// Makes one block 0.1% too large, and returns its largest entry.
double Spoil(Jacobians& j, std::size_t rows, std::size_t columns) {
  const bool state = rows < 3;
  const bool by_state = columns < 3;
  std::vector<double>& matrix =
      state ? (by_state ? j.A : j.B) : (by_state ? j.C : j.D);
  double largest = 0;
  for (int i = j.row_edges[rows]; i < j.row_edges[rows + 1]; ++i) {
    for (int k = j.column_edges[columns]; k < j.column_edges[columns + 1];
         ++k) {
      double& entry = matrix[(state ? i : i - j.nx) * (by_state ? j.nx : j.nu) +
                             (by_state ? k : k - j.nx)];
      largest = std::max(largest, std::abs(entry));
      entry *= 1.001;
    }
  }
  return largest;
}

TEST(Checker, FailsAnErrorOfATenthOfAPercentInAnyBlock) {
  const Scene scene = StiffHopper();
  Jacobians right = Differentiate(scene);
  const Jacobians oracle = CentralDifferences(scene);
  EXPECT_LT(CheckedError(scene, right), 1e-6);
  EXPECT_LT(RelativeError(right, oracle), 1e-6);
  int spoiled = 0;
  int hidden_in_matrix = 0;
  for (std::size_t rows = 0; rows + 1 < right.row_edges.size(); ++rows) {
    for (std::size_t columns = 0; columns < 4; ++columns) {
      SCOPED_TRACE(absl::StrCat("block ", rows, ", ", columns));
      Jacobians wrong = right;
      if (Spoil(wrong, rows, columns) == 0) continue;
      ++spoiled;
      hidden_in_matrix += std::max(RelativeError(wrong.A, right.A),
                                   RelativeError(wrong.C, right.C)) < 1e-6 &&
                          columns < 3;
      EXPECT_GT(CheckedError(scene, wrong), 1e-6);
      EXPECT_GT(RelativeError(wrong, oracle), 1e-6);
    }
  }
  EXPECT_EQ(spoiled, 16);
  EXPECT_GT(hidden_in_matrix, 0) << "no block is small beside its matrix";
}

TEST(Checker, FailsASmallEntryInABlockThatIsZero) {
  const Scene scene = StiffHopper();
  Jacobians wrong = Differentiate(scene);
  wrong.C[3 * wrong.nx + 7] = 1e-6;  // The magnetometer, by a velocity.
  EXPECT_GT(CheckedError(scene, wrong), 1e-6);
}

}  // namespace
}  // namespace mjgrad::testing
