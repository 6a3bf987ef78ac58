// Which trees must share a clock in a split step, because a force couples them.
//
// A model has ntree + 1 clocks: one for each tree, and a last one for the
// activations and the time. An island is named by one of its clocks.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_ISLANDS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_ISLANDS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

namespace mjgrad {

inline int NumClocks(const mjModel* m) {
  return static_cast<int>(m->ntree) + 1;
}

class Islands {
 public:
  // Starts with the trees that tendons join. With flexes or custom forces there
  // is one island.
  void Reset(const mjModel* m);

  // Joins what the actuators and the equalities in `d` couple.
  void JoinForces(const mjData* d);

  // Joins what its contacts couple, whether they act or not.
  void JoinContacts(const mjData* d);

  void JoinGeoms(std::span<const int, 2> geom);

  // A tree of −1, for what never moves, counts as the last clock.
  int Of(int tree) const;
  int OfGeoms(std::span<const int, 2> geom) const;

  // Whether the geoms move in two different islands.
  bool Separate(std::span<const int, 2> geom) const;

  int count() const { return count_; }

  // The number of trees in the largest island.
  int largest() const { return largest_; }

 private:
  int TreeOf(int geom) const { return m_->body_treeid[m_->geom_bodyid[geom]]; }
  void Join(int first, int second);
  void JoinDofs(std::span<const int> dofs);

  const mjModel* m_ = nullptr;
  std::vector<int> parent_;
  std::vector<int> trees_;  // Of the island that a clock names.
  int count_ = 0;
  int largest_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_ISLANDS_H_
