// x ← M⁻¹ x on some trees alone, with MuJoCo's factor M = Lᵀ D L. It costs what
// those trees do, where mj_solveM costs the whole model.

#ifndef MJGRAD_PLUGIN_TREE_INERTIA_SOLVE_H_
#define MJGRAD_PLUGIN_TREE_INERTIA_SOLVE_H_

#include <mujoco/mujoco.h>

#include <ranges>
#include <span>

namespace mjgrad {

using DofRange = std::ranges::iota_view<int, int>;

inline DofRange DofsOfTree(const mjModel* m, int tree) {
  return DofRange(m->tree_dofadr[tree],
                  m->tree_dofadr[tree] + m->tree_dofnum[tree]);
}

// `dofs` must be whole trees, and `x` has nv entries. T is double or Var; M has
// no tangent.
template <typename T>
void SolveInertia(const mjModel* m, const mjData* d, DofRange dofs,
                  std::span<T> x) {
  // A row's last entry is its diagonal.
  const auto ancestors = [m](int i) {
    return DofRange(m->M_rowadr[i], m->M_rowadr[i] + m->M_rownnz[i] - 1);
  };
  for (const int i : std::views::reverse(dofs)) {
    for (const int k : ancestors(i)) x[m->M_colind[k]] -= d->qLD[k] * x[i];
  }
  for (const int i : dofs) {
    x[i] = d->qLDiagInv[i] * x[i];
    for (const int k : ancestors(i)) x[i] -= d->qLD[k] * x[m->M_colind[k]];
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_INERTIA_SOLVE_H_
