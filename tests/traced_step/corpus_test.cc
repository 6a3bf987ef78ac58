// Real models: those in the folder MJGRAD_CORPUS, or else the project's own and
// some that ship with MuJoCo. A folder's index.txt, if it has one, lists them.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <span>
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

namespace fs = std::filesystem;

std::vector<std::string> ModelPaths() {
  const char* corpus = std::getenv("MJGRAD_CORPUS");
  if (corpus == nullptr) {
    return {SourcePath("models/bounce.xml"),
            SourcePath("models/throw.xml"),
            SampleModelPath("humanoid/humanoid.xml"),
            SampleModelPath("car/car.xml"),
            SampleModelPath("balloons/balloons.xml"),
            SampleModelPath("slider_crank/slider_crank.xml"),
            SampleModelPath("tendon_arm/arm26.xml")};
  }
  std::vector<std::string> paths;
  std::ifstream index(fs::path(corpus) / "index.txt");
  for (std::string line; index >> line;)
    paths.push_back(fs::path(corpus) / line);
  if (!paths.empty()) return paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(corpus)) {
    if (entry.path().extension() != ".xml") continue;
    // Files that are only included by others do not load.
    mjModel* m = mj_loadXML(entry.path().c_str(), nullptr, nullptr, 0);
    if (m != nullptr) paths.push_back(entry.path());
    mj_deleteModel(m);
  }
  return paths;
}

// Pushes every dof, and sets the controls inside their ranges.
void Stir(const Scene& scene, std::mt19937& random) {
  const mjModel* m = scene.m();
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (double& rate : std::span(scene.d()->qvel, m->nv))
    rate += 0.1 * uniform(random);
  for (int i = 0; i < m->nu; ++i) {
    const double* range = m->actuator_ctrlrange + 2 * i;
    const double share = 0.5 + 0.15 * uniform(random);
    scene.d()->ctrl[i] = m->actuator_ctrllimited[i]
                             ? range[0] + share * (range[1] - range[0])
                             : share - 0.3;
  }
}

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
  const std::vector<std::string> paths = ModelPaths();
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
