// Presents the result of a check, for people and for programs.

#ifndef MJGRAD_TOOLS_CLI_CHECK_SUMMARY_H_
#define MJGRAD_TOOLS_CLI_CHECK_SUMMARY_H_

#include <mujoco/mujoco.h>

#include <string>

#include "tools/cli/check/rollout_check.h"

namespace mjgrad::tools {

std::string SummaryText(const std::string& path, const mjModel* m,
                        const CheckOptions& options, const CheckResult& result);

std::string SummaryJson(const std::string& path, const mjModel* m,
                        const CheckOptions& options, const CheckResult& result);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_CHECK_SUMMARY_H_
