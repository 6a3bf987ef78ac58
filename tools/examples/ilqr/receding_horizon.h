// Model-predictive control of the humanoid: one iteration of iLQR in each
// control period, on a copy of the model with a longer timestep.

#ifndef MJGRAD_TOOLS_EXAMPLES_ILQR_RECEDING_HORIZON_H_
#define MJGRAD_TOOLS_EXAMPLES_ILQR_RECEDING_HORIZON_H_

#include <mujoco/mujoco.h>

#include <variant>
#include <vector>

#include "tools/examples/ilqr/humanoid_tasks.h"
#include "tools/examples/ilqr/ilqr.h"
#include "tools/support/chart.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {

struct Episode {
  double cost = 0;      // The mean rate.
  double distance = 0;  // Along x, in m.
  bool fell = false;
  double seconds = 0;                       // Of CPU time, for each iteration.
  std::vector<Point> cost_rates;            // Against time.
  std::vector<std::vector<double>> frames;  // qpos, at even times.
};

// Where a planner gets its matrices: after each rollout, or during it.
using Linearization = std::variant<ilqr::Derivative, ilqr::LinearizingStep>;

// The seed sets a small starting velocity, and the direction of the push.
Episode RunEpisode(const mjModel* m, const HumanoidTask& task,
                   const Linearization& linearization, int seed);

// A start at a keyframe, or −1 for none, with that small velocity. Seed 0 has
// none.
DataPtr SeededStart(const mjModel* m, int keyframe, int seed);

// Stick figures of the frames from the side, spread along x.
Panel FilmStrip(const mjModel* m, const Episode& episode);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_EXAMPLES_ILQR_RECEDING_HORIZON_H_
