// mj_setConst's invweight0 arrays, to first order in one body's inertia.
//
// Each weight is a mean of J M⁻¹ Jᵀ over a few rows J, at qpos0. A unit impulse
// along a row gives the body a velocity v at its COM and ω, so
//   δ(J M⁻¹ Jᵀ) = −δmass |v|² − 2 mass v · (ω × δcom) − ωᵀ δinertia ω.
// By reciprocity, six impulses on the body give (v, ω) for all rows at once.

#ifndef MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
#define MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/inertial.h"

namespace mjgrad::parameters {

class InverseWeights {
 public:
  // Expands about the present state of `m`. It overwrites `d`.
  absl::Status Expand(mjModel* m, mjData* d, int body);

  // The body of the expansion, or −1.
  int body() const { return body_; }
  void Clear() { body_ = -1; }

  // Writes the weights for the body's present inertia.
  void Update(mjModel* m) const;

 private:
  using Response = std::array<double, 6>;  // v, then ω, in the body's frame.

  struct Weight {
    double* entry;
    double value;
    int first_row;
    int num_rows;
  };

  void FindResponses(const mjModel* m, const mjData* d, int impulse,
                     const double* qvel);
  void ListWeights(mjModel* m);

  int body_ = -1;
  Inertial inertial_;
  std::array<double, 9> rotation_{};
  std::vector<Response> rows_;  // Six for each body, then dofs, then tendons.
  std::vector<Weight> weights_;
  std::vector<double> impulses_;
  std::vector<double> qvels_;
  std::vector<std::array<double, 6>> velocities_;  // By body, as in cvel.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
