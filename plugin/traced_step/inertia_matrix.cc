#include "plugin/traced_step/inertia_matrix.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "plugin/math/var.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// False if parameters or a tendon's armature could reach any row.
bool FollowsOnlyBodies(const Stage& stage) {
  for (int id = 0; id < stage.m()->ntendon; ++id) {
    if (!Vanishes(TendonArmature(stage.model(), id))) return false;
  }
  return !stage.model().has_inputs();
}

// Whether the pose leaves this dof's row alone, up to the diagonal: it is
// "simple" to MuJoCo, moves a whole tree in a line, or turns a lone free body
// about its centre of mass.
bool HasFixedRow(const mjModel* m, int dof) {
  const int joint = m->dof_jntid[dof];
  const int body = m->dof_bodyid[dof];
  if (m->dof_simplenum[dof] != 0) return true;
  if (m->jnt_type[joint] != mjJNT_FREE) return false;
  return dof < m->jnt_dofadr[joint] + 3 ||
         (IsLoneFreeBody(m, body) && mju_isZero(m->body_ipos + 3 * body, 3));
}

}  // namespace

// Row i is M eᵢ. Trees share no entries, so one product serves a dof of each.
void InertiaMatrix::Trace(Stage& stage, JointSpaceInertia& inertia) {
  const mjModel* m = stage.m();
  const bool skips_fixed = FollowsOnlyBodies(stage);
  entries_.clear();
  row_start_.clear();
  depth_.clear();
  for (int dof = 0; dof < m->nv; ++dof) {
    const int parent = m->dof_parentid[dof];
    depth_.push_back(parent < 0 ? 0 : depth_[parent] + 1);
    row_start_.push_back(static_cast<int>(entries_.size()));
    entries_.resize(entries_.size() + depth_[dof] + 1);
    for (int k = m->M_rowadr[dof]; k < m->M_rowadr[dof] + m->M_rownnz[dof]; ++k)
      entries_[row_start_[dof] + depth_[m->M_colind[k]]] = stage.d()->M[k];
  }
  int largest_tree = 0;
  for (const int size : std::span(m->tree_dofnum, m->ntree))
    largest_tree = std::max(largest_tree, size);
  for (int k = 0; k < largest_tree; ++k) {
    rates_.assign(m->nv, Var());
    bool any = false;
    for (int tree = 0; tree < m->ntree; ++tree) {
      const int dof = m->tree_dofadr[tree] + k;
      if (k >= m->tree_dofnum[tree] || (skips_fixed && HasFixedRow(m, dof)))
        continue;
      rates_[dof] = 1;
      any = true;
    }
    if (!any) continue;
    forces_.Reset(stage.kinematics());
    inertia.AddProduct(1, stage, rates_, forces_);
    const std::span<Sum> product = forces_.Project();
    for (int dof = 0; dof < m->nv; ++dof) {
      if (rates_[dof].value == 0) continue;
      for (int j = dof; j >= 0; j = m->dof_parentid[j])
        entries_[row_start_[dof] + depth_[j]] = product[j].Total();
    }
  }
}

void InertiaMatrix::SubtractTangentProduct(const mjModel* m, int tree,
                                           std::span<const double> rates,
                                           std::span<Sum> forces) const {
  const int first = m->tree_dofadr[tree];
  for (int i = first; i < first + m->tree_dofnum[tree]; ++i) {
    for (int j = i; j >= 0; j = m->dof_parentid[j]) {
      const Var& entry = At(i, j);
      if (!entry.active()) continue;
      forces[i].AddTangent(-rates[j], entry);
      if (j != i) forces[j].AddTangent(-rates[i], entry);
    }
  }
}

}  // namespace mjgrad
