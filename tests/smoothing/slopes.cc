#include "tests/smoothing/slopes.h"

#include <mujoco/mujoco.h>

#include <stdexcept>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

Jacobians DifferentiateWith(const Scene& scene, const StepOptions& options) {
  static auto* const kWorkspace = new Workspace();
  Jacobians result(scene.m());
  const Status status =
      Transition(scene.m(), scene.d(), options, result.spans(), *kWorkspace);
  if (!status.ok()) throw std::runtime_error(status.message());
  result.report = kWorkspace->report();
  return result;
}

Chained ChainSlope(const Scene& start, int steps, int dof,
                   const StepOptions& options) {
  const Scene scene = start.Copy();
  Chained chain = {.slope = std::vector<double>(2 * scene.m()->nv)};
  chain.slope[dof] = 1;
  for (int step = 0; step < steps; ++step) {
    const Jacobians ours = DifferentiateWith(scene, options);
    const std::vector<double> before = chain.slope;
    mju_mulMatVec(chain.slope.data(), ours.A.data(), before.data(), ours.nx,
                  ours.nx);
    chain.smoothed_steps += ours.report.Has(Note::Kind::kSmoothed) ? 1 : 0;
    chain.events += static_cast<int>(ours.report.events().size());
    chain.analytic &= ours.report.analytic();
    (options.time_of_impact ? StepToiOrThrow : mj_step)(scene.m(), scene.d());
  }
  return chain;
}

std::vector<double> SecantSlope(const Scene& start, int steps, int dof,
                                double width) {
  const mjModel* m = start.m();
  const auto run = [&](double nudge) {
    Scene scene = start.Copy();
    std::vector<double> direction(m->nv);
    direction[dof] = 1;
    mj_integratePos(m, scene.d()->qpos, direction.data(), nudge);
    scene.Step(steps);
    return scene;
  };
  const Scene low = run(-width);
  const Scene high = run(width);
  std::vector<double> slope(2 * m->nv);
  mj_differentiatePos(m, slope.data(), 2 * width, low.d()->qpos,
                      high.d()->qpos);
  for (int i = 0; i < m->nv; ++i) {
    slope[m->nv + i] = (high.d()->qvel[i] - low.d()->qvel[i]) / (2 * width);
  }
  return slope;
}

}  // namespace mjgrad::testing
