#include "plugin/tree/force_sum.h"

#include <mujoco/mujoco.h>

#include <array>
#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {

void ForceSum::Reset(Kinematics& kinematics) {
  kinematics_ = &kinematics;
  const mjModel* m = kinematics.m();
  dofs_.resize(m->nv);
  for (Sum& sum : dofs_) sum.Clear();
  wrenches_.resize(m->nbody);
  loaded_.assign(m->nbody, 0);
}

void ForceSum::AddWrench(int body, const Spatialv& wrench) {
  if (kinematics_->tree().OfBody(body) == 0) return;
  std::array<Sum, 6>& sums = wrenches_[body];
  if (loaded_[body] == 0) {
    for (Sum& sum : sums) sum.Clear();
    loaded_[body] = 1;
  }
  for (int k = 0; k < 6; ++k) sums[k].Add(wrench[k]);
}

void ForceSum::AddAtPoint(int body, const Vec3v& point, const Vec3v& force,
                          const Vec3v& torque) {
  if (kinematics_->tree().OfBody(body) == 0) return;
  AddWrench(body,
            {AddCross(torque, kinematics_->Arm(body, point), force), force});
}

std::span<Sum> ForceSum::Project() {
  const mjModel* m = kinematics_->m();
  const AxisTree& tree = kinematics_->tree();
  for (int body = static_cast<int>(m->nbody) - 1; body > 0; --body) {
    if (loaded_[body] == 0) continue;
    loaded_[body] = 0;
    Spatialv wrench;
    for (int k = 0; k < 6; ++k) wrench[k] = wrenches_[body][k].Total();
    for (int axis = tree.OfBody(body); tree[axis].body == body;
         axis = tree[axis].parent) {
      if (tree[axis].dof < 0) continue;
      kinematics_->AddPower(axis, wrench, dofs_[tree[axis].dof]);
    }
    AddWrench(m->body_parentid[body], wrench);
  }
  return dofs_;
}

}  // namespace mjgrad
