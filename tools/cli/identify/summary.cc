#include "tools/cli/identify/summary.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/support/chart.h"

namespace mjgrad::tools {
namespace {

constexpr std::size_t kMaxPanels = 48;
constexpr std::size_t kMaxDots = 200;
constexpr std::size_t kMaxLinePoints = 1500;

std::string Reason(const Estimate& estimate) {
  switch (estimate.verdict) {
    case Estimate::Verdict::kDetermined:
      break;
    case Estimate::Verdict::kNoEffect:
      return "the readings do not depend on it";
    case Estimate::Verdict::kCoupled:
      return absl::StrCat("the readings show it only combined with ",
                          absl::StrJoin(estimate.partners, ", "));
    case Estimate::Verdict::kNoisy:
      return "its effect is smaller than the errors";
  }
  return "";
}

std::vector<Point> Thinned(const std::vector<Point>& points, std::size_t most) {
  std::vector<Point> kept;
  const std::size_t stride = (points.size() + most - 1) / most;
  for (std::size_t i = 0; i < points.size(); i += stride) {
    kept.push_back(points[i]);
  }
  return kept;
}

// Channel `c` of one recording, with its RMS error over its sensor's spread.
std::pair<double, Panel> PlotChannel(const Fit& fit, const Recording& recording,
                                     std::size_t c) {
  const Channel& channel = recording.channels[c];
  std::vector<Point> measured, fitted;
  double squares = 0;
  for (const Window& window : fit.windows) {
    if (window.recording != &recording) continue;
    for (int i = 0; i < window.rows; ++i) {
      const double value = channel.values[window.first_row + i];
      if (std::isnan(value)) continue;
      const double time =
          recording.times[window.first_row + i] - recording.times.front();
      const double error = window.errors[i * recording.channels.size() + c];
      measured.push_back({time, value});
      fitted.push_back({time, value + error});
      squares += error * error;
    }
  }
  const double spread =
      std::ranges::find(fit.channels, channel.address, &ChannelFit::address)
          ->spread;
  const std::string file = std::filesystem::path(recording.name).filename();
  return {std::sqrt(squares / measured.size()) / spread,
          {.title = channel.name,
           .x = {absl::StrCat("time in ", file, " (s)")},
           .series = {{"measured", Thinned(measured, kMaxDots), kOrange,
                       Series::Style::kDots},
                      {"fitted", Thinned(fitted, kMaxLinePoints), kBlue}}}};
}

}  // namespace

std::string DescribeFit(const Fit& fit, std::span<const Estimate> estimates,
                        std::span<const double> start_values) {
  int width = 9;
  for (const Estimate& estimate : estimates) {
    width = std::max<int>(width, estimate.label.size());
  }
  for (const ChannelFit& channel : fit.channels) {
    width = std::max<int>(width, channel.name.size());
  }

  std::string text = absl::StrFormat("%-*s %12s %12s  %s\n", width, "channel",
                                     "readings", "RMS error", "of spread");
  std::vector<std::string> poor;
  for (const ChannelFit& channel : fit.channels) {
    const double share = channel.error / channel.spread;
    absl::StrAppendFormat(&text, "%-*s %12d %12.3g  %.2f%%\n", width,
                          channel.name, channel.count, channel.error,
                          100 * share);
    if (channel.unexplained()) poor.push_back(channel.name);
  }

  absl::StrAppendFormat(&text, "\n%-*s %12s %12s  %s\n", width, "parameter",
                        "start", "estimate", "uncertainty (1 sigma)");
  std::string undetermined;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    const Estimate& estimate = estimates[i];
    absl::StrAppendFormat(&text, "%-*s %12.6g %12.6g", width, estimate.label,
                          start_values[i] + 0.0,
                          estimate.value + 0.0);  // Never -0.
    if (std::isfinite(estimate.sigma)) {
      absl::StrAppendFormat(&text, "  +- %.2g", estimate.sigma);
    }
    if (estimate.verdict != Estimate::Verdict::kDetermined) {
      text += "  not determined";
      absl::StrAppend(&undetermined, "  ", estimate.label, ": ",
                      Reason(estimate), "\n");
    }
    text += '\n';
  }

  if (!undetermined.empty()) {
    absl::StrAppend(&text, "\nThe logs do not determine\n", undetermined);
  }
  if (!poor.empty()) {
    absl::StrAppend(
        &text, "\nThe model does not explain ", absl::StrJoin(poor, ", "),
        ".\nThe estimates may be biased. Check the starting state, fit more "
        "parameters, start nearer, or use --window.\n");
  }
  if (fit.rough) {
    text +=
        "\nThe motion changes unevenly with the parameters, as when contacts "
        "chatter or it is chaotic.\nSecant slopes guided the fit.\n";
  }
  if (!fit.converged) {
    text +=
        "\nThe fit did not converge. Raise --iterations; if it stopped short "
        "of them, try --window or --toi.\n";
  }
  return text;
}

std::string PlotFit(const Fit& fit) {
  std::vector<std::pair<double, Panel>> panels;
  bool windowed = false;
  for (const Window& window : fit.windows) {
    windowed |= !window.known_start;
    if (window.first_row > 0) continue;
    for (std::size_t c = 0; c < window.recording->channels.size(); ++c) {
      panels.push_back(PlotChannel(fit, *window.recording, c));
    }
  }
  Chart chart = {.title = "Measured and fitted"};
  if (windowed) {
    absl::StrAppend(&chart.title, ", in ", fit.windows.size(), " windows");
  }
  if (panels.size() > kMaxPanels) {
    absl::StrAppend(&chart.title, ": the worst ", kMaxPanels, " of ",
                    panels.size(), " channels");
    std::ranges::stable_sort(panels, std::greater(),
                             &std::pair<double, Panel>::first);
    panels.resize(kMaxPanels);
  }
  for (auto& [misfit, panel] : panels) chart.panels.push_back(std::move(panel));
  return DrawChart(chart);
}

}  // namespace mjgrad::tools
