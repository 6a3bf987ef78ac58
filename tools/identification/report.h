// Presents a fit in pictures.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_REPORT_H_
#define MJGRAD_TOOLS_IDENTIFICATION_REPORT_H_

#include <string>

#include "tools/identification/identification.h"

namespace mjgrad::tools {

// An SVG of measured against simulated, with a panel for each log's channels.
std::string PlotFit(const Fit& fit);

// One HTML page that needs no other file: the tables, the estimates'
// correlations, the search's progress and that plot.
std::string ReportFit(const Fit& fit);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_REPORT_H_
