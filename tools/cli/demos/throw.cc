// A throw onto MuJoCo's own soft contact, in a model with no plugin.

#include <mujoco/mujoco.h>

#include <cmath>
#include <filesystem>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/cli/demo.h"
#include "tools/cli/demos/flight.h"
#include "tools/support/chart.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

constexpr double kThrowDuration = 0.45;
constexpr double kFineTimestep = 2e-6;
constexpr double kWideRaise = 5e-3;

// Uses stock MuJoCo alone. The difference spans about a thousand of the fine
// steps, so it sees the impact move in time.
double TrueSlope(const mjModel* m) {
  const ModelPtr fine(mj_copyModel(nullptr, m));
  fine->opt.timestep = kFineTimestep;
  const auto distance = [&](double raise) {
    return Fly(fine.get(), Method::kStockWithoutSlopes, kThrowDuration, raise)
        .end[kX];
  };
  return (distance(kWideRaise) - distance(-kWideRaise)) / (2 * kWideRaise);
}

// v² = v₀² + 2 g (z₀ − r)
double ImpactSpeed(const mjModel* m) {
  const double radius = m->geom_size[3 * mj_name2id(m, mjOBJ_GEOM, "ball")];
  return std::sqrt(std::pow(m->key_qvel[kZ], 2) -
                   2 * m->opt.gravity[kZ] * (m->key_qpos[kZ] - radius));
}

void Throw(const std::filesystem::path& out) {
  const ModelPtr m = Compile(ParseProjectModel("throw.xml").get());
  const auto sweep = [&](Method method) {
    return SweepImpactPhase(m.get(), method, kThrowDuration,
                            ImpactSpeed(m.get()));
  };
  const std::vector<Flight> stock = sweep(Method::kStock);
  const std::vector<Flight> corrected = sweep(Method::kCorrected);
  const std::vector<Flight> mixed = sweep(Method::kCorrectedSlopes);
  const double true_slope = TrueSlope(m.get());

  absl::PrintF(
      "A ball is thrown onto MuJoCo's soft contact. Slope of its distance "
      "after %g s\nby starting height, as mean +- standard deviation over %d "
      "impact phases:\n\n",
      kThrowDuration, stock.size());
  constexpr char kRow[] = "  %-22s %-19s %-19s %s\n";
  const auto truth = absl::StrFormat("%7.4f", true_slope);
  absl::PrintF(kRow, "", " stock", " corrected", " true");
  absl::PrintF(kRow, "along mj_step", MeanSlope(stock, kX, kZ),
               MeanSlope(mixed, kX, kZ), truth);
  absl::PrintF(kRow, "along mjgrad_stepTOI", "", MeanSlope(corrected, kX, kZ),
               truth);
  absl::PrintF(
      "\nThe timestep is %g ms. True is stock MuJoCo at %g us, differenced "
      "over +- %g mm.\n",
      1e3 * m->opt.timestep, 1e6 * kFineTimestep, 1e3 * kWideRaise);
  SavePicture(out / "throw.svg",
              DrawChart({"A throw onto MuJoCo's soft contact",
                         FlightPanels(stock, corrected, kX, true_slope)}));
}

const bool kThrowRegistered = RegisterDemo(
    "throw", "MuJoCo's soft contact, against a converged simulation", Throw);

}  // namespace
}  // namespace mjgrad::tools
