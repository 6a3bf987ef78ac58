// Solves A x = b on the tape, for a constant A that couples the unknowns within
// groups: kinematic trees, or islands of them.
//
// Each group is a dense block, factored without pivoting from its last unknown
// to its first. In that order a tree's inertia matrix has no fill-in, and the
// zeros record nothing.

#ifndef MJGRAD_PLUGIN_MATH_BLOCK_SOLVER_H_
#define MJGRAD_PLUGIN_MATH_BLOCK_SOLVER_H_

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/var.h"

namespace mjgrad {

class BlockSolver {
 public:
  // Starts with every unknown on its own.
  void Reset(int size);

  // Puts two unknowns in one group.
  void Couple(int i, int j) { leader_[Leader(j)] = Leader(i); }

  // Ends the grouping, and sets A = 0.
  void Allocate();

  // i and j must share a group. A is symmetric, and only j ≤ i is read.
  double& At(int i, int j) { return entries_[row_start_[i] + position_[j]]; }

  // Copies the lower triangle to the upper, which from then on is read too.
  void EndSymmetry();

  // False if a pivot is zero or not finite.
  [[nodiscard]] bool Factor();

  // Instead of all the above, these take over a symmetric A = Lᵀ D L that has
  // been factored in the same order, given 1 / D. False as for Factor.
  //
  // Row k of L has counts[k] entries from starts[k] on. They end with the
  // diagonal, which holds D, as in MuJoCo's qLD.
  [[nodiscard]] bool AdoptSparse(std::span<const double> inverse_pivots,
                                 const double* factor, const int* starts,
                                 const int* counts, const int* columns);
  // Rows are `stride` apart, and hold D L below the diagonal.
  [[nodiscard]] bool AdoptDense(std::span<const double> inverse_pivots,
                                const double* factor, int stride);

  // Uses up `b`.
  void Solve(std::span<Sum> b, std::span<Var> x) const;

  // The same for constants, in place.
  void Solve(std::span<double> b) const;

  // For a positive definite A, replaces b with y, such that y · y' = bᵀ A⁻¹ b'.
  // b is zero outside [first, end). Returns where y starts; it ends with b.
  int HalfSolve(std::span<double> b, int first, int end) const;

 private:
  // An unknown k's tie to an earlier one: entries (other, k) of U and (k,
  // other) of L.
  struct Link {
    double upper;
    double lower;
    int other;
  };

  std::span<const Link> Links(int k) const {
    return {links_.data() + link_range_[k][0],
            links_.data() + link_range_[k][1]};
  }
  bool AdoptPivots(std::span<const double> inverse_pivots,
                   std::size_t max_links);
  template <bool kSymmetric>
  bool FactorGroup(std::span<const int> group);
  int Leader(int i);
  std::span<const int> Group(std::size_t index) const;

  std::vector<int> leader_;
  std::vector<int> members_;      // The unknowns, group by group.
  std::vector<int> group_start_;  // Into members_, with a final end.
  std::vector<int> position_;     // Of each unknown in its group.
  std::vector<std::size_t> row_start_;
  std::vector<double> entries_;
  std::vector<int> scratch_;
  bool symmetric_ = true;
  std::vector<Link> links_;  // Only the first num_links_ are in use.
  std::size_t num_links_ = 0;
  std::vector<std::array<std::size_t, 2>> link_range_;
  std::vector<double> inverse_pivots_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_BLOCK_SOLVER_H_
