#include "plugin/traced_step/limit_row.h"

#include <mujoco/mujoco.h>

#include "plugin/converged_step/boundary.h"
#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

Var TraceLimit(Stage& stage, Boundary::Kind kind, int id, int side,
               SparseRow& jacobian) {
  const mjModel* m = stage.m();
  const double distance = LimitDistance(m, stage.d(), kind, id, side);
  jacobian.Clear();
  Var coordinate;
  if (kind == Boundary::Kind::kTendonLimit) {
    coordinate = stage.Tendon(id).length;
    jacobian.AddRow(-side, stage.Tendon(id).jacobian);
  } else if (m->jnt_type[id] == mjJNT_BALL) {
    const Vec3v rotation = RotationLog(stage.kinematics().JointRotation(id));
    const Vec3v axis = Normalized(rotation);
    coordinate = Norm(rotation);
    for (int k = 0; k < 3; ++k) jacobian.Add(m->jnt_dofadr[id] + k, -axis[k]);
  } else {
    coordinate = stage.kinematics().JointPosition(id);
    jacobian.Add(m->jnt_dofadr[id], -side);
  }
  return Chain(distance, -side, coordinate);
}

}  // namespace mjgrad
