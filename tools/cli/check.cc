// mjgrad check MODEL

#include <mujoco/mujoco.h>

#include <cstdio>
#include <string>
#include <vector>

#include "tools/cli/check/progress.h"
#include "tools/cli/check/rollout_check.h"
#include "tools/cli/check/summary.h"
#include "tools/cli/command.h"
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
        {"--states", &options_.states, "Evenly spaced states to check"},
        {"--seed", &rollout.seed, "Seed of the random controls"},
        {"--amplitude", &rollout.amplitude,
         "Their size, as a share of the range"},
        {"--keyframe", &keyframe_, "Name or number of the starting keyframe"},
        {"--tolerance", &options_.tolerance, "Largest error that passes"},
        {"--toi", &rollout.time_of_impact,
         "Check the time-of-impact step, with extra states at its events"},
        {"--json", &json_, "Print JSON instead of text"},
    };
  }

  std::string Footer() const override {
    return "Exit status: 0 pass, 1 mismatch, 2 error, 3 too few states were "
           "judged.";
  }

  int Run() override {
    const ModelPtr m = LoadModel(path_);
    if (!keyframe_.empty()) {
      options_.rollout.keyframe = FindKeyframe(m.get(), keyframe_);
    }
    const CheckResult result = CheckWithProgress(m.get());
    const auto summary = json_ ? SummaryJson : SummaryText;
    std::fputs(summary(path_, m.get(), options_, result).c_str(), stdout);
    return static_cast<int>(result.verdict());
  }

 private:
  CheckResult CheckWithProgress(const mjModel* m) const {
    Progress progress;
    CheckOptions options = options_;
    options.on_task = [&](const std::string& task) { progress.Set(task); };
    return CheckRollout(m, options);
  }

  std::string path_;
  std::string keyframe_;
  CheckOptions options_;
  bool json_ = false;
};

const bool kCheckRegistered = RegisterCommand<CheckCommand>(
    "check", "Compare a model's step derivatives with finite differences");

}  // namespace
}  // namespace mjgrad::tools
