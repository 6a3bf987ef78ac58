// Products with the Jacobian of a point on a rigid body. Each costs the body's
// depth in the tree, where mj_jac costs nv.

#ifndef MJGRAD_PLUGIN_TREE_POINT_JACOBIAN_H_
#define MJGRAD_PLUGIN_TREE_POINT_JACOBIAN_H_

#include <mujoco/mujoco.h>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {

// The last dof that moves a body, or -1.
inline int LastDof(const mjModel* m, int body) {
  const int weld = m->body_weldid[body];
  return m->body_dofnum[weld] == 0
             ? -1
             : m->body_dofadr[weld] + m->body_dofnum[weld] - 1;
}

// What a unit rate of `dof` does to a point that it carries.
inline Spatiald UnitMotion(const mjModel* m, const mjData* d, int dof,
                           const Vec3d& point) {
  const auto [angular, linear] = LoadSpatial(d->cdof + 6 * dof);
  return {angular,
          AddCross(linear, angular, point - Origin(m, d, m->dof_bodyid[dof]))};
}

// J rates.
inline Spatiald PointMotion(const mjModel* m, const mjData* d, int body,
                            const Vec3d& point, const double* rates) {
  Spatiald twist;
  for (int dof = LastDof(m, body); dof >= 0; dof = m->dof_parentid[dof]) {
    twist += rates[dof] * LoadSpatial(d->cdof + 6 * dof);
  }
  return {twist.angular,
          AddCross(twist.linear, twist.angular, point - Origin(m, d, body))};
}

// qfrc += Jᵀ (torque, force).
inline void AddWrench(const mjModel* m, const mjData* d, int body,
                      const Vec3d& point, const Vec3d& torque,
                      const Vec3d& force, double* qfrc) {
  for (int dof = LastDof(m, body); dof >= 0; dof = m->dof_parentid[dof]) {
    qfrc[dof] += Dot(UnitMotion(m, d, dof, point), Spatiald{torque, force});
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_POINT_JACOBIAN_H_
