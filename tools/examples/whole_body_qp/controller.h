// A whole-body controller that keeps MuJoCo's humanoid on both feet.

#ifndef MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_CONTROLLER_H_
#define MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_CONTROLLER_H_

#include <mujoco/mujoco.h>

#include <Eigen/Core>
#include <vector>

#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tools/examples/whole_body_qp/quadratic_program.h"

namespace mjgrad::tools {

// Where the centre of mass should be, in the world.
struct ComTarget {
  Eigen::Vector3d position;
  Eigen::Vector3d velocity = Eigen::Vector3d::Zero();
  Eigen::Vector3d acceleration = Eigen::Vector3d::Zero();
};

// Throws Error if the model lacks the element.
int FindHumanoidPart(const mjModel* m, mjtObj type, const char* name);

class Controller {
 public:
  // The posture in `d` is the one to return to. Without `use_drift`, J̇ v and
  // Ȧ v count as zero.
  Controller(const mjModel* m, const mjData* d, bool use_drift);

  // Sets d->ctrl. Call it between mj_step1 and mj_step2.
  void Control(mjData* d, const ComTarget& target);

 private:
  void FindTerms(const mjData* d);
  void AddTasks(const mjData* d, const ComTarget& target,
                QuadraticProgram& program) const;
  void AddJointLimits(const mjData* d, QuadraticProgram& program) const;
  void AddFriction(QuadraticProgram& program) const;

  const mjModel* m_;
  bool use_drift_;
  Vector rest_qpos_;
  Vector gear_;  // The torque of a unit control, for each dof.
  std::vector<Frame> frames_;
  Workspace workspace_;

  Vector position_, orientation_, velocity_, drift_;
  Matrix jacobian_;
  Matrix momentum_matrix_;
  Vector momentum_drift_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_EXAMPLES_WHOLE_BODY_QP_CONTROLLER_H_
