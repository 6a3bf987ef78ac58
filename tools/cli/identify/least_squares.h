// Nonlinear least squares on problems whose rows are folded into a triangle as
// they come, so that memory does not grow with the length of a log.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_LEAST_SQUARES_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_LEAST_SQUARES_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace mjgrad::tools {

// The linear problem min |J δ + r|² in n unknowns, kept as the factor R of
// [J r] = Q R. Both have the same cost at every δ.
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

  // R, (n + 1) × (n + 1) and row-major.
  std::span<const double> Triangle() const;

  // |r|², and how much of it the best δ removes.
  double Cost() const;
  double RemovableCost() const;

  // The logarithm of the volume in which the unknowns are uncertain,
  // −log |det J|.
  double LogVolume() const;

  // The δ for which J δ has these components in the basis Q, and so this norm.
  // The columns of J must be independent.
  std::vector<double> StepFor(std::span<const double> change) const;

  // The problem in the first `count` unknowns, with the others held.
  LinearProblem First(int count) const;

  // The problem in the others, with the first `count` at their best. Their
  // columns of J must be independent.
  LinearProblem Eliminate(int count) const;

 private:
  void Fold() const;

  int n_;
  mutable std::vector<double> rows_;  // R, then the rows not yet folded in.
};

struct Minimization {
  // The problem linearised at x, or nothing if x cannot be evaluated.
  std::function<std::optional<LinearProblem>(std::span<const double> x)>
      evaluate;

  // Called when the point last evaluated becomes the best, the first included.
  std::function<void(const LinearProblem&)> accept;

  double radius = 1;  // Of the first trust region.
  int max_iterations = 0;

  // Converged when a Gauss-Newton step would remove less than
  // absolute_tolerance + relative_tolerance × cost.
  double absolute_tolerance = 0;
  double relative_tolerance = 0;

  // The trust region collapses where the cost has a kink or a jump.
  double smallest_step = 1e-9;
};

// Levenberg-Marquardt from x. The trust region is a ball, so the unknowns must
// have like scales. Returns the problem at the best point, or nothing if x
// cannot be evaluated.
std::optional<LinearProblem> Minimize(const Minimization& minimization,
                                      std::span<const double> x);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_LEAST_SQUARES_H_
