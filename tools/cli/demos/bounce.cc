// A rigid bounce, whose derivatives are known in closed form.

#include <mujoco/mujoco.h>

#include <filesystem>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/cli/demo.h"
#include "tools/cli/demos/flight.h"
#include "tools/support/chart.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

constexpr double kBounceDuration = 1;

// The same scene without the plugin, so that its solref makes the ball bounce.
ModelPtr CompileWithoutPlugin() {
  const SpecPtr spec = ParseProjectModel("bounce.xml");
  RemoveImpactPlugin(spec.get());
  return Compile(spec.get());
}

void Bounce(const std::filesystem::path& out) {
  const ModelPtr rigid = Compile(ParseProjectModel("bounce.xml").get());
  const ModelPtr soft = CompileWithoutPlugin();
  const double speed = -rigid->key_qvel[kZ];
  const std::vector<Flight> stock =
      SweepImpactPhase(soft.get(), Method::kStock, kBounceDuration, speed);
  const std::vector<Flight> corrected =
      SweepImpactPhase(rigid.get(), Method::kCorrected, kBounceDuration, speed);

  // The floor mirrors the path about z = r, so z(T) = 2 r − (z₀ + v₀ T).
  constexpr double kByHeight = -1;
  constexpr double kByVelocity = -kBounceDuration;

  absl::PrintF(
      "A ball bounces once without losing speed. Slopes of its height after "
      "%g s,\nas mean +- standard deviation over %d impact phases:\n\n",
      kBounceDuration, stock.size());
  constexpr char kRow[] = "  %-22s %-19s %-19s %s\n";
  absl::PrintF(kRow, "", " stock", " corrected", " true");
  absl::PrintF(kRow, "by starting height", MeanSlope(stock, kZ, kZ),
               MeanSlope(corrected, kZ, kZ),
               absl::StrFormat("%7.4f", kByHeight));
  absl::PrintF(kRow, "by vertical velocity", MeanSlope(stock, kZ, kVelocityZ),
               MeanSlope(corrected, kZ, kVelocityZ),
               absl::StrFormat("%7.4f", kByVelocity));
  absl::PrintF(
      "\nStock MuJoCo has no rigid impact, so its ball bounces on an undamped "
      "spring.\nTrue is the closed form.\n");
  SavePicture(out / "bounce.svg",
              DrawChart({"An elastic bounce",
                         FlightPanels(stock, corrected, kZ, kByHeight)}));
}

const bool kBounceRegistered =
    RegisterDemo("bounce", "a rigid impact, against the closed form", Bounce);

}  // namespace
}  // namespace mjgrad::tools
