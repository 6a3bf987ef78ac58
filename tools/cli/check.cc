// mjgrad check MODEL

#include <mujoco/mujoco.h>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "tools/cli/check/horizon_summary.h"
#include "tools/cli/check/progress.h"
#include "tools/cli/check/rollout_check.h"
#include "tools/cli/check/summary.h"
#include "tools/cli/command.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"
#include "tools/support/horizon.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

class CheckCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    MotionOptions& rollout = options_.rollout;
    return {
        {"MODEL", &path_, "An MJCF, URDF or .mjb file"},
        {"--steps", &rollout.steps, "Length of the rollout"},
        {"--states", &states_,
         "Evenly spaced states to check (default: 20, or 5 with --horizon)"},
        {"--seed", &rollout.seed, "Seed of the random controls"},
        {"--amplitude", &rollout.amplitude,
         "Their size, as a share of the range"},
        {"--keyframe", &keyframe_, "Name or number of the starting keyframe"},
        {"--tolerance", &options_.tolerance, "Largest error that passes"},
        {"--toi", &rollout.time_of_impact,
         "Check the time-of-impact step, with extra states at its events"},
        {"--horizon", &horizon_,
         "Judge the exact, smoothed and TOI derivatives over rollouts of this "
         "many seconds, and recommend one"},
        {"--plot", &plot_, "With --horizon: an SVG file for the errors"},
        {"--json", &json_, "Print JSON instead of text"},
    };
  }

  std::string Footer() const override {
    return "Exit status: 0 pass, 1 mismatch, 2 error, 3 too few states were "
           "judged, or --horizon has no recommendation.";
  }

  int Run() override {
    const ModelPtr m = LoadModel(path_);
    if (!keyframe_.empty()) {
      options_.rollout.keyframe = FindKeyframe(m.get(), keyframe_);
    }
    if (horizon_.has_value()) return RunHorizon(m.get());
    if (!plot_.empty()) throw Error("--plot needs --horizon");
    options_.states = states_.value_or(options_.states);
    const CheckResult result = CheckWithProgress(m.get());
    const auto summary = json_ ? SummaryJson : SummaryText;
    std::fputs(summary(path_, m.get(), options_, result).c_str(), stdout);
    return static_cast<int>(result.verdict());
  }

 private:
  int RunHorizon(const mjModel* m) const {
    if (options_.rollout.time_of_impact) {
      throw Error("--horizon judges every derivative; leave out --toi");
    }
    if (!plot_.empty() && !absl::EndsWithIgnoreCase(plot_, ".svg")) {
      throw Error("--plot writes SVG; give it a name that ends in .svg");
    }
    HorizonOptions options = {.motion = options_.rollout, .horizon = *horizon_};
    options.starts = states_.value_or(options.starts);
    const HorizonResult result = [&] {
      Progress progress;
      return CheckHorizon(m, options,
                          [&](const std::string& task) { progress.Set(task); });
    }();
    const auto summary = json_ ? HorizonJson : HorizonText;
    std::fputs(summary(path_, options, result).c_str(), stdout);
    if (!plot_.empty()) WriteFileAtomically(plot_, HorizonPlot(path_, result));
    return result.Recommended().has_value() ? 0 : 3;
  }

  CheckResult CheckWithProgress(const mjModel* m) const {
    Progress progress;
    CheckOptions options = options_;
    options.on_task = [&](const std::string& task) { progress.Set(task); };
    return CheckRollout(m, options);
  }

  std::string path_;
  std::string keyframe_;
  CheckOptions options_;
  std::optional<int> states_;
  std::optional<double> horizon_;
  std::string plot_;
  bool json_ = false;
};

const bool kCheckRegistered = RegisterCommand<CheckCommand>(
    "check", "Compare a model's step derivatives with finite differences");

}  // namespace
}  // namespace mjgrad::tools
