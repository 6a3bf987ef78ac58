// A fit's results for other programs.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_FIT_JSON_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_FIT_JSON_H_

#include <string>

#include "tools/identification/identification.h"

namespace mjgrad::tools {

// The keys are the fields of Python's Fit. An infinite number becomes null.
std::string FitJson(const Fit& fit);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_FIT_JSON_H_
