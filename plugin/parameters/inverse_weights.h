// Keeps a model's weights (weight_slopes.h) right to first order, while a few
// of its other numbers change a little.

#ifndef MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
#define MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <utility>
#include <vector>

#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/weight_slopes.h"

namespace mjgrad::parameters {

class InverseWeights {
 public:
  // Expands about the present `m`, for which `d` has the factor of M at qpos0.
  // Both must outlive the use of this object. Of actuator_acc0, only the
  // entries `muscles` follow.
  void Reset(mjModel* m, mjData* d, std::span<const int> muscles);

  // Forgets what was watched. The model must be as at Reset again.
  void Clear();

  // Watches a body of a tree, or a joint for kArmature.
  void Watch(Cause cause, int id);

  // Writes the weights for the watched numbers as they are now. If tendons or
  // actuators' moments have changed, `moved` has them, and otherwise it is
  // null.
  void Update(const mjData* moved);

 private:
  struct Watched {
    Cause cause;
    int id;
    Inertial inertial;  // These three are as at Reset.
    Transform pose;
    double armature = 0;
    std::vector<WeightSlope> slopes;
  };

  CauseNumbers ChangeOf(const Watched& watched) const;
  void FollowPaths(const mjData* moved);
  void Add(double* weight, double change);

  mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  std::span<const int> muscles_;
  std::vector<PathWeight> paths_;  // The tendons', then the muscles'.
  WeightSlopes slopes_;
  std::vector<Watched> watched_;
  std::vector<std::pair<double*, double>> overwritten_;  // By the last Update.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_INVERSE_WEIGHTS_H_
