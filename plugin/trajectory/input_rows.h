// The inputs that a caller gives as a row for each step of a motion.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_INPUT_ROWS_H_
#define MJGRAD_PLUGIN_TRAJECTORY_INPUT_ROWS_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "mjgrad/rollout.h"

namespace mjgrad {

struct InputRows {
  const char* name;
  std::span<const double> rows;  // Empty if not given.
  mjtSize width;
  mjtNum* mjData::* field;
};

inline std::array<InputRows, 5> RowsOfInputs(const mjModel* m,
                                             std::span<const double> controls,
                                             const ExternalInputs& given) {
  return {
      {{"controls", controls, m->nu, &mjData::ctrl},
       {"qfrc_applied", given.qfrc_applied, m->nv, &mjData::qfrc_applied},
       {"xfrc_applied", given.xfrc_applied, 6 * m->nbody,
        &mjData::xfrc_applied},
       {"mocap_pos", given.mocap_pos, 3 * m->nmocap, &mjData::mocap_pos},
       {"mocap_quat", given.mocap_quat, 4 * m->nmocap, &mjData::mocap_quat}}};
}

// Writes one step's row of each input that is given into `d`.
inline void SetInputs(std::span<const InputRows> inputs, std::size_t step,
                      mjData* d) {
  for (const InputRows& input : inputs) {
    if (input.rows.empty()) continue;
    std::copy_n(&input.rows[step * input.width], input.width, d->*input.field);
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_INPUT_ROWS_H_
