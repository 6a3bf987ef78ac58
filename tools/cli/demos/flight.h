// Flies a single free body and chains the derivatives of its steps. The bounce
// and throw demos use it to see how the end of a flight depends on its start.

#ifndef MJGRAD_TOOLS_CLI_DEMOS_FLIGHT_H_
#define MJGRAD_TOOLS_CLI_DEMOS_FLIGHT_H_

#include <mujoco/mujoco.h>

#include <array>
#include <string>
#include <vector>

#include "tools/support/chart.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {

// Indices into the body's tangent state.
inline constexpr int kX = 0;
inline constexpr int kZ = 2;
inline constexpr int kVelocityZ = 8;
inline constexpr int kFlightStateSize = 12;

enum class Method {
  kStock,            // mj_step and mjd_transitionFD.
  kCorrected,        // The time-of-impact step and its derivative.
  kCorrectedSlopes,  // mj_step, with the time-of-impact derivative.
  kStockWithoutSlopes,
};

struct Flight {
  // ∂(final state)[row] / ∂(first state)[column].
  double Slope(int row, int column) const {
    return jacobian[row * kFlightStateSize + column];
  }

  double raise = 0;  // Above the keyframe's height, in m.
  std::array<double, 3> end = {};
  std::vector<Point> path;  // Samples of (x, z).
  std::array<double, kFlightStateSize * kFlightStateSize> jacobian = {};
};

// Starts from keyframe 0, raised by `raise`, and lasts `duration` seconds.
Flight Fly(const mjModel* m, Method method, double duration, double raise);

// Flights whose impacts are spread evenly over two timesteps. `impact_speed` is
// the vertical speed at the floor, in m/s.
std::vector<Flight> SweepImpactPhase(const mjModel* m, Method method,
                                     double duration, double impact_speed);

// The mean of a slope over `flights`, and its standard deviation, as text.
std::string MeanSlope(const std::vector<Flight>& flights, int row, int column);

// Three panels: the paths, the final `coordinate` (kX or kZ) against the
// starting height, and the slope of that.
std::vector<Panel> FlightPanels(const std::vector<Flight>& stock,
                                const std::vector<Flight>& corrected,
                                int coordinate, double true_slope);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_DEMOS_FLIGHT_H_
