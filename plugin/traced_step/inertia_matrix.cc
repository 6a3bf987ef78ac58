#include "plugin/traced_step/inertia_matrix.h"

#include <mujoco/mujoco.h>

#include <span>

#include "plugin/math/var.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// Then MuJoCo's "simple" dofs have constant, diagonal rows.
bool SimpleDofsAreConstant(const Stage& stage) {
  for (int id = 0; id < stage.m()->ntendon; ++id) {
    if (!Vanishes(TendonArmature(stage.model(), id))) return false;
  }
  return !stage.model().has_inputs();
}

}  // namespace

// Row i is M eᵢ. Trees share no entries, so one product serves a dof of each.
void InertiaMatrix::Trace(Stage& stage, JointSpaceInertia& inertia) {
  const mjModel* m = stage.m();
  const bool skips_simple = SimpleDofsAreConstant(stage);
  entries_.clear();
  row_start_.clear();
  depth_.clear();
  for (int dof = 0; dof < m->nv; ++dof) {
    const int parent = m->dof_parentid[dof];
    depth_.push_back(parent < 0 ? 0 : depth_[parent] + 1);
    row_start_.push_back(static_cast<int>(entries_.size()));
    entries_.resize(entries_.size() + depth_[dof]);
    entries_.emplace_back(
        stage.d()->M[m->M_rowadr[dof] + m->M_rownnz[dof] - 1]);
  }
  for (int k = 0;; ++k) {
    rates_.assign(m->nv, Var());
    bool any = false;
    for (int tree = 0; tree < m->ntree; ++tree) {
      const int first = m->tree_dofadr[tree];
      if (k >= m->tree_dofnum[tree] ||
          (skips_simple && m->dof_simplenum[first] >= m->tree_dofnum[tree])) {
        continue;
      }
      rates_[first + k] = 1;
      any = true;
    }
    if (!any) return;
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
