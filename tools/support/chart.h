// Line and scatter plots as SVG.

#ifndef MJGRAD_TOOLS_SUPPORT_CHART_H_
#define MJGRAD_TOOLS_SUPPORT_CHART_H_

#include <string>
#include <vector>

#include "tools/support/svg.h"

namespace mjgrad::tools {

struct Series {
  enum class Style { kLine, kDashed, kDots, kLineAndDots };

  std::string label;  // Empty: not in the legend.
  // A point that is not finite, or not positive on a log axis, leaves a gap.
  std::vector<Point> points;
  std::string color = kBlue;
  Style style = Style::kLine;
};

struct Axis {
  std::string label;
  bool log = false;
};

// The axes grow to hold every point.
struct Panel {
  std::string title;
  Axis x, y;
  std::vector<Series> series;
  bool equal_scale = false;  // For paths in space. Needs linear axes.
};

struct Chart {
  std::string title;
  std::vector<Panel> panels;
  int columns = 3;  // At most this many panels in a row.
};

// The text of an SVG file.
std::string DrawChart(const Chart& chart);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_CHART_H_
