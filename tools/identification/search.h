// Finds the candidate of least cost.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_SEARCH_H_
#define MJGRAD_TOOLS_IDENTIFICATION_SEARCH_H_

#include <span>

#include "tools/identification/minimize.h"
#include "tools/identification/objective.h"
#include "tools/identification/options.h"
#include "tools/identification/recording.h"

namespace mjgrad::tools {

// Both candidates have been evaluated on all rows.
struct SearchResult {
  Candidate first;  // At the starting values. Its cost may be infinite.
  Candidate best;
  // The unknowns that the first half of each log gave, if that was fitted.
  std::vector<double> halfway;
  Ending ending = Ending::kCutShort;  // Of the search that found the best.
  bool interrupted = false;
};

// Throws Error if the logs are too short, or if no guess can be simulated.
SearchResult Search(Objective& objective, std::span<const Recording> recordings,
                    const FitOptions& options);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_SEARCH_H_
