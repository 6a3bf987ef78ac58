// Fits a model's parameters to logs. This is all that the command line and
// Python see of the engine. Every method throws Error on bad input.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_
#define MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "tools/identification/estimates.h"
#include "tools/identification/log.h"
#include "tools/identification/options.h"
#include "tools/identification/recording.h"
#include "tools/identification/score.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

struct Fit {
  std::vector<Estimate> estimates;
  std::vector<double> covariance;  // Of their values, row-major.
  Score fitted;
  Score held_out;
  int iterations = 0;
  bool converged = false;
  bool interrupted = false;
  bool rough = false;    // It ended on a jump or a kink of the cost.
  std::string fallback;  // The first note of finite differences, or "".

  // True if it converged, is no worse, and no log contradicts its start.
  bool ok() const;
};

class Identification {
 public:
  // Copies `spec`. `names` are as for Parameters::Select.
  Identification(const mjSpec* spec, std::span<const std::string> names,
                 FitOptions options);

  // At the starting values, and after Run at the fitted ones.
  const mjModel* model() const { return parameters_.model(); }

  // Chooses the keyframe, before any log is added.
  void SetKeyframe(int keyframe);

  // A log that is `held_out` is only scored. Returns what was assumed.
  std::vector<std::string> AddLog(LogTable table, const std::string& name,
                                  bool held_out);

  // May be called once.
  Fit Run();

  // Makes the spec that this was made from, or a copy of it, give model().
  void WriteTo(mjSpec* spec) const;

 private:
  FitOptions options_;
  SpecPtr spec_;
  std::vector<std::string> asked_;  // The names as given.
  std::vector<std::string> names_;  // With the starting values of ties.
  Parameters parameters_;
  int keyframe_ = 0;
  std::vector<Recording> recordings_;  // The fitted ones come first.
  int num_fitted_ = 0;
};

// The tables and the warnings, for people.
std::string DescribeFit(const Fit& fit);

// What is wrong with an estimate, or "".
std::string DescribeDoubt(const Estimate& estimate);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_
