#include "tools/cli/check/horizon_summary.h"

#include <array>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "tools/support/chart.h"
#include "tools/support/horizon.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

nlohmann::ordered_json SampleJson(const HorizonSample& sample) {
  nlohmann::ordered_json json = {{"time", sample.time},
                                 {"reference_noise", sample.noise}};
  for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
    const ChainErrors& errors = sample.errors[kind];
    json["errors"][kChainKinds[kind].name] = {{"single", errors.single},
                                              {"of_mean", errors.of_mean},
                                              {"worst", errors.worst}};
  }
  return json;
}

Panel ErrorPanel(const std::string& title, const HorizonResult& result,
                 double ChainErrors::* figure) {
  constexpr std::array kColors = {kRed, kBlue, kGreen};
  Panel panel = {.title = title,
                 .x = {"time after the start (s)"},
                 .y = {"error of the slope (%)", true}};
  for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
    Series& series =
        panel.series.emplace_back(Series{kChainKinds[kind].name,
                                         {},
                                         kColors[kind],
                                         Series::Style::kLineAndDots});
    for (const HorizonSample& sample : result.samples) {
      series.points.push_back({sample.time, 100 * sample.errors[kind].*figure});
    }
  }
  Series& noise = panel.series.emplace_back(
      Series{"reference's noise", {}, kGrey, Series::Style::kDashed});
  for (const HorizonSample& sample : result.samples) {
    noise.points.push_back({sample.time, 100 * sample.noise});
  }
  return panel;
}

}  // namespace

std::string HorizonText(const std::string& path, const HorizonOptions& options,
                        const HorizonResult& result) {
  const HorizonSample& last = result.samples.back();
  std::string text = absl::StrFormat(
      "%s\nThe slope of the pose after %g s (%d steps), from %d starts, "
      "against "
      "the mean\nof %d secants of stock rollouts. Errors are medians over the "
      "starts.\n\n  %-26s %10s %10s %12s\n",
      path, last.time, result.steps, result.starts, options.draws, "Derivative",
      "one chain", absl::StrFormat("mean of %d", options.chains),
      "worst chain");
  std::string remarks;
  for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
    const char* function = kChainKinds[kind].function;
    const auto [single, of_mean, worst] = last.errors[kind];
    absl::StrAppendFormat(&text, "  %-26s %9.1f%% %9.1f%% %11.1f%%\n", function,
                          100 * single, 100 * of_mean, 100 * worst);
    if (result.fallbacks[kind] > 0) {
      absl::StrAppendFormat(&remarks,
                            "%s used finite differences in %d steps.\n",
                            function, result.fallbacks[kind]);
    }
    if (!result.failures[kind].empty()) {
      absl::StrAppendFormat(&remarks, "%s failed: %s\n", function,
                            result.failures[kind]);
    }
  }
  absl::StrAppendFormat(&text, "  %-26s %9.1f%%\n\n%s",
                        "Noise of the reference", 100 * last.noise, remarks);
  if (const std::optional<int> kind = result.Recommended()) {
    const ChainKind& best = kChainKinds[*kind];
    return text + "Recommended: " + best.function +
           (best.options.time_of_impact ? ", with mjgrad_stepTOI for mj_step\n"
                                        : "\n");
  }
  return text +
         "No recommendation: over this horizon the motion is too sensitive for "
         "any slope.\nTry a shorter --horizon.\n";
}

std::string HorizonJson(const std::string& path, const HorizonOptions& options,
                        const HorizonResult& result) {
  using Json = nlohmann::ordered_json;
  const std::optional<int> best = result.Recommended();
  Json json = {{"recommended", best ? Json(kChainKinds[*best].name) : Json()},
               {"model", {{"path", path}}},
               {"options",
                {{"horizon", options.horizon},
                 {"steps", options.motion.steps},
                 {"states", options.starts},
                 {"seed", options.motion.seed},
                 {"keyframe", options.motion.keyframe},
                 {"amplitude", options.motion.amplitude}}},
               {"starts", result.starts}};
  json.update(SampleJson(result.samples.back()));
  for (std::size_t kind = 0; kind < kChainKinds.size(); ++kind) {
    const char* name = kChainKinds[kind].name;
    json["fallback_steps"][name] = result.fallbacks[kind];
    json["failures"][name] = result.failures[kind];
  }
  for (const HorizonSample& sample : result.samples) {
    json["by_time"].push_back(SampleJson(sample));
  }
  // Paths and element names need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string HorizonPlot(const std::string& path, const HorizonResult& result) {
  return DrawChart(
      {.title = path + ": chained derivatives against stock rollouts",
       .panels = {ErrorPanel("One chain", result, &ChainErrors::single),
                  ErrorPanel("The mean of the chains", result,
                             &ChainErrors::of_mean)}});
}

}  // namespace mjgrad::tools
