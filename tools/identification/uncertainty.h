// Chooses the stretches of the logs whose scatter measures a fit's uncertainty.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_UNCERTAINTY_H_
#define MJGRAD_TOOLS_IDENTIFICATION_UNCERTAINTY_H_

#include <span>

#include "tools/identification/identification.h"
#include "tools/identification/objective.h"
#include "tools/identification/recording.h"
#include "tools/identification/search.h"

namespace mjgrad::tools {

// Sets the estimates and the covariance of a `fit` that has its scores, and
// leaves the models at the best candidate. Throws Error if that has no
// derivative.
void AddUncertainties(Objective& objective,
                      std::span<const Recording> recordings,
                      SearchResult& result, Fit& fit);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_UNCERTAINTY_H_
