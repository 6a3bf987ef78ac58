#include "plugin/traced_step/joint_space_inertia.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/tendon_path.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {
namespace {

bool InPattern(const mjModel* m, Pattern pattern, int i, int j) {
  if (i == j) return true;
  int later = std::max(i, j);
  const int earlier = std::min(i, j);
  const bool diagonal_only = m->dof_simplenum[later] != 0 &&
                             pattern != Pattern::kBranches &&
                             (pattern == Pattern::kInertia ||
                              !IsLoneFreeBody(m, m->dof_bodyid[later]));
  while (later > earlier && !diagonal_only) later = m->dof_parentid[later];
  return later == earlier;
}

void AddArmature(double factor, Stage& stage, std::span<const Var> rates,
                 bool with_bias, std::span<Sum> forces) {
  const mjModel* m = stage.m();
  for (int dof = 0; dof < m->nv; ++dof) {
    const Var armature = DofArmature(stage.model(), dof);
    if (!Vanishes(armature))
      forces[dof].AddProduct(factor * armature, rates[dof]);
  }
  for (int id = 0; id < m->ntendon; ++id) {
    const Var armature = factor * TendonArmature(stage.model(), id);
    if (Vanishes(armature)) continue;
    const SparseRow& jacobian = stage.Tendon(id).jacobian;
    AddOuterProduct(m, Pattern::kInertia, armature, jacobian, rates, forces);
    if (!with_bias) continue;
    jacobian.Apply(armature * TendonDrift(stage.velocity(), stage.drift(), id),
                   forces);
  }
}

}  // namespace

bool IsLoneFreeBody(const mjModel* m, int body) {
  return m->body_jntnum[body] == 1 &&
         m->jnt_type[m->body_jntadr[body]] == mjJNT_FREE &&
         m->tree_dofnum[m->body_treeid[body]] == 6 &&
         m->body_subtreemass[body] == m->body_mass[body];
}

void AddOuterProduct(const mjModel* m, Pattern pattern, const Var& factor,
                     const SparseRow& row, std::span<const Var> rates,
                     std::span<Sum> forces) {
  for (const SparseRow::Entry& left : row.entries()) {
    Sum rate;
    for (const SparseRow::Entry& right : row.entries()) {
      if (InPattern(m, pattern, left.dof, right.dof)) {
        rate.AddProduct(right.value, rates[right.dof]);
      }
    }
    forces[left.dof].AddProduct(factor * left.value, rate.Total());
  }
}

void CoupleTrees(const mjModel* m, BlockSolver& solver) {
  solver.Reset(static_cast<int>(m->nv));
  for (int dof = 0; dof < m->nv; ++dof) {
    solver.Couple(m->tree_dofadr[m->dof_treeid[dof]], dof);
  }
}

void AddInertiaMatrix(const mjModel* m, const mjData* d, BlockSolver& solver) {
  for (int i = 0; i < m->nv; ++i) {
    for (int k = m->M_rowadr[i]; k < m->M_rowadr[i] + m->M_rownnz[i]; ++k) {
      solver.At(i, m->M_colind[k]) += d->M[k];
    }
  }
}

bool AdoptEngineFactor(const mjModel* m, const double* factor,
                       const double* inverse_pivots, BlockSolver& solver) {
  return solver.AdoptSparse(std::span(inverse_pivots, m->nv), factor,
                            m->M_rowadr, m->M_rownnz, m->M_colind);
}

void JointSpaceInertia::AddProduct(double factor, Stage& stage,
                                   std::span<const Var> rates,
                                   ForceSum& forces) {
  rigid_bodies_.Add(factor, stage.kinematics(), {}, rates, {}, forces);
  AddArmature(factor, stage, rates, /*with_bias=*/false, forces.dofs());
}

void JointSpaceInertia::AddInverseDynamics(double factor, Stage& stage,
                                           std::span<const Var> qacc,
                                           ForceSum& forces) {
  rigid_bodies_.Add(factor, stage.kinematics(), stage.qvel(), qacc,
                    stage.model().Gravity(), forces);
  AddArmature(factor, stage, qacc, /*with_bias=*/true, forces.dofs());
}

}  // namespace mjgrad
