// Keeps what the compiler derives with mj_setConst in step with a model's other
// numbers. mj_setConst is at least quadratic in the dofs, so most changes use
// closed forms on the few elements that they reach.

#ifndef MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_
#define MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_

#include <mujoco/mujoco.h>

#include <map>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/parameters/inverse_weights.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

class ModelConstants {
 public:
  // `m` was compiled from `spec`, and must outlive the use of this object.
  absl::Status Reset(const SpecIndex& spec, std::span<const Setting> settings,
                     mjModel* m);

  // Derives them all anew.
  absl::Status Derive();

  // Prepares for small changes to one setting, which may change the inertia of
  // `body`, unless that is the world.
  absl::Status Focus(const Setting& setting, int body);

  // The elements whose numbers those changes reach. Empty if it may be any.
  std::span<const Owner> reach() const { return reach_; }

  // Follows such a change to first order, if the reach is not empty.
  void Update();

 private:
  // An entry that mj_setConst fills in only while it holds the MJCF's marker.
  struct Written {
    double* entry;
    double value;
  };

  void FindAutomatic(const SpecIndex& spec, std::span<const Setting> settings);
  bool NeedsDerive(const Setting& setting, int body) const;
  void ReachTree(int tree);
  void SetSpringDamper(int joint, const double* pair);
  void SetDamping(int actuator, double ratio);

  mjModel* m_ = nullptr;
  ScratchData data_;
  bool at_reference_ = false;  // data_ is from EvaluateAtReference.
  std::vector<Written> written_;
  std::map<int, const double*> spring_dampers_;  // By joint.
  std::map<int, double> damp_ratios_;            // By actuator.
  bool scales_masses_ = false;
  bool scales_muscles_ = false;  // A peak force follows actuator_acc0.

  std::vector<Owner> reach_;
  bool moves_weights_ = false;
  InverseWeights weights_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_
