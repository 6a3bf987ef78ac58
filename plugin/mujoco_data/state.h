// The part of mjData that a step changes, and checks on a caller's arguments.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_STATE_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_STATE_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/mujoco_data/version.h"  // IWYU pragma: export

namespace mjgrad {

struct State {
  void ReadFrom(const mjModel* m, const mjData* d);
  void WriteTo(mjData* d) const;

  double time = 0;
  std::vector<double> qpos;
  std::vector<double> qvel;
  std::vector<double> act;
};

// The size of a state's tangent: 2 nv + na.
inline int TangentSize(const mjModel* m) {
  return static_cast<int>(2 * m->nv + m->na);
}

// difference = to ⊖ from, in the tangent space.
void StateDifference(const mjModel* m, const State& from, const State& to,
                     std::span<double> difference);

// Fails for another MuJoCo than mjgrad was built for, for null pointers, for
// data made from another model, and for a state or input that MuJoCo would call
// bad. Names the element.
absl::Status CheckModelAndData(const mjModel* m, const mjData* d);

// Likewise, but of the values it reads only qpos, qvel and the mocap poses.
absl::Status CheckModelAndMotion(const mjModel* m, const mjData* d);

// Likewise, but it reads no values.
absl::Status CheckDataFitsModel(const mjModel* m, const mjData* d);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_STATE_H_
