// mj_setConst's invweight0 arrays and dof_M0, to first order in one body's
// inertia or one joint's armature. Only that tree's entries change.
//
// Each weight is a mean of J M⁻¹ Jᵀ over a few rows J, at qpos0. A unit impulse
// along a row gives the body a velocity v at its COM and ω, so
//   δ(J M⁻¹ Jᵀ) = −δmass |v|² − 2 mass v · (ω × δcom) − ωᵀ δinertia ω,
// or it gives the joint the rates r, and δ(J M⁻¹ Jᵀ) = −δarmature |r|². By
// reciprocity, six impulses on the body or joint give these for all rows at
// once.

#ifndef MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
#define MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/inertial.h"

namespace mjgrad::parameters {

// Puts the kinematics, the factor of M and the actuators' moments at qpos0
// into `d`.
absl::Status EvaluateAtReference(const mjModel* m, mjData* d);

class InverseWeights {
 public:
  // Expands about the present state of `m`, for a body that can move or for a
  // joint. `d` must come from EvaluateAtReference.
  void Expand(mjModel* m, mjData* d, mjtObj type, int id);

  // Writes the weights for the present inertia or armature.
  void Update(mjModel* m) const;

 private:
  // To each impulse: v, then ω, in the body's frame; or r.
  using Response = std::array<double, 6>;

  // entry = value + share × Σ (twice the kinetic energy added), over its rows.
  struct Weight {
    double* entry;
    double value;
    double share;
    int first_row;
    int num_rows;
  };

  void FindImpulses(const mjModel* m, const mjData* d);
  void AddWeight(double& entry, double sign, int num_rows);
  void AddBodyWeights(mjModel* m, const mjData* d, int tree);
  void AddDofWeights(mjModel* m, int tree);
  void AddTendonWeights(mjModel* m, const mjData* d);

  int body_ = -1;
  int joint_ = -1;  // −1 for a body's inertia.
  Inertial inertial_;
  double armature_ = 0;
  std::array<double, 9> rotation_{};
  int own_rows_ = 0;  // Where the body's linear rows start.
  std::vector<Response> rows_;
  std::vector<Weight> weights_;
  std::vector<double> impulses_;  // 6 × nv
  std::vector<double> qvels_;
  std::vector<std::array<double, 36>> velocities_;  // By body: six, as in cvel.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
