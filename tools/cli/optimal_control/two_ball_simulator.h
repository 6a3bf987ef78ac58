// A simulator of two equal elastic balls, in which each time-of-impact
// correction can be left out. The library has no such switch.

#ifndef MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_TWO_BALL_SIMULATOR_H_
#define MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_TWO_BALL_SIMULATOR_H_

#include <mujoco/mujoco.h>

#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/shooting.h"

namespace mjgrad::tools {

enum class Correction {
  // The impulse is found at the penetrated pose, and acts for the whole step.
  kNone,
  // That impulse acts from the time of impact (Hu et al., DiffTaichi, 2020).
  kPosition,
  // Its normal and speed are taken at that time too (Zhong et al., L4DC 2023).
  // This is the library's step.
  kBoth,
};

// The task's loss, and its exact gradient in the chosen simulator. `m` has two
// balls of unit mass and no walls, and gives only their radius, their starting
// positions and the timestep. `m` and `task` must outlive the result.
Objective TwoBallObjective(const mjModel* m, const Task& task,
                           Correction correction);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_TWO_BALL_SIMULATOR_H_
