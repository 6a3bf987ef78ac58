// Equal boxes in symmetric poses, where MuJoCo's clipping is tied.

#include <mujoco/mujoco.h>

#include <string>

#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

Scene TwoBoxes(const std::string& size, const std::string& first,
               const std::string& second) {
  const std::string box =
      "><freejoint/><geom type='box' size='" + size + "'/></body>";
  return Scene::FromXml(
      "<mujoco><worldbody><geom type='plane' size='1 1 1'/><body " + first +
      box + "<body " + second + box + "</worldbody></mujoco>");
}

TEST(AlignedBoxes, LeaningDominoesMatchDifferences) {
  const Scene scene =
      TwoBoxes("0.008 0.044 0.089", "pos='-0.1 0 0.089' euler='0 7 0'",
               "pos='0 0 0.089'");
  int tied = 0;
  for (int sample = 0; sample < 20; ++sample) {
    scene.Step(sample == 0 ? 19 : 20);
    if (!Differentiate(scene).report.Has(Note::Kind::kKink)) continue;
    ++tied;
    EXPECT_TRUE(MatchesDifferences(scene)) << scene.d()->time;
  }
  EXPECT_GE(tied, 4);
}

// Each column has equal slopes on both sides, yet the step has no derivative.
TEST(AlignedBoxes, ATurnedStackIsReportedAndNotJudged) {
  const Scene scene =
      TwoBoxes("0.1 0.1 0.1", "pos='0 0 0.1'", "pos='0 0 0.3' euler='0 0 20'");
  scene.Step(100);
  Jacobians ours = Differentiate(scene);
  EXPECT_TRUE(ours.report.Has(Note::Kind::kKink));
  TransitionCheck check;
  Workspace workspace;
  ASSERT_TRUE(
      CheckTransition(scene.m(), scene.d(), {}, ours.spans(), check, workspace)
          .ok());
  EXPECT_FALSE(check.smooth);
  EXPECT_LT(check.A.error, 1e-3);
}

}  // namespace
}  // namespace mjgrad::testing
