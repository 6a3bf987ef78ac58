// The forces of all constraint rows, at a given acceleration.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_FORCES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/laws/soft_constraint.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/equality_rows.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class ConstraintForces {
 public:
  // forces += Jᵀ f(J qacc − aref). Each row stays in its state in mjData.
  void Add(Stage& stage, std::span<const Var> qacc, ForceSum& forces);

  // f, by row.
  std::span<Var> rows() { return row_forces_; }

 private:
  // One row with its law's inputs.
  struct ScalarRow {
    const SparseRow& jacobian;
    Softness softness;
    Var error;
    Var drift;
    Var inverse_weight;
    mjtObj type;
    int id;
  };

  void AddRow(Stage& stage, int row, const ScalarRow& law, ForceSum& forces);
  int AddEquality(Stage& stage, int row, ForceSum& forces);
  void AddFrictionLoss(Stage& stage, int row, ForceSum& forces);
  void AddLimit(Stage& stage, int row, ForceSum& forces);
  int AddContact(Stage& stage, int row, ForceSum& forces);

  std::span<const Var> qacc_;
  ContactMotion contact_motion_;
  EqualityRows equality_;
  SparseRow jacobian_;
  std::vector<Var> row_forces_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_CONSTRAINT_FORCES_H_
