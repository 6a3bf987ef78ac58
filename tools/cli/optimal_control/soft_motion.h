// Reads and draws the motion of a model's only flex. It must hang from the
// world with no rotation, so that qpos holds its free vertices' displacements
// along x, y and z.

#ifndef MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SOFT_MOTION_H_
#define MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SOFT_MOTION_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/support/chart.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {

using Vector3 = std::array<double, 3>;

// The qpos of each point of a rollout.
using SoftMotion = std::vector<std::vector<double>>;

// Runs the problem without its gradient.
SoftMotion Simulate(const mjModel* m, const mjData* start,
                    RolloutProblem problem, Workspace& workspace);

// The mean of some free vertices.
class Marker {
 public:
  // Takes those that rest below `height`.
  Marker(const mjModel* m, double height);

  Vector3 Position(std::span<const double> qpos) const;
  Vector3 Velocity(std::span<const double> qvel) const;

  // Adds an equal share of `total` to each vertex's three entries of `values`.
  // This turns a gradient by the position or velocity into one by qpos or qvel.
  void Spread(const Vector3& total, std::span<double> values) const;

  // Returns weight · |position − target|², and adds its gradient.
  double Miss(const RolloutPoint& point, const Vector3& target, double weight,
              const PointGradient& gradient) const;

  // Its x and z.
  std::vector<Point> Path(const SoftMotion& motion) const;

 private:
  std::vector<int> dofs_;  // The first of each vertex.
  Vector3 rest_ = {};
};

// The flex's outline in x and z, as segments with gaps between them.
std::vector<Point> Outline(const mjModel* m, std::span<const double> qpos);

// `runs` come from LossSeries.
Panel SoftLossPanel(std::vector<Series> runs);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_OPTIMAL_CONTROL_SOFT_MOTION_H_
