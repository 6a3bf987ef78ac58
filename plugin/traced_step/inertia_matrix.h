// The entries of MuJoCo's inertia matrix M, with their tangents.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_INERTIA_MATRIX_H_
#define MJGRAD_PLUGIN_TRACED_STEP_INERTIA_MATRIX_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/math/var.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {

class InertiaMatrix {
 public:
  void Trace(Stage& stage, JointSpaceInertia& inertia);

  // `ancestor` is `dof` itself, or a dof nearer the root on its branch.
  const Var& At(int dof, int ancestor) const {
    return entries_[row_start_[dof] + depth_[ancestor]];
  }

  // forces −= δM rates, in the tangents alone, on one kinematic tree.
  void SubtractTangentProduct(const mjModel* m, int tree,
                              std::span<const double> rates,
                              std::span<Sum> forces) const;

 private:
  std::vector<Var> entries_;
  std::vector<int> row_start_;
  std::vector<int> depth_;  // By dof: how many ancestors it has.
  std::vector<Var> rates_;
  ForceSum forces_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_INERTIA_MATRIX_H_
