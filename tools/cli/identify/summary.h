// Presents a fit as text and as a picture.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_SUMMARY_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_SUMMARY_H_

#include <span>
#include <string>

#include "tools/cli/identify/estimates.h"
#include "tools/cli/identify/fit.h"

namespace mjgrad::tools {

// `start_values` has one entry for each estimate.
std::string DescribeFit(const Fit& fit, std::span<const Estimate> estimates,
                        std::span<const double> start_values);

// An SVG of measured against fitted, with a panel for each log's channels.
std::string PlotFit(const Fit& fit);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_SUMMARY_H_
