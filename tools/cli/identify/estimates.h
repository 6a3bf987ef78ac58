// What a fit says about each physical value, and what it cannot say.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_ESTIMATES_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_ESTIMATES_H_

#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "tools/cli/identify/least_squares.h"

namespace mjgrad::tools {

struct Estimate {
  enum class Verdict {
    kDetermined,
    kNoEffect,  // The readings do not depend on it.
    kCoupled,   // Changes in its `partners` hide any change in it.
    kNoisy,     // Its uncertainty is as large as its scale.
  };

  std::string label;
  double value = 0;
  double sigma = 0;  // One standard deviation. Infinite if there is no bound.
  Verdict verdict = Verdict::kDetermined;
  std::vector<std::string> partners;
};

// One for each of parameters.values(). See Fit for `information`.
std::vector<Estimate> MakeEstimates(const Parameters& parameters,
                                    const LinearProblem& information);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_ESTIMATES_H_
