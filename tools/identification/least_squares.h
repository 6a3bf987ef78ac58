// Linear least squares with bounds. Rows are folded into a triangle as they
// come, so that memory does not grow with the length of a log.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_
#define MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_

#include <cmath>
#include <span>
#include <vector>

namespace mjgrad::tools {

struct Interval {
  double low = -INFINITY;
  double high = INFINITY;
};

// The linear problem min |J δ + r|² in n unknowns, kept as the factor R of
// [J r] = Q R. Both have the same cost at every δ. Matrices are row-major.
class LinearProblem {
 public:
  LinearProblem() : LinearProblem(0) {}
  explicit LinearProblem(int unknowns);

  int unknowns() const { return n_; }

  // Appends a row of zeros for the caller to fill: n entries of J, then r.
  std::span<double> AddRow();

  // Appends the rows (δᵢ + offsetᵢ) / sigma for the first unknowns.
  void AddPrior(std::span<const double> offsets, double sigma);

  void Add(const LinearProblem& other);

  // R, (n + 1) × (n + 1).
  std::span<const double> Triangle() const;

  // |r|², and how much of it this step removes.
  double Cost() const;
  double Gain(std::span<const double> step) const;

  // The best δ of at most about this length, with δᵢ in room[i] if that is
  // given. The columns of J must be independent.
  std::vector<double> Step(double radius, std::span<const Interval> room) const;

  // The problem in the first `count` unknowns, with the others held.
  LinearProblem First(int count) const;

  // K, count × (n − count): the first unknowns stay at their best if they move
  // by K times the others' step.
  std::vector<double> Response(int count) const;

  // The problem in the others, with the first `count` moving by this K.
  LinearProblem Follow(int count, std::span<const double> response) const;

 private:
  void Fold() const;

  int n_;
  mutable std::vector<double> rows_;  // R, then the rows not yet folded in.
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_
