// Keeps what the compiler derives with mj_setConst in step with a model's other
// numbers. mj_setConst is at least quadratic in the dofs, so small changes use
// closed forms on the elements that they reach.

#ifndef MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_
#define MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_

#include <mujoco/mujoco.h>

#include <map>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/inverse_weights.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/reference_pose.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/weight_slopes.h"

namespace mjgrad::parameters {

class ModelConstants {
 public:
  // `m` was compiled from `spec`, and must outlive the use of this object.
  absl::Status Reset(const SpecIndex& spec, std::span<const Setting> settings,
                     mjModel* m);

  // Derives them all with mj_setConst.
  absl::Status Derive();

  // The same without it, taking the weights from a model of the same numbers.
  absl::Status Adopt(const mjModel* compiled);

  // Prepares for small changes to one setting, which may change the inertias of
  // `bodies`.
  absl::Status Focus(const Setting& setting, std::span<const int> bodies);

  // Prepares instead for a common factor on all masses and inertias. It needs
  // Adopt, and reaches all bodies besides reach().
  void FocusOnAllMasses();

  // What those changes reach. If it is empty for a setting, they have no closed
  // form, and need Derive.
  const Reach& reach() const { return reach_; }

  // Follows such a change to first order.
  absl::Status Update();

 private:
  // How much of the reference pose a setting changes.
  enum class Moves { kNothing, kMoments, kPoses };

  void FindAutomatic(const SpecIndex& spec, std::span<const Setting> settings);
  void FindWhatFollowsPoses();
  absl::Status Prepare();
  Moves WhatMoves(const Setting& setting) const;
  bool NeedsDerive(const Setting& setting) const;
  void Watch(Cause cause, int id);
  void ReachPaths();
  void SetSpringDamper(int joint, const double* pair);
  void SetDamping(int actuator, double ratio);

  mjModel* m_ = nullptr;
  AutomaticElements automatic_;
  std::map<int, const double*> spring_dampers_;  // By joint.
  std::map<int, double> damp_ratios_;            // By actuator.
  std::vector<int> muscles_;  // The outputs whose peak force follows acc0.
  std::vector<int> moment_readers_;  // The actuators of those last two kinds.
  bool follows_poses_ = false;       // Some constant other than a weight does.
  bool has_tendon_armature_ = false;

  ReferencePose reference_;  // Stays as at Focus.
  ReferencePose moved_;      // Follows each Update.
  bool prepared_ = false;    // Those two and weights_ are for this model.
  InverseWeights weights_;

  Reach reach_;
  Moves moves_ = Moves::kNothing;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_MODEL_CONSTANTS_H_
