// One instance of mjgrad.soft in one mjData: it poses the step's problem from
// MuJoCo's state, and applies the solution as passive forces.
//
// With J the vertices' Jacobian and τ the other forces that are known when the
// plugin runs,
//
//   τ = qfrc_passive so far + applied forces + actuator forces − RNE bias
//   y = x₀ + h J (v + h (M + h D)⁻¹ τ)
//
// where D is ImplicitDamping on the dofs that move a pin. Then qfrc_passive
// gains Jᵀf and the obstacles' wrenches. An obstacle keeps
// its velocity: its end pose is (p + h ṗ, exp(h ω) R).

#ifndef MJGRAD_PLUGIN_SOFT_SOFT_BODY_H_
#define MJGRAD_PLUGIN_SOFT_SOFT_BODY_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "plugin/soft/binding.h"
#include "plugin/soft/config.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/solver.h"

namespace mjgrad::soft {

bool DampsJointsImplicitly(const mjModel* m);

// The linear damping on `dof` that the integrator takes implicitly: the joint's
// own, and that of unsaturated servos on it.
double ImplicitDamping(const mjModel* m, const mjData* d, int dof);

// Values that replace the MJCF attributes in one mjData and its copies.
struct MaterialOverride {
  std::optional<double> young;
  std::optional<double> poisson;
};

class SoftBody {
 public:
  // Null if `instance` is another plugin's, or was made by another release.
  static SoftBody* Find(const mjData* d, int instance);

  // Does nothing if `instance` is another plugin's.
  static void CopyOverride(const mjData* from, mjData* to, int instance);

  // The passive stage. On failure `d` gains no force. On scratch data, where
  // derivatives are taken, a solve that stops short is a failure.
  absl::Status AddForces(const mjModel* m, mjData* d, int instance);

  // Survives mj_resetData.
  MaterialOverride& material_override() { return override_; }

  // False until AddForces succeeds. The rest describe that call.
  bool solved() const { return solved_; }
  const Binding& binding() const { return binding_; }
  const Problem& problem() const { return problem_; }
  const Solver& solver() const { return *solver_; }
  absl::Status Linearize(Linearization& linearization);

  // True for the first solve to stop short since the last ResetWarning.
  bool TakeWarning();
  void ResetWarning() { warned_ = false; }

 private:
  absl::Status FitSolver();
  void PredictAcceleration(const mjModel* m, mjData* d);
  void DampCarrier(const mjModel* m, mjData* d);
  void PoseVertices(const mjModel* m, const mjData* d);
  void PoseCarrier(const mjModel* m, const mjData* d);
  void PoseObstacles(const mjModel* m, const mjData* d);

  // Another copy of the library may have registered the plugin.
  std::size_t size_tag_ = sizeof(SoftBody);

  MaterialOverride override_;
  Config config_;
  Binding binding_;
  Problem problem_;
  std::unique_ptr<Solver> solver_;
  int num_threads_ = 0;
  bool solved_ = false;
  bool warned_ = false;

  std::vector<double> force_;
  std::vector<double> acceleration_;  // (M + h D)⁻¹ τ
  std::vector<double> rates_;
  std::vector<double> unit_;
  std::vector<double> mobility_;
  std::vector<double> inertia_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_SOFT_BODY_H_
