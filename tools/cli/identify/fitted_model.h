// Saves a model with its fitted values as one MJCF file.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_FITTED_MODEL_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_FITTED_MODEL_H_

#include <filesystem>
#include <string>

#include "tools/identification/identification.h"

namespace mjgrad::tools {

struct FittedModel {
  std::string xml;
  // The first field of mjModel in which loading `xml` does not give
  // the fitted model, or "". MuJoCo's writer cannot express every model.
  std::string difference;
};

// `source` is the file that this `model` of the identification was made from.
// Includes are inlined, numbers keep all their digits, and assets are found
// from `destination`. Writes nothing. Throws Error if the text would not load.
FittedModel SaveFittedModel(const std::filesystem::path& source,
                            const Identification& identification, int model,
                            const std::filesystem::path& destination);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_FITTED_MODEL_H_
