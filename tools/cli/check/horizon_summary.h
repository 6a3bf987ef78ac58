// What `mjgrad check --horizon` prints and draws.

#ifndef MJGRAD_TOOLS_CLI_CHECK_HORIZON_SUMMARY_H_
#define MJGRAD_TOOLS_CLI_CHECK_HORIZON_SUMMARY_H_

#include <string>

#include "tools/support/horizon.h"

namespace mjgrad::tools {

std::string HorizonText(const std::string& path, const HorizonOptions& options,
                        const HorizonResult& result);

// An error that is not finite is null.
std::string HorizonJson(const std::string& path, const HorizonOptions& options,
                        const HorizonResult& result);

// The errors against time, as SVG.
std::string HorizonPlot(const std::string& path, const HorizonResult& result);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_CHECK_HORIZON_SUMMARY_H_
