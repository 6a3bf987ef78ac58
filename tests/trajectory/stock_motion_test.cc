// A rollout's motion is that of mj_step with its solve converged.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tests/support/corpus.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// The largest gap between a rollout's states and those that mj_step reaches
// from the state before. Whole motions would part by rounding, where they are
// chaotic. The rollout also takes a gradient, which must not change its motion.
double GapFromStock(const Scene& scene, int steps) {
  const mjModel* m = scene.m();
  constexpr int kSpec = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;
  const int size = mj_stateSize(m, kSpec);
  std::vector<double> states((steps + 1) * size);
  std::vector<double> by_start(2 * m->nv + m->na);
  RolloutProblem problem{.steps = steps};
  problem.final_loss = [](const RolloutPoint& point, const PointGradient& by) {
    by.state[point.qvel.size()] = 1;
    return point.qvel[0];
  };
  RolloutResult result{.by_start = by_start, .states = states};
  Workspace workspace;
  const Status status = Rollout(m, scene.d(), problem, result, workspace);
  EXPECT_TRUE(status.ok()) << status.message();

  const Scene stock = scene.Copy();
  Converge(stock.m());
  std::vector<double> next(size);
  double gap = 0;
  for (int step = 0; step < steps; ++step) {
    mj_setState(stock.m(), stock.d(), &states[step * size], kSpec);
    stock.Step();
    mj_getState(stock.m(), stock.d(), next.data(), kSpec);
    for (int i = 0; i < size; ++i) {
      gap = std::max(gap, std::abs(states[(step + 1) * size + i] - next[i]) /
                              (1 + std::abs(next[i])));
    }
  }
  return gap;
}

TEST(StockMotion, CurvedContactsAreMuJoCos) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <geom type="box" size=".5 .5 .03" pos="0 0 -.03"/>
    <body pos="0 0 .05"><freejoint/><geom type="cylinder" size=".03 .05"/></body>
    <body pos=".004 0 .13"><freejoint/><geom type="cylinder" size=".02 .03"/></body>
    <body pos=".2 0 .03" euler="90 0 20"><freejoint/>
      <geom type="cylinder" size=".03 .05"/></body>
    <body pos="-.2 0 .022" euler="10 0 0"><freejoint/>
      <geom type="ellipsoid" size=".05 .04 .02"/></body>
    </worldbody></mujoco>)");
  scene.Step(50);
  ASSERT_GE(scene.d()->ncon, 8);
  EXPECT_LT(GapFromStock(scene, 30), 1e-9);
}

TEST(StockMotion, CorpusRolloutsAreMuJoCos) {
  const std::vector<std::string> paths = CorpusPaths();
  ASSERT_FALSE(paths.empty());
  for (const std::string& path : paths) {
    SCOPED_TRACE(path);
    const Scene scene = Scene::FromFile(path);
    if (scene.m()->nkey > 0) mj_resetDataKeyframe(scene.m(), scene.d(), 0);
    std::mt19937 random(1);
    Randomize(scene, random, 0.02);
    scene.Step(150);
    EXPECT_LT(GapFromStock(scene, 20), 1e-9);
  }
}

}  // namespace
}  // namespace mjgrad::testing
