// Keeps a command from writing over the files that it reads.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_OUTPUTS_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_OUTPUTS_H_

#include <filesystem>
#include <span>
#include <vector>

namespace mjgrad::tools {

// Every file that MuJoCo opens to load this model: itself, includes, attached
// models and assets. Throws Error.
std::vector<std::filesystem::path> ModelFiles(
    const std::filesystem::path& model);

// Throws Error if an output cannot be written, or if it is an input or another
// output, under any name or link.
void CheckOutputs(std::span<const std::filesystem::path> outputs,
                  std::span<const std::filesystem::path> inputs);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_OUTPUTS_H_
