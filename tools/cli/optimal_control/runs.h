// Optimises a task in several ways, and sets the results side by side.

#ifndef MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_RUNS_H_
#define MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_RUNS_H_

#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/shooting.h"
#include "tools/support/chart.h"

namespace mjgrad::tools {

struct Run {
  std::string label;
  std::string color;
  Minimum minimum;  // Its losses are those of the simulator that was optimised.
  Motion motion;    // Its result on the rigid model.
};

// Prints what the lines of progress below it mean.
void PrintProgressHeading();

// Minimises from the task's guess, and replays the result on `rigid`.
Run Optimize(const mjModel* rigid, const Task& task, const Objective& objective,
             const std::string& label, const std::string& color);

// The stock run, then mjgrad's, with the same optimiser and budget.
std::vector<Run> OptimizeBothWays(const mjModel* rigid, const Task& task);

// A table with one row for each. An `optimum` of 0 gets no percentages.
void PrintRuns(const std::vector<Run>& runs, double optimum);

// Walls, the target and each run's paths. The last run's balls are outlined
// where they start and end.
Panel MotionPanel(const mjModel* rigid, const Task& task,
                  const std::vector<Run>& runs);

// The lowest loss so far, against the number of gradients.
Series LossSeries(const Minimum& minimum, const std::string& label,
                  const std::string& color);

Panel LossPanel(const std::vector<Run>& runs, double optimum);

// The size of the force against time.
Panel ForcePanel(const mjModel* m, const std::vector<Run>& runs);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_RUNS_H_
