#include "plugin/converged_step/islands.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>

namespace mjgrad {
namespace {

// Callbacks or plugins, whose forces may read any body's state, or the time.
bool HasCustomForces(const mjModel* m) {
  const auto is_foreign = [](int slot) {
    return std::string_view(mjp_getPluginAtSlot(slot)->name) != "mjgrad.impact";
  };
  return mjcb_passive != nullptr || mjcb_act_dyn != nullptr ||
         mjcb_act_gain != nullptr || mjcb_act_bias != nullptr ||
         std::ranges::any_of(std::span(m->plugin, m->nplugin), is_foreign);
}

}  // namespace

void Islands::Reset(const mjModel* m) {
  m_ = m;
  count_ = NumClocks(m);
  parent_.resize(count_);
  std::iota(parent_.begin(), parent_.end(), 0);
  trees_.assign(count_, 1);
  trees_.back() = 0;
  largest_ = 1;
  if (m->ntree == 1 || m->nflex > 0 || HasCustomForces(m)) {
    for (int tree = 0; tree < m->ntree; ++tree) Join(tree, -1);
  }
  for (int id = 0; count_ > 1 && id < m->ntendon; ++id) {
    JoinDofs(
        std::span(m->ten_J_colind + m->ten_J_rowadr[id], m->ten_J_rownnz[id]));
  }
}

int Islands::Of(int tree) const {
  int clock = tree < 0 ? static_cast<int>(m_->ntree) : tree;
  while (parent_[clock] != clock) clock = parent_[clock];
  return clock;
}

int Islands::OfGeoms(std::span<const int, 2> geom) const {
  return Of(std::max(TreeOf(geom[0]), TreeOf(geom[1])));
}

bool Islands::Separate(std::span<const int, 2> geom) const {
  return TreeOf(geom[0]) >= 0 && TreeOf(geom[1]) >= 0 &&
         Of(TreeOf(geom[0])) != Of(TreeOf(geom[1]));
}

void Islands::Join(int first, int second) {
  first = Of(first);
  second = Of(second);
  if (first == second) return;
  if (trees_[first] < trees_[second]) std::swap(first, second);
  parent_[second] = first;
  trees_[first] += trees_[second];
  largest_ = std::max(largest_, trees_[first]);
  --count_;
}

void Islands::JoinDofs(std::span<const int> dofs) {
  for (const int dof : dofs) Join(m_->dof_treeid[dofs[0]], m_->dof_treeid[dof]);
}

void Islands::JoinGeoms(std::span<const int, 2> geom) {
  if (Separate(geom)) Join(TreeOf(geom[0]), TreeOf(geom[1]));
}

void Islands::JoinContacts(const mjData* d) {
  if (count_ == 1) return;  // As with flexes, whose contacts have no geoms.
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.dist < contact.includemargin || contact.adhesion != 0)
      JoinGeoms(contact.geom);
  }
}

void Islands::JoinForces(const mjData* d) {
  const mjModel* m = m_;
  if (count_ == 1) return;
  for (int id = 0; id < m->nactuator; ++id) {
    const int first = m->actuator_outadr[id];
    for (int row = first; row < first + m->actuator_outnum[id]; ++row) {
      const std::span dofs(d->moment_colind + d->moment_rowadr[row],
                           d->moment_rownnz[row]);
      JoinDofs(dofs);
      if (m->actuator_actnum[id] > 0 && !dofs.empty())
        Join(m->dof_treeid[dofs[0]], -1);
    }
  }
  for (int row = 0; row < d->ne; ++row) {
    if (mj_isSparse(m) != 0) {
      JoinDofs(std::span(d->efc_J_colind + d->efc_J_rowadr[row],
                         d->efc_J_rownnz[row]));
      continue;
    }
    for (int dof = 0, previous = -1; dof < m->nv; ++dof) {
      if (d->efc_J[row * m->nv + dof] == 0) continue;
      if (previous >= 0) Join(m->dof_treeid[previous], m->dof_treeid[dof]);
      previous = dof;
    }
  }
}

}  // namespace mjgrad
