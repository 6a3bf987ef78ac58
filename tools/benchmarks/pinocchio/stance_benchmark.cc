// A and B of Go1 on four feet, against Crocoddyl's calc and calcDiff. Both
// include their own forward pass. Crocoddyl is told which feet are down and
// pins them; mjgrad finds the contacts and solves for their friction.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/benchmarks/pinocchio/peer_state.h"
#include "tools/benchmarks/pinocchio/stance.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"

namespace mjgrad::tools {
namespace {

void Go1OnFourFeet(benchmark::State& state) {
  constexpr int kKnots = 10;
  constexpr int kStepsBetweenKnots = 40;
  // Relative. Pinned feet carry about what soft ones do, if the models match.
  constexpr double kSupportTolerance = 0.25;

  const ModelPtr model = LoadOrSkip(state, "menagerie/unitree_go1/scene.xml");
  if (model == nullptr) return;
  const mjModel* m = model.get();
  const DataPtr data = MakeData(m);
  mjData* d = data.get();
  std::vector<int> feet;
  for (const char* name : {"FR", "FL", "RR", "RL"})
    feet.push_back(mj_name2id(m, mjOBJ_GEOM, name));
  Stance stance(m, feet);

  std::vector<std::pair<std::vector<double>, PeerState>> knots;
  double worst = 0;
  RandomMotion motion(m, {.keyframe = 0, .amplitude = 0.03});
  while (knots.size() < kKnots) {
    for (int step = 0; step < kStepsBetweenKnots; ++step) motion.Step();
    mj_copyData(d, m, motion.data());
    mj_forward(m, d);
    if (d->ncon != std::ssize(feet))
      return state.SkipWithError("Go1 is not on four feet");
    auto& [ours, theirs] = knots.emplace_back(
        std::vector<double>(mj_stateSize(m, mjSTATE_INTEGRATION)),
        PeerState(m, d));
    mj_getState(m, motion.data(), ours.data(), mjSTATE_INTEGRATION);
    stance.Differentiate(theirs);
    worst =
        std::max(worst, std::abs(stance.Support() / d->qfrc_constraint[2] - 1));
  }
  if (!(worst < kSupportTolerance))
    return state.SkipWithError("MuJoCo's and Crocoddyl's feet disagree");

  const std::size_t nx = 2 * m->nv;
  std::vector<double> a(nx * nx), b(nx * m->nu);
  Workspace workspace;
  const auto ours = [&] {
    for (const auto& knot : knots) {
      mj_setState(m, d, knot.first.data(), mjSTATE_INTEGRATION);
      ThrowIfError(Transition(m, d, {}, {a, b}, workspace));
    }
  };
  const auto theirs = [&] {
    for (const auto& knot : knots) stance.Differentiate(knot.second);
  };
  Compare(state, {{"mjgrad", ours}, {"crocoddyl", theirs}});
  state.counters["support_error"] = worst;
}
BENCHMARK(Go1OnFourFeet)->Iterations(300);

}  // namespace
}  // namespace mjgrad::tools
