// Forward and inverse dynamics of one stage, from the balance of forces
//   net(q, v, act, ctrl, a) = τ + Jᵀ f(J a − aref) − M a − c.
// Forward dynamics differentiates net = 0, the optimality condition of MuJoCo's
// solvers, and not their iterations. Noslip, which leaves that optimum,
// follows.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_DYNAMICS_H_
#define MJGRAD_PLUGIN_TRACED_STEP_DYNAMICS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/constraint_forces.h"
#include "plugin/traced_step/constraint_hessian.h"
#include "plugin/traced_step/foreign_forces.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/noslip.h"
#include "plugin/traced_step/soft_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {

class Dynamics {
 public:
  // Finds qacc's tangent. Unimplemented means that the caller must fall back.
  absl::Status TraceForward(Stage& stage);

  // The parts of that, for a caller that solves with another matrix. The first
  // leaves the net force at the constant `qacc` in forces().dofs(); no
  // constraint force may depend on it. The second checks that they balance.
  absl::Status TraceNetForces(Stage& stage, std::span<const double> qacc);
  void ExpectBalance(Stage& stage);

  // Inverse dynamics, in two parts: the forces that do not depend on qacc, and
  // then qfrc_inverse, less qfrc_actuator if `actuation`. In between, leave
  // forces() alone.
  absl::Status BeginInverse(Stage& stage);
  absl::Status FinishInverse(Stage& stage, std::span<const Var> qacc,
                             bool actuation, std::span<Var> qfrc_inverse);

  std::span<const Var> qacc() const { return qacc_; }
  const Actuation& actuation() const { return actuation_; }

  // efc_force, with its response to qacc.
  std::span<const Var> RowForces(const Stage& stage);

  // δqacc += H⁻¹ δforces, after TraceForward. Uses up `forces`.
  void AddForceTangents(const ConstraintHessian& hessian,
                        std::span<Sum> forces);

  const ConstraintHessian& hessian() const { return hessian_; }

  // Shared with the other parts of a step.
  JointSpaceInertia& inertia() { return inertia_; }
  ForceSum& forces() { return forces_; }
  LocalDifferences& differences() { return differences_; }

 private:
  void TraceGravityCompensation(Stage& stage);
  absl::Status AddPassive(Stage& stage);
  absl::Status TraceSoftBodies(Stage& stage);
  absl::Status TraceActuators(Stage& stage);

  // forces_ = the passive forces. Also traces the actuators.
  absl::Status AddSmoothForces(Stage& stage);

  // forces_ += constraint − inertial forces, at qacc_.
  absl::Status AddReactions(Stage& stage);

  ForceSum forces_;
  Actuation actuation_;
  SoftForces soft_;
  ConstraintForces constraints_;
  JointSpaceInertia inertia_;
  ConstraintHessian hessian_;
  Noslip noslip_;
  LocalDifferences differences_;
  ForeignForces foreign_;
  std::vector<Var> qacc_;
  std::vector<Var> added_qacc_;
  std::vector<Var> gravity_compensation_;
  std::vector<Var> differenced_;
  bool rows_follow_qacc_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_DYNAMICS_H_
