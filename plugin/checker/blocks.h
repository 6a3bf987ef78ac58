// The blocks of a step's derivative whose entries share a unit, and so a scale.

#ifndef MJGRAD_PLUGIN_CHECKER_BLOCKS_H_
#define MJGRAD_PLUGIN_CHECKER_BLOCKS_H_

#include <mujoco/mujoco.h>

#include <vector>

namespace mjgrad {

// Rows number the next state's tangent, then the sensors.
struct RowBlock {
  int first = 0;
  int size = 0;
  bool sensor = false;
};

// Positions, velocities and activations if `state`, then each sensor if
// `sensors`. Empty blocks are left out.
inline std::vector<RowBlock> RowBlocks(const mjModel* m, bool state,
                                       bool sensors) {
  std::vector<RowBlock> blocks;
  const int nv = static_cast<int>(m->nv);
  const int na = static_cast<int>(m->na);
  if (state) blocks = {{0, nv}, {nv, nv}, {2 * nv, na}};
  for (int id = 0; sensors && id < m->nsensor; ++id)
    blocks.push_back(
        {2 * nv + na + m->sensor_adr[id], m->sensor_dim[id], true});
  std::erase_if(blocks, [](const RowBlock& block) { return block.size == 0; });
  return blocks;
}

// Inputs number the state's tangent, then the controls. Their blocks are the
// positions, the velocities, the activations and the controls.
inline constexpr int kNumInputBlocks = 4;
inline int InputBlock(const mjModel* m, int input) {
  return (input >= m->nv) + (input >= 2 * m->nv) + (input >= 2 * m->nv + m->na);
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CHECKER_BLOCKS_H_
