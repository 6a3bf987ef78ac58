// The forces of mjgrad.soft, each instance as one linear block on the tape.
// Matches soft/soft_body.h.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_SOFT_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_SOFT_FORCES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/block_solver.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {
namespace soft {
class SoftBody;
}

// True if `instance` is mjgrad.soft's.
bool IsSoftBody(const mjData* d, int instance);
bool HasSoftBodies(const mjData* d);

// Unimplemented if a flex is not mjgrad.soft's.
absl::Status CheckFlexesAreSoft(const mjModel* m, const mjData* d);

class SoftForces {
 public:
  // `forces` holds the other passive, applied and actuator forces, and is used
  // up.
  absl::Status Trace(Stage& stage, JointSpaceInertia& inertia,
                     ForceSum& forces);

  // forces += what the last Trace found.
  void AddTo(ForceSum& forces) const;

 private:
  absl::Status TraceBody(Stage& stage, JointSpaceInertia& inertia, int instance,
                         ForceSum& forces);
  void TraceRates(Stage& stage, JointSpaceInertia& inertia,
                  const soft::SoftBody& body, ForceSum& forces);
  void GatherInputs(Stage& stage, int instance, const soft::SoftBody& body);
  void Gather(const Vec3v& input);

  std::vector<Var> others_;
  std::vector<Var> total_;  // Of the instances traced so far.
  BlockSolver solver_;
  std::vector<Var> damping_;  // By carrier dof.
  std::vector<Var> acceleration_;
  std::vector<Var> rates_;
  MotionField motion_;
  std::vector<Vec3v> points_;
  std::vector<Term> inputs_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_SOFT_FORCES_H_
