// G = −∂f/∂(J a): how the constraint rows' forces respond to their own
// accelerations, in the states that mj_constraintUpdate has found.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_ROW_WEIGHTS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_ROW_WEIGHTS_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

namespace mjgrad {

inline bool HasWeightRows(const mjData* d) {
  return std::any_of(d->efc_state, d->efc_state + d->nefc, [](int state) {
    return state == mjCNSTRSTATE_QUADRATIC || state == mjCNSTRSTATE_CONE;
  });
}

// Calls visit(i, first, weights) for each row i of G that is not zero. Its
// entries from column `first` on are `weights`.
template <typename Visit>
void ForEachWeightRow(const mjData* d, const Visit& visit) {
  for (int i = 0; i < d->nefc; ++i) {
    if (d->efc_state[i] == mjCNSTRSTATE_QUADRATIC) {
      visit(i, i, std::span<const double>(d->efc_D + i, 1));
    } else if (d->efc_state[i] == mjCNSTRSTATE_CONE) {
      const mjContact& contact = d->contact[d->efc_id[i]];
      const double* weights =
          contact.H + contact.dim * (i - contact.efc_address);
      visit(i, contact.efc_address, std::span(weights, contact.dim));
    }
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_ROW_WEIGHTS_H_
