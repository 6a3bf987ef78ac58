#include "tools/cli/identify/plot.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/identification/score.h"
#include "tools/support/chart.h"

namespace mjgrad::tools {
namespace {

constexpr std::size_t kMaxPanels = 48;
constexpr std::size_t kMaxDots = 200;
constexpr std::size_t kMaxLinePoints = 1500;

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
  std::vector<Point> measured, fitted;
  double squares = 0;
  for (std::size_t row = 0; row < log.times.size(); ++row) {
    const double time = log.times[row] - log.times.front();
    if (std::isnan(trace.measured[row])) continue;
    measured.push_back({time, trace.measured[row]});
    if (std::isnan(trace.fitted[row])) continue;
    fitted.push_back({time, trace.fitted[row]});
    squares += std::pow(trace.fitted[row] - trace.measured[row], 2);
  }
  const std::string file = std::filesystem::path(log.name).filename();
  return {std::sqrt(squares / measured.size()) / trace.spread,
          {.title = absl::StrCat(trace.name, held_out ? ", held out" : ""),
           .x = {absl::StrCat("time in ", file, " (s)")},
           .series = {{"measured", Thinned(measured, kMaxDots), kOrange,
                       Series::Style::kDots},
                      {"fitted", Thinned(fitted, kMaxLinePoints), kBlue}}}};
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

}  // namespace mjgrad::tools
