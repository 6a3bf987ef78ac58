// Steers one ball of a planar scene to a target. The gradient comes from
// mjgrad's rollouts, or from stock MuJoCo for comparison.

#ifndef MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SHOOTING_H_
#define MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SHOOTING_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "mjgrad/report.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {

// Each ball has two slide joints, so that qpos holds their positions. With p
// the last ball's final position,
//
//   loss = |p − target|² + effort · Σ |u|² h.
//
// The unknowns are every step's controls or, in a model without any, the first
// ball's starting velocity.
struct Task {
  std::string name;  // Of the demo, and of its file in models/.
  int steps = 0;
  Point target;
  double effort = 0;
  std::vector<double> guess;
  double first_step = 1;  // Of the optimiser.

  // For stock MuJoCo. The stiffness of its contacts, per unit mass (s⁻²), is
  // whichever of 1e3, 3e3, 1e4, 3e4 and 1e5 does best on the rigid model. It
  // gets a guess of its own where its springs would make `guess` miss.
  double stiffness = 0;
  std::vector<double> stock_guess;
};

// The task's model, whose mjgrad.impact plugin makes impacts rigid.
ModelPtr RigidModel(const Task& task);

// The same scene for stock MuJoCo: a contact is a spring, damped to give the
// plugin's restitution.
ModelPtr SpringModel(const Task& task);

// By mjgrad::Rollout. `m` and `task` must outlive the result.
Objective CorrectedObjective(const mjModel* m, const Task& task);

// By mj_step, and mjd_transitionFD chained backward.
Objective StockObjective(const mjModel* m, const Task& task);

struct Motion {
  double loss = 0;
  std::vector<std::vector<Point>> paths;  // steps + 1 points for each ball.
  std::vector<Event> impacts;
};

// Simulates a rigid model step by step, apart from either objective.
Motion Replay(const mjModel* m, const Task& task,
              std::span<const double> unknowns);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SHOOTING_H_
