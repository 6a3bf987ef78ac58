// Real models, at rest and after random pushes.

#include "tests/support/corpus.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// MuJoCo's own steps cannot judge a curved contact, so there, and only there,
// the library's checker does.
std::optional<double> ErrorOnTrueGeometry(const Scene& scene, Jacobians& ours) {
  Workspace workspace;
  TransitionCheck check;
  EXPECT_TRUE(
      CheckTransition(scene.m(), scene.d(), {}, ours.spans(), check, workspace)
          .ok());
  if (!check.smooth) return std::nullopt;
  return std::max({check.A.error, check.B.error, check.C.error, check.D.error});
}

TEST(Corpus, EveryModelIsFiniteAtRestAndRightAtSmoothStates) {
  const std::vector<std::string> paths = CorpusPaths();
  ASSERT_FALSE(paths.empty());
  std::size_t without_fallback = 0;
  for (const std::string& path : paths) {
    SCOPED_TRACE(path);
    const Scene scene = Scene::FromFile(path);
    if (scene.m()->nkey > 0) mj_resetDataKeyframe(scene.m(), scene.d(), 0);
    // Differentiate throws on anything that is not finite.
    bool fell_back = Differentiate(scene).report.Has(Note::Kind::kFallback);
    std::mt19937 random(1);
    const int wanted = scene.m()->nv > 100 ? 1 : 2;
    int judged = 0;
    double worst = 0;
    for (int attempt = 0; attempt < 12 && judged < wanted; ++attempt) {
      Stir(scene, random);
      scene.Step(60);
      // A model that MuJoCo itself cannot keep stable is judged near its start.
      if (scene.d()->warning[mjWARN_BADQACC].number > 0)
        mj_resetData(scene.m(), scene.d());
      Stir(scene, random);
      Jacobians ours = Differentiate(scene);
      fell_back |= ours.report.Has(Note::Kind::kFallback);
      if (ours.report.Has(Note::Kind::kKink) && attempt < 8) continue;
      const std::optional<double> error =
          ours.report.Has(Note::Kind::kTrueGeometry)
              ? ErrorOnTrueGeometry(scene, ours)
              : ErrorIfSmooth(scene, ours);
      if (!error.has_value()) continue;
      worst = std::max(worst, *error);
      ++judged;
    }
    EXPECT_GT(judged, 0);
    EXPECT_LT(worst, 1e-6);
    without_fallback += fell_back ? 0 : 1;
    std::printf("%d states, worst %.0e%s  %s\n", judged, worst,
                fell_back ? ", fell back" : "", path.c_str());
  }
  EXPECT_GE(34 * without_fallback, 30 * paths.size());
}

}  // namespace
}  // namespace mjgrad::testing
