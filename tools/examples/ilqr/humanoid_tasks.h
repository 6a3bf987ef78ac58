// Tasks for MuJoCo's humanoid under receding-horizon control.

#ifndef MJGRAD_TOOLS_EXAMPLES_ILQR_HUMANOID_TASKS_H_
#define MJGRAD_TOOLS_EXAMPLES_ILQR_HUMANOID_TASKS_H_

#include <mujoco/mujoco.h>

#include <array>

#include "tools/examples/ilqr/ilqr.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

struct HumanoidTask {
  const char* name;
  double speed;  // Wanted along x, in m/s.
  double push;   // A horizontal impulse on the torso, in N s.
};

inline constexpr std::array<HumanoidTask, 3> kHumanoidTasks = {
    {{"stand", 0, 0}, {"push", 0, 20}, {"walk", 0.6, 0}}};

// The model as it ships, with the sensors that the tasks' costs read.
ModelPtr HumanoidWithSensors();

ilqr::Problem HumanoidProblem(const mjModel* m, const HumanoidTask& task,
                              int steps);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_EXAMPLES_ILQR_HUMANOID_TASKS_H_
