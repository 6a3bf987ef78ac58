// Presents a fit as a picture.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_PLOT_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_PLOT_H_

#include <string>

#include "tools/identification/identification.h"

namespace mjgrad::tools {

// An SVG of measured against fitted, with a panel for each log's channels.
std::string PlotFit(const Fit& fit);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_PLOT_H_
