#include "tools/identification/report.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/identification/score.h"
#include "tools/support/chart.h"
#include "tools/support/markup.h"

namespace mjgrad::tools {
namespace {

constexpr std::size_t kMaxPanels = 48;
constexpr std::size_t kMaxDots = 200;
constexpr std::size_t kMaxLinePoints = 1500;
constexpr double kFarOff = 5;  // In spreads.

std::vector<Point> Thinned(const std::vector<Point>& points, std::size_t most) {
  std::vector<Point> kept;
  const std::size_t stride = (points.size() + most - 1) / most;
  for (std::size_t i = 0; i < points.size(); i += stride) {
    kept.push_back(points[i]);
  }
  return kept;
}

// With its RMS error over its sensor's spread.
std::pair<double, Panel> PlotTrace(const LogScore& log, const Trace& trace,
                                   bool held_out) {
  std::vector<Point> measured, first, fitted;
  double squares = 0;
  for (std::size_t row = 0; row < log.times.size(); ++row) {
    const double time = log.times[row] - log.times.front();
    if (std::isnan(trace.measured[row])) continue;
    measured.push_back({time, trace.measured[row]});
    if (std::isnan(trace.fitted[row])) continue;
    // A starting model that runs away must not flatten the picture.
    const bool near = std::abs(trace.first[row] - trace.measured[row]) <
                      kFarOff * trace.spread;
    first.push_back({time, near ? trace.first[row] : NAN});
    fitted.push_back({time, trace.fitted[row]});
    squares += std::pow(trace.fitted[row] - trace.measured[row], 2);
  }
  const std::string file = std::filesystem::path(log.name).filename();
  return {std::sqrt(squares / measured.size()) / trace.spread,
          {.title = absl::StrCat(trace.name, held_out ? ", held out" : ""),
           .x = {absl::StrCat("time in ", file, " (s)")},
           .series = {{"measured", Thinned(measured, kMaxDots), kOrange,
                       Series::Style::kDots},
                      {"starting model", Thinned(first, kMaxLinePoints), kGrey,
                       Series::Style::kDashed},
                      {"fitted", Thinned(fitted, kMaxLinePoints), kBlue}}}};
}

// Red where two estimates err together, and blue where they err oppositely.
std::string TabulateCorrelations(const Fit& fit) {
  const std::size_t count = fit.estimates.size();
  std::string html = "<table>\n<tr><td></td>";
  for (std::size_t i = 0; i < count; ++i) {
    absl::StrAppend(&html, "<td>", i + 1, "</td>");
  }
  for (std::size_t i = 0; i < count; ++i) {
    absl::StrAppend(&html, "</tr>\n<tr><th>", i + 1, " ",
                    Escape(fit.estimates[i].label), "</th>");
    for (std::size_t j = 0; j <= i; ++j) {
      const double scale = fit.estimates[i].sigma * fit.estimates[j].sigma;
      if (!std::isnormal(scale)) {
        html += "<td></td>";
        continue;
      }
      const double correlation = fit.covariance[i * count + j] / scale;
      absl::StrAppendFormat(
          &html, R"(<td style="background: %s%02x">%.2f</td>)",
          correlation > 0 ? kRed : kBlue,
          std::lround(160 * std::abs(correlation)), correlation);
    }
  }
  return html + "</tr>\n</table>\n";
}

// A line for each stage, since stages fit different rows.
std::string PlotSearch(const Fit& fit) {
  constexpr const char* kColors[] = {kBlue, kOrange, kGreen, kPurple, kRed};
  constexpr std::size_t kMaxLabels = 12;
  Panel panel = {.x = {"iteration"},
                 .y = {"RMS error over the spread", /*log=*/true}};
  for (std::size_t i = 0; i < fit.steps.size(); ++i) {
    const auto& [stage, misfit] = fit.steps[i];
    if (i == 0 || stage != fit.steps[i - 1].stage) {
      const std::size_t count = panel.series.size();
      panel.series.push_back({.label = count < kMaxLabels ? stage : "",
                              .color = kColors[count % std::size(kColors)],
                              .style = Series::Style::kLineAndDots});
    }
    panel.series.back().points.push_back({i + 1.0, misfit});
  }
  return DrawChart({.panels = {panel}});
}

}  // namespace

std::string PlotFit(const Fit& fit) {
  std::vector<std::pair<double, Panel>> panels;
  int windows = 0;
  for (const LogScore& log : fit.fitted.logs) windows += log.windows;
  for (const Score* score : {&fit.fitted, &fit.held_out}) {
    for (const LogScore& log : score->logs) {
      for (const Trace& trace : log.traces) {
        panels.push_back(PlotTrace(log, trace, score == &fit.held_out));
      }
    }
  }
  Chart chart = {.title = "Measured and fitted"};
  if (windows > std::ssize(fit.fitted.logs)) {
    absl::StrAppend(&chart.title, ", in ", windows, " windows");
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

std::string ReportFit(const Fit& fit) {
  return absl::StrCat(
      R"(<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"/><title>mjgrad identify</title><style>
body { font-family: Helvetica, Arial, sans-serif; margin: 2em; }
svg { max-width: 100%; height: auto; }
th { font-weight: normal; text-align: left; white-space: nowrap; }
td { padding: 0.2em 0.5em; text-align: right; }
</style></head>
<body>
<h1>)",
      fit.ok() ? "The fit converged" : "The fit needs attention",
      "</h1>\n<pre>", Escape(DescribeFit(fit)),
      "</pre>\n<h2>Correlations of the estimates</h2>\n",
      TabulateCorrelations(fit), "<h2>Readings</h2>\n", PlotFit(fit),
      "<h2>Search</h2>\n", PlotSearch(fit), "</body>\n</html>\n");
}

}  // namespace mjgrad::tools
