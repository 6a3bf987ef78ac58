#include "tools/identification/bounded_inertia.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "mjgrad/parameters.h"
#include "tools/identification/least_squares.h"
#include "tools/identification/models.h"

namespace mjgrad::tools {

BoundedInertia::BoundedInertia(const Models& models, const Parameter& parameter)
    : models_(models),
      first_value_(parameter.first_value),
      first_coordinate_(parameter.first_coordinate) {
  std::copy_n(&models.values()[first_value_], 6, start_.begin());
  // The most that a unit step of the coordinates changes each value, at first.
  for (int k = 0; k < 6; ++k) {
    scales_[k] = 0;
    for (int c = 0; c < 6; ++c) {
      scales_[k] = std::hypot(
          scales_[k], models.Slope(first_value_ + k, first_coordinate_ + c));
    }
  }
}

bool BoundedInertia::Approach(std::span<const double, 6> unknowns) {
  constexpr double kArrived = 1e-12;  // In the unknowns.
  // With J the unknowns by the coordinates, [J −1] responds by J⁻¹.
  LinearProblem inverse(12);
  Six missing;
  for (int k = 0; k < 6; ++k) {
    const std::span<double> row = inverse.AddRow();
    for (int c = 0; c < 6; ++c) {
      row[c] =
          models_.Slope(first_value_ + k, first_coordinate_ + c) / scales_[k];
    }
    row[6 + k] = -1;
    missing[k] = unknowns[k] - UnknownAt(k, models_.values()[first_value_ + k]);
  }
  const std::vector<double> response = inverse.Response(6);
  Six step;
  for (int c = 0; c < 6; ++c) {
    std::copy_n(&response[6 * c], 6, slopes_[c].begin());
    step[c] = mju_dot(slopes_[c].data(), missing.data(), 6);
  }
  if (mju_norm(missing.data(), 6) < kArrived) return true;
  mju_addToScl(coordinates_.data(), step.data(),
               1 / std::max(1.0, mju_norm(step.data(), 6)), 6);
  return false;
}

}  // namespace mjgrad::tools
