// Maps from unbounded coordinates to physical values. Each is smooth and one to
// one near zero, where it gives the starting values.

#ifndef MJGRAD_PLUGIN_PARAMETERS_CHART_H_
#define MJGRAD_PLUGIN_PARAMETERS_CHART_H_

#include <limits>
#include <span>
#include <vector>

#include "absl/status/status.h"

namespace mjgrad::parameters {

// The open interval that one number stays in.
struct Interval {
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  double low = -kUnbounded;
  double high = kUnbounded;
  double unit = 1;  // The change for one coordinate, if there is no bound.
};

struct Chart {
  enum class Kind {
    // Each number on its own: linear with no bound, exponential with one and
    // logistic with two.
    kIntervals,

    // q = q₀ exp(θ).
    kRotation,

    // The second moment Σ = ½ tr(I) 1 − I is positive definite exactly when I
    // is
    // and meets the triangle inequality. So Σ = L₀ U Uᵀ L₀ᵀ, where Σ₀ = L₀ L₀ᵀ
    // and U is lower triangular with exp(θᵢ) on its diagonal. With a positive
    // mass and any COM, that is the pseudo-inertia's log-Cholesky form.
    kInertia,
  };

  int num_values() const { return static_cast<int>(start.size()); }
  int num_coordinates() const {
    return kind == Kind::kRotation ? 3 : num_values();
  }

  // Fails, saying what they must be, unless the chart can reach `values`.
  absl::Status CheckInside(std::span<const double> values) const;

  void Evaluate(std::span<const double> coordinates,
                std::span<double> values) const;

  Kind kind = Kind::kIntervals;
  std::vector<double> start;
  std::vector<Interval> intervals;  // Of kIntervals.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_CHART_H_
