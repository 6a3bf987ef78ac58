#include "tools/support/chart.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/support/svg.h"

namespace mjgrad::tools {
namespace {

// Pixels. A panel is its plot area, with margins for the title, ticks and
// labels, and the legend below.
constexpr double kPlotWidth = 340;
constexpr double kPlotHeight = 250;
constexpr double kLeft = 76;
constexpr double kRight = 24;
constexpr double kTop = 34;
constexpr double kBottom = 52;
constexpr double kLegendRow = 17;
constexpr double kHeading = 36;

// Maps values on one axis to fractions of its length. Bounds are in decades on
// a log axis.
class Scale {
 public:
  Scale(const Panel& panel, const Axis& axis, double Point::* coordinate)
      : log_(axis.log) {
    for (const Series& series : panel.series) {
      for (const Point& point : series.points) {
        const double position = Position(point.*coordinate);
        if (!std::isfinite(position)) continue;
        low_ = std::min(low_, position);
        high_ = std::max(high_, position);
      }
    }
    if (low_ > high_) low_ = high_ = 0;
    // A range that the tick labels could not resolve is drawn as flat.
    const double size = std::max(std::abs(low_), std::abs(high_));
    const bool flat = span() <= 1e-5 * size || size < 1e-300;
    Widen(flat ? std::max(size, 1.0) : 1.1 * span());
  }

  double span() const { return high_ - low_; }

  void Widen(double new_span) {
    const double margin = std::max(new_span - span(), 0.0) / 2;
    low_ -= margin;
    high_ += margin;
  }

  double Fraction(double value) const {
    return (Position(value) - low_) / span();
  }

  // Round values inside the range.
  std::vector<double> Ticks() const {
    if (!log_) return RoundValues(low_, high_);
    if (span() < 1) return RoundValues(std::pow(10, low_), std::pow(10, high_));
    std::vector<double> ticks;
    const int stride = static_cast<int>(std::ceil(span() / 7));
    for (int decade = static_cast<int>(std::floor(low_)); decade <= high_;
         ++decade) {
      for (const int digit : {1, 2, 5}) {
        if (decade % stride != 0 || (digit != 1 && span() > 2.5)) continue;
        const double tick = digit * std::pow(10, decade);
        if (Fraction(tick) >= 0 && Fraction(tick) <= 1) ticks.push_back(tick);
      }
    }
    return ticks;
  }

 private:
  // Multiples of 1, 2 or 5 times a power of ten: at most seven.
  static std::vector<double> RoundValues(double low, double high) {
    const double finest = (high - low) / 6.5;
    const double unit = std::pow(10, std::floor(std::log10(finest)));
    const double step = unit * (finest <= 2 * unit   ? 2
                                : finest <= 5 * unit ? 5
                                                     : 10);
    std::vector<double> values;
    const double first = std::ceil(low / step);
    for (int i = 0; i < 7 && (first + i) * step <= high; ++i) {
      values.push_back((first + i) * step);
    }
    return values;
  }

  double Position(double value) const {
    return log_ ? std::log10(value) : value;
  }

  bool log_;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
};

// Draws the series' style through `pixels`.
void DrawMarks(const Series& series, const std::vector<Point>& pixels,
               Svg& svg) {
  using enum Series::Style;
  if (series.style != kDots && pixels.size() > 1) {
    svg.Polyline(pixels, {.stroke = series.color,
                          .width = 1.8,
                          .dashed = series.style == kDashed});
  }
  if (series.style == kDots || series.style == kLineAndDots) {
    for (const Point& pixel : pixels) {
      svg.Circle(pixel, 2.8, {.stroke = "none", .fill = series.color});
    }
  }
}

void DrawLegend(const Panel& panel, Point at, Svg& svg) {
  for (const Series& series : panel.series) {
    if (series.label.empty()) continue;
    DrawMarks(series, {at, {at.x + 13, at.y}, {at.x + 26, at.y}}, svg);
    svg.Text({at.x + 36, at.y + 4}, series.label);
    at.y += kLegendRow;
  }
}

// `corner` is the top left of the plot area.
void DrawPanel(const Panel& panel, Point corner, Svg& svg) {
  using enum Font::Anchor;
  Scale x(panel, panel.x, &Point::x);
  Scale y(panel, panel.y, &Point::y);
  if (panel.equal_scale) {
    x.Widen(y.span() * kPlotWidth / kPlotHeight);
    y.Widen(x.span() * kPlotHeight / kPlotWidth);
  }
  const double bottom = corner.y + kPlotHeight;
  const double middle = corner.x + kPlotWidth / 2;
  const auto to_pixel = [&](Point p) {
    return Point{corner.x + kPlotWidth * x.Fraction(p.x),
                 bottom - kPlotHeight * y.Fraction(p.y)};
  };

  const Pen grid = {.stroke = "#e6e6e6"};
  for (const double tick : x.Ticks()) {
    const double at = to_pixel({.x = tick}).x;
    svg.Line({at, corner.y}, {at, bottom}, grid);
    svg.Text({at, bottom + 16}, absl::StrFormat("%.7g", tick),
             {.size = 11, .anchor = kMiddle});
  }
  for (const double tick : y.Ticks()) {
    const double at = to_pixel({.y = tick}).y;
    svg.Line({corner.x, at}, {corner.x + kPlotWidth, at}, grid);
    svg.Text({corner.x - 6, at + 4}, absl::StrFormat("%.7g", tick),
             {.size = 11, .anchor = kEnd});
  }
  svg.Rectangle(corner, kPlotWidth, kPlotHeight, {.stroke = kGrey});
  svg.Text({middle, corner.y - 10}, panel.title,
           {.size = 13, .anchor = kMiddle, .bold = true});
  svg.Text({middle, bottom + 35}, panel.x.label, {.anchor = kMiddle});
  svg.Text({corner.x - 56, corner.y + kPlotHeight / 2}, panel.y.label,
           {.anchor = kMiddle, .vertical = true});

  for (const Series& series : panel.series) {
    std::vector<Point> run;
    for (const Point& point : series.points) {
      const Point pixel = to_pixel(point);
      if (std::isfinite(pixel.x) && std::isfinite(pixel.y)) {
        run.push_back(pixel);
      } else {
        DrawMarks(series, run, svg);
        run.clear();
      }
    }
    DrawMarks(series, run, svg);
  }
  DrawLegend(panel, {corner.x, bottom + kBottom + 4}, svg);
}

}  // namespace

std::string DrawChart(const Chart& chart) {
  const int count = static_cast<int>(chart.panels.size());
  const int columns = std::max(1, std::min(chart.columns, count));
  const int rows = (count + columns - 1) / columns;
  int legend_rows = 0;
  for (const Panel& panel : chart.panels) {
    int labels = 0;
    for (const Series& series : panel.series) labels += !series.label.empty();
    legend_rows = std::max(legend_rows, labels);
  }
  const double width = kLeft + kPlotWidth + kRight;
  const double height =
      kTop + kPlotHeight + kBottom + kLegendRow * legend_rows + 4;
  const double heading = chart.title.empty() ? 0 : kHeading;

  Svg svg(columns * width, heading + rows * height);
  if (!chart.title.empty()) {
    svg.Text({columns * width / 2, 26}, chart.title,
             {.size = 16, .anchor = Font::Anchor::kMiddle, .bold = true});
  }
  for (int i = 0; i < count; ++i) {
    const int row = i / columns;
    DrawPanel(chart.panels[i],
              {kLeft + i % columns * width, heading + kTop + row * height},
              svg);
  }
  return svg.ToString();
}

}  // namespace mjgrad::tools
