// Nonlinear least squares with bounds, on problems whose rows are folded into a
// triangle as they come, so that memory does not grow with the length of a log.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_
#define MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_

#include <cmath>
#include <functional>
#include <optional>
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

struct Minimization {
  struct Model {
    LinearProblem problem;
    double cost = 0;  // It changes as the problem's does, to first order.
  };

  // Moves to the cheapest point tried so far, and linearises there. Returns
  // nothing if that fails.
  std::function<std::optional<Model>()> linearize;
  // The cost one step from there. Infinite if it cannot be evaluated.
  std::function<double(std::span<const double> step)> try_step;
  // Optional: how far each unknown may move, and whether to end at once.
  std::function<std::vector<Interval>()> room;
  std::function<bool()> cut_short;

  double radius = 1;  // Of the first trust region.

  // A gain is small below absolute_tolerance + relative_tolerance × |r|².
  double absolute_tolerance = 0;
  double relative_tolerance = 0;

  // Set if the slopes give only the cost's trend. Their scatter then passes for
  // curvature and shortens the steps, so longer ones are tried too.
  bool leaps = false;
  // Set to try the last, small step, after which nothing is linearised.
  bool last_step = false;
};

enum class Ending {
  kConverged,  // The Gauss-Newton step would gain little.
  kStalled,    // It promises more, but the cost has a kink or a jump.
  kBlocked,    // The points beyond cannot be evaluated.
  kCutShort,
};

// Levenberg-Marquardt. The trust region is a ball, so the unknowns must have
// like scales.
Ending Minimize(const Minimization& task);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_LEAST_SQUARES_H_
