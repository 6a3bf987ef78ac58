// Fits a model's parameters to logs. This is all that the command line and
// Python see of the engine. Every method throws Error on bad input.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_
#define MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/parameters.h"
#include "tools/identification/estimates.h"
#include "tools/identification/log.h"
#include "tools/identification/models.h"
#include "tools/identification/options.h"
#include "tools/identification/own_spec.h"
#include "tools/identification/recording.h"
#include "tools/identification/replay.h"
#include "tools/identification/score.h"

namespace mjgrad::tools {

struct Fit {
  struct Step {
    std::string stage;
    double misfit = 0;  // See FitOptions::progress.
  };

  std::vector<Estimate> estimates;
  std::vector<double> covariance;  // Of their values, row-major.
  Score fitted;
  Score held_out;
  // If they were asked for: of the fitted logs, and then the held-out ones.
  std::vector<Replay> replays;
  int iterations = 0;
  std::vector<Step> steps;  // Of the search.
  bool converged = false;
  bool interrupted = false;
  // It ended on a jump or a kink of the cost, or contacts switch and the errors
  // are more than noise.
  bool rough = false;
  std::string fallback;  // The first note of finite differences, or "".

  // True if it converged, is no worse, and no log contradicts its start.
  bool ok() const;
};

class Identification {
 public:
  // Copies the `specs`. `names` are as for Parameters::Select. Models that have
  // the same name share its value, which starts as in the first of them. A
  // `model` below is a place in `specs`. `customs` is empty, or has each
  // model's custom parameters.
  Identification(std::span<const mjSpec* const> specs,
                 std::span<const std::string> names, FitOptions options,
                 std::span<const CustomParameters> customs = {});
  Identification(const mjSpec* spec, std::span<const std::string> names,
                 FitOptions options)
      : Identification({&spec, 1}, names, std::move(options)) {}

  // At the starting values, and after Run at the fitted ones.
  const mjModel* model(int model = 0) const { return models_[model].model(); }

  // Chooses the keyframe, before any log is added.
  void SetKeyframe(int keyframe, int model = 0);

  // A log that is `held_out` is only scored. Returns what was assumed.
  std::vector<std::string> AddLog(LogTable table, const std::string& name,
                                  bool held_out, int model = 0);

  // May be called once.
  Fit Run();

  // Makes the spec that this was made from, or a copy of it, give model().
  void WriteTo(mjSpec* spec, int model = 0) const;

 private:
  FitOptions options_;
  std::vector<OwnSpec> specs_;
  std::vector<std::string> asked_;  // The names as given.
  NamesByModel names_;              // With the starting values of ties.
  Models models_;
  std::vector<int> keyframes_;
  std::vector<Recording> recordings_;  // The fitted ones come first.
  int num_fitted_ = 0;
};

// The tables and the warnings, for people.
std::string DescribeFit(const Fit& fit);

// What is wrong with an estimate, or "".
std::string DescribeDoubt(const Estimate& estimate);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_IDENTIFICATION_H_
