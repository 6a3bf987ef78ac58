// How close chained step derivatives come to the slope of converged MuJoCo. See
// docs/gradient-quality.md.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mjgrad/plugins.h"
#include "tools/benchmarks/quality/scenes.h"
#include "tools/benchmarks/quality/slopes.h"
#include "tools/support/atomic_file.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/mujoco_runtime.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

constexpr double kDefaultTimestep = 0.002;
constexpr double kMiddleTimestep = 0.0005;
constexpr double kFineTimestep = 0.0002;

// Methods that the plot joins, from the longest sub-step to the shortest.
struct Family {
  std::string name;
  std::string color;
  std::vector<Method> methods;
};

std::vector<Family> Families(Study study) {
  const ImpactOptions defaults;
  std::vector<Family> families = {
      {"exact", kRed, {{kDefaultTimestep}, {kMiddleTimestep}, {kFineTimestep}}},
      {"smoothed",
       kBlue,
       {{.timestep = kDefaultTimestep, .smooth = true},
        {.timestep = kMiddleTimestep, .smooth = true},
        {.timestep = kFineTimestep, .smooth = true}}},
      {"TOI",
       kGreen,
       {{kDefaultTimestep, defaults},
        {kMiddleTimestep, defaults},
        {kFineTimestep, defaults}}}};
  if (study == Study::kRipple) {
    families.push_back({"TOI, RK4",
                        kPurple,
                        {{kDefaultTimestep, defaults, true},
                         {kMiddleTimestep, defaults, true}}});
  } else if (study == Study::kSlowContact) {
    families.push_back(
        {"TOI and smoothed",
         kOrange,
         {{.timestep = kDefaultTimestep, .impact = defaults, .smooth = true},
          {.timestep = kMiddleTimestep, .impact = defaults, .smooth = true}}});
  }
  return families;
}

void PrintHeading(const Scene& scene, const Reference& reference) {
  absl::PrintF("\n%s: reference (%s), spread %.1f%%%s\n", scene.name,
               absl::StrJoin(reference.slope, ", ",
                             [](std::string* text, double value) {
                               absl::StrAppendFormat(text, "%.4g", value);
                             }),
               100 * reference.spread,
               reference.converged() ? "" : ", NOT CONVERGED");
  absl::PrintF("  %-20s %5s %10s %10s %10s %6s %6s %9s %7s\n", "method",
               "h, ms", "typical", "worst", "of mean", "events", "noted",
               "fallbacks", "CPU, ms");
}

void PrintRow(const Family& family, const Method& method,
              const Accuracy& accuracy) {
  absl::PrintF("  %-20s %5g %9.1f%% %9.1f%% %9.1f%% %6.1f %6.1f %9d %7.1f\n",
               family.name, 1e3 * method.timestep, 100 * accuracy.typical,
               100 * accuracy.worst, 100 * accuracy.of_mean, accuracy.events,
               accuracy.noted, accuracy.fallbacks, 1e3 * accuracy.cpu_seconds);
  std::fflush(stdout);
}

// The first output against the phase.
Series Ripple(const Family& family, const Accuracy& accuracy) {
  Series series = {.label = family.name,
                   .color = family.color,
                   .style = Series::Style::kLineAndDots};
  const auto count = static_cast<double>(accuracy.slopes.size());
  for (const Slope& slope : accuracy.slopes) {
    series.points.push_back(
        {(static_cast<double>(series.points.size()) + 0.5) / count, slope[0]});
  }
  return series;
}

// Prints the scene's table and plots its errors. The first panel of a chart
// shows the ripple itself, if the first scene studies it.
void Measure(const Scene& scene, Chart& chart) {
  using enum Series::Style;
  const Reference reference = MeasureReference(scene);
  PrintHeading(scene, reference);
  Panel ripple = {
      .title = absl::StrCat(scene.name, ": the ripple at ",
                            1e3 * kDefaultTimestep, " ms"),
      .x = {"phase (share of a step)"},
      .y = {"slope"},
      .series = {{"converged",
                  {{0, reference.slope[0]}, {1, reference.slope[0]}},
                  kInk}}};
  Panel errors = {
      .title = scene.name + (reference.converged() ? "" : " (not converged)"),
      .x = {"timestep (ms)", true},
      .y = {"error of the slope (%)", true}};
  for (const Family& family : Families(scene.study)) {
    Series typical = {family.name, {}, family.color, kLineAndDots};
    Series of_mean = {"", {}, family.color, kDashed};
    for (const Method& method : family.methods) {
      const Accuracy accuracy = MeasureAccuracy(scene, method, reference.slope);
      PrintRow(family, method, accuracy);
      const double step = 1e3 * method.timestep;
      typical.points.push_back({step, 100 * accuracy.typical});
      of_mean.points.push_back({step, 100 * accuracy.of_mean});
      if (method.timestep == kDefaultTimestep) {
        ripple.series.push_back(Ripple(family, accuracy));
      }
    }
    errors.series.insert(errors.series.end(), {typical, of_mean});
  }
  absl::PrintF("  The mean slope of mj_step at %g ms is itself %.1f%% off.\n",
               1e3 * kMiddleTimestep,
               100 * StepSizeError(scene, kMiddleTimestep, reference.slope));
  if (chart.panels.empty() && scene.study == Study::kRipple) {
    chart.panels.push_back(ripple);
  }
  chart.panels.push_back(errors);
}

void Run(const std::vector<std::string>& arguments) {
  const std::vector<Scene> all = AllScenes();
  std::vector<Scene> scenes;
  std::string plot;
  for (const std::string& argument : arguments) {
    const auto named = std::ranges::find(all, argument, &Scene::name);
    if (named != all.end()) {
      scenes.push_back(*named);
    } else if (argument.ends_with(".svg") && !argument.starts_with('-') &&
               plot.empty()) {
      plot = argument;
    } else {
      throw Error(absl::StrCat(
          "unexpected '", argument,
          "'\nusage: mjgrad_gradient_quality [PLOT.svg] [SCENE...]\nscenes: ",
          absl::StrJoin(all, " ", [](std::string* text, const Scene& scene) {
            *text += scene.name;
          })));
    }
  }
  if (scenes.empty()) scenes = all;
  std::erase_if(scenes, [](const Scene& scene) {
    if (ParseScene(scene) != nullptr) return false;
    absl::PrintF("%s: skipped; set MJGRAD_CORPUS to a folder that holds %s\n",
                 scene.name, scene.model);
    return true;
  });

  Chart chart = {.title =
                     "Error against converged MuJoCo: a typical phase (solid) "
                     "and the mean over phases (dashed)"};
  for (const Scene& scene : scenes) Measure(scene, chart);
  if (!plot.empty()) WriteFileAtomically(plot, DrawChart(chart));
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  mjgrad::tools::LogToStandardError();
  try {
    mjgrad::tools::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mjgrad_gradient_quality: %s\n", error.what());
    return 2;
  }
  return 0;
}
