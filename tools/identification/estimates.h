// What a fit says about each physical value, and what it cannot say.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_ESTIMATES_H_
#define MJGRAD_TOOLS_IDENTIFICATION_ESTIMATES_H_

#include <span>
#include <string>
#include <vector>

#include "tools/identification/least_squares.h"
#include "tools/identification/unknowns.h"

namespace mjgrad::tools {

struct Estimate {
  enum class Verdict {
    kDetermined,
    kNoEffect,  // The readings do not depend on it.
    kCoupled,   // Changes in its `partners` hide any change in it.
    kNoisy,     // Its uncertainty is as large as its scale.
  };

  std::string label;
  double start = 0;
  double value = 0;
  double sigma = 0;  // One standard deviation. Infinite if there is no bound.
  Verdict verdict = Verdict::kDetermined;
  std::vector<std::string> partners;
  bool at_bound = false;
};

// Returns one estimate for each of the models' distinct values, without its
// start, and their `covariance`. Each of the `partitions` cuts the logs into
// blocks, which are linearised at the estimate and weighted by noise. Those
// after the first have few blocks. Every variance is multiplied by `inflation`.
std::vector<Estimate> MakeEstimates(
    const Unknowns& unknowns,
    std::span<const std::vector<LinearProblem>> partitions, double inflation,
    std::vector<double>& covariance);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_ESTIMATES_H_
