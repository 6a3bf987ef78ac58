// MuJoCo's noslip solver. From the optimum, it sweeps over the friction forces
// and sets each block of them to what would stop its slip, within its bound.
// The other forces stay. Matches solNoSlip.
//
// The result depends on how many sweeps ran, and their limit does not fix the
// forces. So this differentiates the sweeps themselves, as many as MuJoCo runs.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_NOSLIP_H_
#define MJGRAD_PLUGIN_TRACED_STEP_NOSLIP_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

#include "plugin/laws/friction_block.h"
#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/inertia_matrix.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class Noslip {
 public:
  // Moves `qacc` and `row_forces`, with their tangents, on from the optimum.
  void Trace(Stage& stage, JointSpaceInertia& inertia, std::span<Var> qacc,
             std::span<Var> row_forces);

 private:
  // Where one friction force acts. A contact's are scaled by their friction
  // coefficients, which makes every bound a ball.
  struct Direction {
    SparseRow jacobian;
    Var bias;  // Its slip is J qacc + bias.
    Var coefficient = 1;
  };

  struct Block {
    int row = 0;  // The first of its rows in mjData.
    int island = 0;
    std::size_t first_direction = 0;
    // The dofs that it moves, and M⁻¹ Jᵀ on those, direction by direction.
    std::size_t first_dof = 0;
    std::size_t num_dofs = 0;
    std::size_t first_response = 0;
    FrictionBlock friction;
  };

  struct Island {
    double improvement = 0;  // Of the cost, in the present sweep.
    bool done = false;
  };

  Direction& NextDirection();
  Block& BeginBlock(const Stage& stage, int row, int size);
  void FinishBlock(const mjModel* m, Block& block);
  void AddFrictionLoss(Stage& stage, int row, const Var& force);
  void AddContact(Stage& stage, int index, std::span<const Var> forces);
  void Update(Stage& stage, Block& block, std::span<Var> qacc);
  void Sweep(Stage& stage, std::span<Var> qacc);
  void WriteForces(const mjData* d, std::span<Var> row_forces) const;

  InertiaMatrix inertia_;
  BlockSolver solver_;
  // Only the first few of each are in use.
  std::vector<Direction> directions_;
  std::size_t num_directions_ = 0;
  std::vector<Block> blocks_;
  std::size_t num_blocks_ = 0;
  std::vector<int> dofs_;
  std::vector<Var> responses_;
  std::vector<Island> islands_;
  std::vector<int> trees_;
  std::vector<double> values_;
  std::vector<Sum> forces_;
  std::vector<Var> response_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_NOSLIP_H_
