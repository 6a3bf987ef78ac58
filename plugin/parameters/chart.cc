#include "plugin/parameters/chart.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/parameters/inertial.h"

namespace mjgrad::parameters {
namespace {

double Move(const Interval& interval, double start, double coordinate) {
  const auto [low, high, unit] = interval;
  if (coordinate == 0) return start;
  if (std::isinf(low) && std::isinf(high)) return start + unit * coordinate;
  if (std::isinf(high)) return low + (start - low) * std::exp(coordinate);
  if (std::isinf(low)) return high + (start - high) * std::exp(coordinate);
  const double odds = (high - start) / (start - low) * std::exp(-coordinate);
  return low + (high - low) / (1 + odds);
}

// share × tr(matrix) 1 − matrix: Σ from I with ½, and I from Σ with 1.
Matrix Complement(double share, Matrix matrix) {
  const double diagonal = share * (matrix[0] + matrix[4] + matrix[8]);
  for (double& entry : matrix) entry = -entry;
  for (int k = 0; k < 3; ++k) matrix[4 * k] += diagonal;
  return matrix;
}

// The lower Cholesky factor of Σ. False unless Σ is positive definite by more
// than rounding.
bool FactorSecondMoment(std::span<const double> inertia, Matrix& factor) {
  const double trace = inertia[0] + inertia[1] + inertia[2];
  factor = Complement(0.5, ToMatrix(inertia.first<6>()));
  const int rank = mju_cholFactor(factor.data(), 3, 1e-14 * trace);
  factor[1] = factor[2] = factor[5] = 0;
  return trace > 0 && rank == 3;
}

Tensor MoveInertia(std::span<const double> start, std::span<const double> x) {
  Matrix first;
  FactorSecondMoment(start, first);
  const Matrix change = {std::exp(x[0]), 0, 0,    x[3],
                         std::exp(x[1]), 0, x[4], x[5],
                         std::exp(x[2])};
  Matrix factor;
  Matrix moment;
  mju_mulMatMat(factor.data(), first.data(), change.data(), 3, 3, 3);
  mju_mulMatMatT(moment.data(), factor.data(), factor.data(), 3, 3, 3);
  return ToTensor(Complement(1, moment));
}

}  // namespace

absl::Status Chart::CheckInside(std::span<const double> values) const {
  if (!std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
    return absl::OutOfRangeError("is not finite");
  if (Matrix factor;
      kind == Kind::kInertia && !FactorSecondMoment(values, factor)) {
    return absl::OutOfRangeError(
        "must have each principal moment less than the sum of the other two");
  }
  if (kind == Kind::kRotation && mju_norm(values.data(), 4) < mjMINVAL)
    return absl::OutOfRangeError("must not be zero");
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    const auto [low, high, unit] = intervals[i];
    if (values[i] > low && values[i] < high) continue;
    return absl::OutOfRangeError(absl::StrFormat(
        "has the value %g, which must be %s", values[i],
        std::isinf(high) ? absl::StrFormat("above %g", low)
        : std::isinf(low)
            ? absl::StrFormat("below %g", high)
            : absl::StrFormat("strictly between %g and %g", low, high)));
  }
  return absl::OkStatus();
}

void Chart::Evaluate(std::span<const double> coordinates,
                     std::span<double> values) const {
  switch (kind) {
    case Kind::kIntervals:
      for (std::size_t i = 0; i < start.size(); ++i)
        values[i] = Move(intervals[i], start[i], coordinates[i]);
      break;
    case Kind::kRotation:
      std::ranges::copy(start, values.begin());
      mju_quatIntegrate(values.data(), coordinates.data(), 1);
      break;
    case Kind::kInertia:
      std::ranges::copy(MoveInertia(start, coordinates), values.begin());
      break;
  }
}

}  // namespace mjgrad::parameters
