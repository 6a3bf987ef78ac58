#include "tools/cli/demos/flight.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {

Flight Fly(const mjModel* m, Method method, double duration, double raise) {
  constexpr int kSize = kFlightStateSize;
  const DataPtr data = MakeData(m);
  mjData* d = data.get();
  mj_resetDataKeyframe(m, d, 0);
  d->qpos[kZ] += raise;

  Flight flight = {.raise = raise};
  mju_eye(flight.jacobian.data(), kSize);
  Workspace workspace;
  const int steps = static_cast<int>(std::lround(duration / m->opt.timestep));
  for (int step = 0; step < steps; ++step) {
    if (step % std::max(1, steps / 240) == 0) {
      flight.path.push_back({d->qpos[kX], d->qpos[kZ]});
    }
    if (method != Method::kStockWithoutSlopes) {
      double a[kSize * kSize];
      if (method == Method::kStock) {
        mjd_transitionFD(m, d, 1e-7, false, a, nullptr, nullptr, nullptr);
      } else {
        ThrowIfError(
            Transition(m, d, {.time_of_impact = true}, {.A = a}, workspace));
      }
      const auto earlier = flight.jacobian;
      mju_mulMatMat(flight.jacobian.data(), a, earlier.data(), kSize, kSize,
                    kSize);
    }
    if (method == Method::kCorrected) {
      ThrowIfError(StepToi(m, d, workspace));
    } else {
      mj_step(m, d);
    }
  }
  flight.path.push_back({d->qpos[kX], d->qpos[kZ]});
  mju_copy3(flight.end.data(), d->qpos);
  return flight;
}

std::vector<Flight> SweepImpactPhase(const mjModel* m, Method method,
                                     double duration, double impact_speed) {
  // Raising the start by the distance fallen in one step delays the impact by
  // one step. The count is odd so that no phase comes twice.
  constexpr int kFlights = 41;
  const double range = 2 * impact_speed * m->opt.timestep;
  std::vector<Flight> flights(kFlights);
  for (int i = 0; i < kFlights; ++i) {
    flights[i] = Fly(m, method, duration, range * (i + 0.5) / kFlights);
  }
  return flights;
}

std::string MeanSlope(const std::vector<Flight>& flights, int row, int column) {
  double mean = 0;
  for (const Flight& flight : flights) {
    mean += flight.Slope(row, column) / flights.size();
  }
  double variance = 0;
  for (const Flight& flight : flights) {
    variance += std::pow(flight.Slope(row, column) - mean, 2) / flights.size();
  }
  return absl::StrFormat("%7.4f +- %.4f", mean, std::sqrt(variance));
}

std::vector<Panel> FlightPanels(const std::vector<Flight>& stock,
                                const std::vector<Flight>& corrected,
                                int coordinate, double true_slope) {
  using enum Series::Style;
  const std::string name = coordinate == kX ? "x" : "z";
  const Axis raise = {"rise in starting height (mm)"};
  Panel paths = {.title = "The flight",
                 .x = {"x (m)"},
                 .y = {"z (m)"},
                 .equal_scale = true};
  Panel ends = {.title = "Where it ends",
                .x = raise,
                .y = {absl::StrCat("change in final ", name, " (mm)")}};
  Panel slopes = {
      .title = "The derivative, chained over the steps",
      .x = raise,
      .y = {absl::StrCat("∂ final ", name, " / ∂ starting height")}};

  const auto add = [&](const std::vector<Flight>& flights, const char* color,
                       const char* step, const char* derivative) {
    Series end = {step, {}, color, kDots};
    Series slope = {derivative, {}, color, kDots};
    for (const Flight& flight : flights) {
      const double change = flight.end[coordinate] - flights[0].end[coordinate];
      end.points.push_back({1e3 * flight.raise, 1e3 * change});
      slope.points.push_back(
          {1e3 * flight.raise, flight.Slope(coordinate, kZ)});
    }
    paths.series.push_back({step, flights[0].path, color});
    ends.series.push_back(end);
    slopes.series.push_back(slope);
  };
  add(stock, kRed, "mj_step", "stock: mjd_transitionFD");
  add(corrected, kBlue, "mjgrad_stepTOI", "corrected: mjgrad_transitionTOI");

  const double first = 1e3 * stock.front().raise;
  const double last = 1e3 * stock.back().raise;
  paths.series.push_back({"floor", {{0, 0}, {corrected[0].end[kX], 0}}, kGrey});
  ends.series.push_back({"true slope",
                         {{first, 0}, {last, true_slope * (last - first)}},
                         kInk,
                         kDashed});
  slopes.series.push_back(
      {"true", {{first, true_slope}, {last, true_slope}}, kInk, kDashed});
  return {paths, ends, slopes};
}

}  // namespace mjgrad::tools
