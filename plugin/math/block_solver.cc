#include "plugin/math/block_solver.h"

#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "plugin/math/var.h"

namespace mjgrad {

void BlockSolver::Reset(int size) {
  leader_.resize(size);
  std::iota(leader_.begin(), leader_.end(), 0);
}

int BlockSolver::Leader(int i) {
  while (leader_[i] != i) i = leader_[i] = leader_[leader_[i]];
  return i;
}

std::span<const int> BlockSolver::Group(std::size_t index) const {
  return {members_.data() + group_start_[index],
          members_.data() + group_start_[index + 1]};
}

void BlockSolver::Allocate() {
  const int size = static_cast<int>(leader_.size());
  std::vector<int>& count = scratch_;
  count.assign(size, 0);
  position_.resize(size);
  for (int i = 0; i < size; ++i) position_[i] = count[Leader(i)]++;

  // A counting sort by leader, which keeps the order within each group.
  group_start_.assign(1, 0);
  for (int& slot : count) {
    if (slot == 0) continue;
    group_start_.push_back(group_start_.back() + slot);
    slot = group_start_.back() - slot;
  }
  members_.resize(size);
  for (int i = 0; i < size; ++i) members_[count[Leader(i)] + position_[i]] = i;

  row_start_.resize(size);
  std::size_t total = 0;
  for (std::size_t g = 0; g + 1 < group_start_.size(); ++g) {
    for (const int i : Group(g)) {
      row_start_[i] = total;
      total += Group(g).size();
    }
  }
  entries_.assign(total, 0);
}

// A = U L, with U unit upper triangular and stored above the diagonal.
bool BlockSolver::Factor() {
  int* nonzero = scratch_.data();
  for (std::size_t g = 0; g + 1 < group_start_.size(); ++g) {
    const auto n = static_cast<std::ptrdiff_t>(Group(g).size());
    double* block = &entries_[row_start_[Group(g)[0]]];
    for (std::ptrdiff_t k = n - 1; k >= 0; --k) {
      const double* pivot_row = block + k * n;
      const double inverse = 1 / pivot_row[k];
      if (!std::isfinite(inverse)) return false;
      int count = 0;
      for (int j = 0; j < k; ++j) {
        nonzero[count] = j;
        count += pivot_row[j] != 0;
      }
      for (double* row = block; row != pivot_row; row += n) {
        if (row[k] == 0) continue;
        const double multiplier = row[k] *= inverse;
        for (int c = 0; c < count; ++c) {
          row[nonzero[c]] -= multiplier * pivot_row[nonzero[c]];
        }
      }
    }
  }
  return true;
}

void BlockSolver::Solve(std::span<Sum> b, std::span<Var> x) const {
  for (std::size_t g = 0; g + 1 < group_start_.size(); ++g) {
    const std::span<const int> group = Group(g);
    const int n = static_cast<int>(group.size());
    const auto eliminate = [&](int k, int begin, int end) {
      const double* row = &entries_[row_start_[group[k]]];
      Sum& sum = b[group[k]];
      for (int j = begin; j < end; ++j) {
        if (row[j] != 0) sum.AddScaled(-row[j], x[group[j]]);
      }
      return sum.Total();
    };
    for (int k = n - 1; k >= 0; --k) x[group[k]] = eliminate(k, k + 1, n);
    for (int k = 0; k < n; ++k) {
      x[group[k]] = eliminate(k, 0, k) / entries_[row_start_[group[k]] + k];
    }
  }
}

}  // namespace mjgrad
