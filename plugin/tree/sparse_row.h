// One traced row of a Jacobian by qvel: a tendon's, an actuator's or a
// constraint's.

#ifndef MJGRAD_PLUGIN_TREE_SPARSE_ROW_H_
#define MJGRAD_PLUGIN_TREE_SPARSE_ROW_H_

#include <span>
#include <vector>

#include "plugin/math/var.h"

namespace mjgrad {

class SparseRow {
 public:
  struct Entry {
    int dof;
    Var value;
  };

  void Clear() { entries_.clear(); }

  // A dof may appear more than once.
  void Add(int dof, const Var& value) { entries_.push_back({dof, value}); }

  void AddRow(const Var& factor, const SparseRow& row) {
    for (const Entry& entry : row.entries_)
      Add(entry.dof, factor * entry.value);
  }

  // row · rates.
  Var Times(std::span<const Var> rates) const {
    Sum sum;
    for (const Entry& entry : entries_) {
      sum.AddProduct(entry.value, rates[entry.dof]);
    }
    return sum.Total();
  }

  // forces += rowᵀ force.
  void Apply(const Var& force, std::span<Sum> forces) const {
    for (const Entry& entry : entries_) {
      forces[entry.dof].AddProduct(entry.value, force);
    }
  }

  std::span<const Entry> entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_SPARSE_ROW_H_
