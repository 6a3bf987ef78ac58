#include "plugin/math/block_solver.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "plugin/math/lanes.h"
#include "plugin/math/outer_product.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad {
namespace {

// Rows are padded to whole Lanes.
std::ptrdiff_t StrideOf(std::span<const int> group) {
  return kLanes * CountLanes(static_cast<int>(group.size()));
}

}  // namespace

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
      total += StrideOf(Group(g));
    }
  }
  entries_.assign(total, 0);
  symmetric_ = true;
}

void BlockSolver::EndSymmetry() {
  symmetric_ = false;
  for (std::size_t g = 0; g + 1 < group_start_.size(); ++g) {
    for (const int i : Group(g)) {
      for (const int j : Group(g).first(position_[i])) At(j, i) = At(i, j);
    }
  }
}

// A = U L, with U unit upper triangular.
template <bool kSymmetric>
bool BlockSolver::FactorGroup(std::span<const int> group) {
  int* linked = scratch_.data();
  const std::ptrdiff_t n = StrideOf(group);
  double* block = &entries_[row_start_[group[0]]];
  for (std::ptrdiff_t k = std::ssize(group) - 1; k >= 0; --k) {
    const double* pivot_row = block + k * n;
    const auto above = [&](int j) {
      return kSymmetric ? pivot_row[j] : block[j * n + k];
    };
    const double inverse = inverse_pivots_[group[k]] = 1 / pivot_row[k];
    if (!std::isfinite(inverse)) return false;
    int count = 0;
    for (int j = 0; j < k; ++j) {
      linked[count] = j;
      count += pivot_row[j] != 0 || above(j) != 0;
    }
    Link* links = links_.data() + num_links_;
    for (int c = 0; c < count; ++c) {
      const int j = linked[c];
      links[c] = {above(j) * inverse, pivot_row[j], group[j]};
    }
    // A short row is quicker whole. What lands above the diagonal is not read.
    const bool whole = kSymmetric && k <= kLanes * kMaxOuterLanes;
    if (whole) {
      AddToRows(block, n, std::span<const int>(linked, count), -inverse,
                pivot_row, pivot_row, CountLanes(k));
    }
    for (int r = 0; !whole && r < count; ++r) {
      double* row = block + linked[r] * n;
      const double multiplier = links[r].upper;
      for (int c = 0; c < (kSymmetric ? r + 1 : count); ++c) {
        row[linked[c]] -= multiplier * links[c].lower;
      }
    }
    link_range_[group[k]] = {num_links_, num_links_ + count};
    num_links_ += count;
  }
  return true;
}

bool BlockSolver::Factor() {
  links_.resize(std::max(links_.size(), entries_.size() / 2));
  link_range_.assign(leader_.size(), {});
  inverse_pivots_.resize(leader_.size());
  num_links_ = 0;
  bool regular = true;
  RunWide([&] {
    for (std::size_t g = 0; regular && g + 1 < group_start_.size(); ++g) {
      regular = symmetric_ ? FactorGroup<true>(Group(g))
                           : FactorGroup<false>(Group(g));
    }
  });
  return regular;
}

bool BlockSolver::AdoptPivots(std::span<const double> inverse_pivots,
                              std::size_t max_links) {
  inverse_pivots_.assign(inverse_pivots.begin(), inverse_pivots.end());
  links_.resize(std::max(links_.size(), max_links));
  link_range_.resize(inverse_pivots.size());
  return std::ranges::all_of(inverse_pivots,
                             [](double x) { return std::isfinite(x); });
}

bool BlockSolver::AdoptSparse(std::span<const double> inverse_pivots,
                              const double* factor, const int* starts,
                              const int* counts, const int* columns) {
  const int size = static_cast<int>(inverse_pivots.size());
  if (!AdoptPivots(inverse_pivots, std::reduce(counts, counts + size)))
    return false;
  Link* const links = links_.data();
  std::size_t count = 0;
  for (int k = 0; k < size; ++k) {
    const int diagonal = starts[k] + counts[k] - 1;
    const double pivot = factor[diagonal];
    link_range_[k] = {count, count + counts[k] - 1};
    for (int i = starts[k]; i < diagonal; ++i)
      links[count++] = {factor[i], pivot * factor[i], columns[i]};
  }
  return true;
}

bool BlockSolver::AdoptDense(std::span<const double> inverse_pivots,
                             const double* factor, int stride) {
  const int size = static_cast<int>(inverse_pivots.size());
  if (!AdoptPivots(inverse_pivots, size * size / 2 + 1)) return false;
  Link* const links = links_.data();
  std::size_t count = 0;
  for (int k = 0; k < size; ++k, factor += stride) {
    const std::size_t first = count;
    const double inverse = inverse_pivots[k];
    for (int j = 0; j < k; ++j) {
      if (factor[j] != 0) links[count++] = {inverse * factor[j], factor[j], j};
    }
    link_range_[k] = {first, count};
  }
  return true;
}

// Groups keep the order of their unknowns, so all are solved in one sweep.
void BlockSolver::Solve(std::span<Sum> b, std::span<Var> x) const {
  const int size = static_cast<int>(inverse_pivots_.size());
  for (int k = size - 1; k >= 0; --k) {
    const Var known = x[k] = b[k].Total();
    for (const Link& link : Links(k))
      b[link.other].AddScaled(-link.upper, known);
  }
  Tape& tape = Tape::Current();
  for (int k = 0; k < size; ++k) {
    const std::span<const Link> links = Links(k);
    Var sum = x[k];
    if (!links.empty()) {
      Term* const first = tape.Open(links.size() + 1);
      Term* out = Append(first, Partial(1, sum));
      for (const Link& link : links) {
        sum.value -= link.lower * x[link.other].value;
        out = Append(out, Partial(-link.lower, x[link.other]));
      }
      if (out != first) sum = {sum.value, {1, tape.Close(out)}};
    }
    x[k] = inverse_pivots_[k] * sum;
  }
}

void BlockSolver::Solve(std::span<double> b) const {
  const int size = static_cast<int>(inverse_pivots_.size());
  for (int k = size - 1; k >= 0; --k) {
    for (const Link& link : Links(k)) b[link.other] -= link.upper * b[k];
  }
  for (int k = 0; k < size; ++k) {
    double sum = b[k];
    for (const Link& link : Links(k)) sum -= link.lower * b[link.other];
    b[k] = inverse_pivots_[k] * sum;
  }
}

int BlockSolver::HalfSolve(std::span<double> b, int first, int end) const {
  for (int k = end - 1; k >= first; --k) {
    const double known = b[k];
    if (known == 0) continue;
    const std::span<const Link> links = Links(k);
    for (const Link& link : links) b[link.other] -= link.upper * known;
    if (!links.empty()) first = std::min(first, links.front().other);
    b[k] = known * std::sqrt(inverse_pivots_[k]);
  }
  return first;
}

}  // namespace mjgrad
